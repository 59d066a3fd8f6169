"""Who takes part. Each entry points at a module in solvers/."""

from harness import CORES
from harness.contender import Contender
from harness.data import Dense, Labelled, Real
from harness.job import Job
from harness.problem import UNBOUNDED

PENALISED = ("path", "cv", "single")
QUADRATIC = ("ridge", "ridge_loo", "least_squares")
EVERY_TASK = (*PENALISED, *QUADRATIC, "groups", "predict")
SERIAL_FIRST = (1, CORES)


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


def half_the_gap(gap: float, job: Job) -> float:
    """scikit-learn and celer bound the gap over twice the null objective."""
    return gap / 2


def step_tolerance(gap: float, job: Job) -> float:
    """glmnet and adelie bound a squared step. A lasso's gap follows the step, other gaps its square."""
    return (gap**2 if job.l1_ratio == 1 else gap) / 100


FASTREG = Contender(
    "fastreg",
    "fastreg",
    (*EVERY_TASK, "default_cv", "absorb"),
    threads=(CORES,),
    tolerance=lambda gap, job: gap,
    role="ours",
)
DSYRK = Contender("dsyrk", "dsyrk", (*PENALISED, *QUADRATIC), suits=lambda job: job.is_tall, role="floor")

PEERS = (
    Contender("glmnet", "glmnet", (*PENALISED, "default_cv"), threads=(1,), tolerance=step_tolerance),
    Contender("fixest", "fixest", ("absorb",)),
    Contender("sklearn", "sklearn_descent", EVERY_TASK, tolerance=half_the_gap),
    Contender(
        "sklearn_gram",
        "sklearn_descent",
        PENALISED,
        tolerance=half_the_gap,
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
        "adelie", "adelie", PENALISED, "adelie", SERIAL_FIRST, tolerance=step_tolerance, suits=has_no_labels
    ),
    Contender(
        "celer", "celer", PENALISED, "celer", SERIAL_FIRST, tolerance=half_the_gap, suits=has_no_labels
    ),
    Contender(
        "skglm", "skglm", ("path", "single"), "skglm", SERIAL_FIRST, tolerance=lambda gap, job: gap / 1000
    ),
    Contender(
        "glum", "glum", (*PENALISED, "predict"), "glum", tolerance=lambda gap, job: gap, suits=gram_fits
    ),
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
