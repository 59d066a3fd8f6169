"""Tests and intervals for least squares, as in R's summary(lm). What the data does not define is NaN."""

from typing import NamedTuple

import numpy as np

from fastreg._base.types import Floats, Indices
from fastreg._inference.covariance import Inference


class FitStatistics(NamedTuple):
    r2: float
    adj_r2: float
    sigma: float
    f: float  # against the model without terms
    f_p_value: float
    df_model: int
    df_resid: int


def fit_statistics(
    total_squares: float, residual_squares: float, df_model: int, df_resid: int
) -> FitStatistics:
    from scipy.special import fdtrc

    sigma = (residual_squares / df_resid) ** 0.5 if df_resid else np.nan
    explained = max(total_squares - residual_squares, 0) if df_model else 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        f = float(np.float64(explained) / df_model / sigma**2)
    r2 = explained / total_squares if total_squares else np.nan
    adj_r2 = 1 - (1 - r2) * (df_resid + df_model) / df_resid if df_resid else np.nan
    return FitStatistics(r2, adj_r2, sigma, f, float(fdtrc(df_model, df_resid, f)), df_model, df_resid)


def coefficient_tests(
    estimates: Floats, inference: Inference, unidentified: list[int], fit: FitStatistics, confidence: float
) -> dict[str, Floats]:
    """The columns of the coefficient table, over the intercept and the terms."""
    from scipy.special import stdtr, stdtrit

    estimates, errors = (
        np.where(np.isnan(inference.unit_errors), np.nan, estimates),
        fit.sigma * inference.unit_errors,
    )
    errors[unidentified] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimates / errors
    margins = -stdtrit(fit.df_resid, (1 - confidence) / 2) * errors if fit.df_resid else np.nan
    tests = {
        "estimate": estimates,
        "std_error": errors,
        "t": t,
        "p_value": 2 * stdtr(fit.df_resid, -np.abs(t)),
    }
    return tests | {"ci_low": estimates - margins, "ci_high": estimates + margins}


def unidentified_terms(level_blocks: list[Indices], aliased: dict[int, list[int]]) -> list[int]:
    """Places in [Intercept, *terms] of the terms in a dependence that cost a column only some levels."""
    families: dict[int, list[int]] = {}
    for block in level_blocks:
        if len(lost := aliased.keys() & block.tolist()) < len(block):
            families |= {id(aliased[term]): aliased[term] for term in lost}
    return sorted({parent + 1 for parents in families.values() for parent in parents})
