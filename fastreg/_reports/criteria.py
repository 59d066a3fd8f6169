"""Information criteria, which choose a point on a path without holding out rows."""

import numpy as np

from fastreg._data.design import Floats


def information_criterion(
    name: str, residual_squares: Floats, df: Floats, n_rows: int, n_terms: int
) -> Floats:
    """n log(RSS / n) plus a price for each degree of freedom. Lower is better."""
    # The extended BIC is Chen and Chen's (2008) with gamma = 1, and p^df for their count of models.
    prices = {"aic": 2.0, "bic": np.log(n_rows), "ebic": np.log(n_rows) + 2 * np.log(max(n_terms, 1))}
    if name not in prices:
        raise ValueError(f'The criterion must be "aic", "bic" or "ebic", not {name!r}.')
    if np.isnan(df).any():
        raise ValueError("This problem is too large to count degrees of freedom. Use cross-validation.")
    return n_rows * np.log(np.maximum(residual_squares / n_rows, np.finfo(float).tiny)) + prices[name] * df
