"""Information criteria, which choose a point on a path without holding out rows."""

import numpy as np

from fastreg._base import Floats

_MOST_USED = 0.75  # of the rows' degrees of freedom: past it, the residuals say too little about the noise


def information_criterion(
    name: str, residual_squares: Floats, df: Floats, n_rows: int, n_terms: int, is_relaxed: bool
) -> Floats:
    """A measure of the training error plus a penalty for each degree of freedom. Lower is better."""
    # The extended BIC is Chen and Chen's (2008) with gamma = 1, and p^df for their count of models.
    penalties = {"aic": 2.0, "bic": np.log(n_rows), "ebic": np.log(n_rows) + 2 * np.log(max(n_terms, 1))}
    if name not in penalties:
        raise ValueError(f'The criterion must be "aic", "bic" or "ebic", not {name!r}.')
    if np.isnan(df).any():
        raise ValueError("This problem is too large to count degrees of freedom. Use cross-validation.")
    if np.isnan(residual_squares).any():
        raise ValueError(
            "This path fits y too closely for one pass over the chunks to measure its errors. Give path a "
            "list of chunks or a function that returns them."
        )
    squares = np.maximum(residual_squares, n_rows * np.finfo(float).tiny)
    scores = n_rows * np.log(squares / n_rows) + penalties[name] * df
    if df.max() <= n_rows / 2 and n_terms < n_rows:
        return scores
    # Here a fit can pass through every row, which sends the logarithm to minus infinity.
    is_sound = df <= (0.5 if is_relaxed else _MOST_USED) * (n_rows - 1)
    if not is_sound.any() or (is_relaxed and name != "ebic"):
        raise ValueError(
            f"With {n_terms:,} terms for {n_rows:,} rows, this path's residuals cannot tell the size of the "
            f"noise, which {name!r} needs. Use cross-validation: RidgeCV, LassoCV or ElasticNetCV."
        )
    if not is_relaxed:
        noise = _noise_variance(squares[is_sound], n_rows - 1 - df[is_sound])
        scores = squares / noise + penalties[name] * df
    return np.where(is_sound, scores, np.inf)


def _noise_variance(residual_squares: Floats, residual_df: Floats) -> float:
    """Reid, Tibshirani and Friedman's (2016) estimate, at the point of least generalised cross-validation."""
    variances = residual_squares / np.maximum(residual_df, 1)
    return float(variances[np.argmin(variances / np.maximum(residual_df, 1))])
