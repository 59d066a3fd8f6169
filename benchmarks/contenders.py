"""Who takes part. Each entry points at a module in solvers/."""

from harness import CORES
from harness.contender import Contender
from harness.data import Dense, Labelled, Real
from harness.job import Job
from harness.problem import UNBOUNDED

PENALISED = ("path", "cv", "single")
QUADRATIC = ("ridge", "ridge_loo", "least_squares")
EVERY_TASK = (*PENALISED, *QUADRATIC, "groups", "predict")


def gram_fits(job: Job) -> bool:
    """Whether a dense matrix of columns by columns is a reasonable size."""
    return job.data.columns <= 5000


def has_no_labels(job: Job) -> bool:
    return not isinstance(job.data, Labelled)


def is_plain_dense_lasso(job: Job) -> bool:
    return (
        isinstance(job.data, Dense | Real)
        and job.l1_ratio == 1
        and not job.weighted
        and job.bounds == UNBOUNDED
    )


FASTREG = Contender(
    "fastreg", "fastreg", EVERY_TASK, threads=(CORES,), tolerance=lambda gap: gap, role="ours"
)
DSYRK = Contender("dsyrk", "dsyrk", (*PENALISED, *QUADRATIC), suits=lambda job: job.is_tall, role="floor")

# scikit-learn and celer bound the gap over twice the null objective. glmnet and adelie bound a squared step.
PEERS = (
    Contender("glmnet", "glmnet", PENALISED, threads=(1,), tolerance=lambda gap: gap**2 / 100),
    Contender("sklearn", "sklearn_descent", EVERY_TASK, tolerance=lambda gap: gap / 2),
    Contender(
        "sklearn_gram",
        "sklearn_descent",
        PENALISED,
        tolerance=lambda gap: gap / 2,
        suits=lambda job: gram_fits(job) and has_no_labels(job),
        options={"precompute": True},
    ),
    Contender(
        "sklearn_lars",
        "sklearn_lars",
        PENALISED,
        suits=is_plain_dense_lasso,
    ),
    Contender(
        "adelie", "adelie", PENALISED, "adelie", tolerance=lambda gap: gap**2 / 100, suits=has_no_labels
    ),
    Contender("celer", "celer", PENALISED, "celer", tolerance=lambda gap: gap / 2, suits=has_no_labels),
    Contender("skglm", "skglm", ("path", "single"), "skglm", tolerance=lambda gap: gap / 1000),
    Contender("glum", "glum", (*PENALISED, "predict"), "glum", tolerance=lambda gap: gap, suits=gram_fits),
    Contender(
        "polars_ols",
        "polars_ols",
        ("groups", "ridge", "least_squares"),
        "polars-ols",
        threads=(CORES,),
        suits=gram_fits,
    ),
)
PEER = {peer.name: peer for peer in PEERS}
