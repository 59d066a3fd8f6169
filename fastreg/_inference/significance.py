"""Standard errors, tests and intervals for least squares, as in R's summary(lm).

The same code serves one fit and a batch of them. What the data does not define is NaN.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import fdtrc, stdtr, stdtrit

from fastreg._base import Floats, Indices
from fastreg._inference.clusters import Clustered
from fastreg._problem.forms import Problem
from fastreg._solvers.least_squares import LeastSquares

_QUARTILES = np.linspace(0, 1, 5)


class Inference(NamedTuple):
    # Standard errors if sigma were 1, Intercept first. NaN for an aliased term or an absent intercept.
    unit_errors: Floats
    # For each aliased term, the earlier terms that it is a combination of. -1 is the intercept.
    aliased: dict[int, list[int]]
    # Least, three quartiles and greatest of the weighted residuals. None after a stream.
    residual_quantiles: Floats | None


def infer(problem: Problem, fit: LeastSquares) -> list[Inference]:
    """For each target."""
    if fit.residuals is None:
        return [Inference(fit.unit_errors, fit.aliased, None)] * len(fit.coefs)
    return [Inference(fit.unit_errors, fit.aliased, own) for own in _quartiles(fit.residuals, problem.n_rows)]


def _quartiles(residuals: Floats, n_rows: Any) -> Floats:
    """Of the first `n_rows` along the last axis, which it reorders. np.quantile would slow a small fit."""
    last = np.asarray(n_rows)[..., None] - 1
    below = (places := _QUARTILES * last).astype(np.intp)
    neighbours = np.concatenate([below, np.minimum(below + 1, last)], axis=-1)
    if neighbours.ndim == 1:
        residuals.partition(neighbours)
        values = residuals.take(neighbours, -1)
    else:
        residuals[:, np.arange(residuals.shape[-1]) > last] = np.inf
        residuals.sort()
        values = np.take_along_axis(residuals, neighbours[None], -1)
    return values[..., :5] + (places - below) * (values[..., 5:] - values[..., :5])


class FitStatistics(NamedTuple):
    r2: float
    adj_r2: float
    sigma: float
    f: float  # against the model without terms
    f_p_value: float
    df_model: int
    df_resid: int
    df_tests: int  # of t, and of the denominator of F


def fit_statistics(
    total: float,
    within: float,
    residual_squares: float,
    df: tuple[int, int, int],
    clustered: Clustered | None,
) -> FitStatistics:
    """`within` is what any absorbed effects leave of the `total`.

    `df` are those of the total, the model and the residuals.
    """
    df_total, df_model, df_resid = df
    sigma = (residual_squares / df_resid) ** 0.5 if df_resid else np.nan
    explained = max(within - residual_squares, 0) if df_model else 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        f = float(np.float64(explained) / df_model / sigma**2) if clustered is None else clustered.f
    r2 = (explained + max(total - within, 0)) / total if total else np.nan
    adj_r2 = 1 - (1 - r2) * df_total / df_resid if df_resid else np.nan
    df_tests = clustered.n_clusters - 1 if clustered and df_resid else df_resid
    return FitStatistics(
        r2, adj_r2, sigma, f, float(fdtrc(df_model, df_tests, f)), df_model, df_resid, df_tests
    )


def coefficient_tests(estimates: Floats, errors: Floats, df: int, confidence: float) -> dict[str, Floats]:
    """The columns of the coefficient table, over the intercept and the terms."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimates / errors
    margins = -stdtrit(df, (1 - confidence) / 2) * errors if df else np.nan
    tests = {"estimate": estimates, "std_error": errors, "t": t, "p_value": 2 * stdtr(df, -np.abs(t))}
    return tests | {"ci_low": estimates - margins, "ci_high": estimates + margins}


def unidentified_terms(level_blocks: list[Indices], aliased: dict[int, list[int]]) -> list[int]:
    """Places in [Intercept, *terms] of the terms in a dependence that cost a column only some levels."""
    families: dict[int, list[int]] = {}
    for block in level_blocks:
        if len(lost := aliased.keys() & block.tolist()) < len(block):
            families |= {id(aliased[term]): aliased[term] for term in lost}
    return sorted({parent + 1 for parents in families.values() for parent in parents})
