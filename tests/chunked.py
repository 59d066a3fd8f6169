"""Tables to cut into chunks, and the comparison with a fit in memory."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose


def sales(n_rows=600, seed=0):
    """Sorted by store, so that labels appear late, and the first level last."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "price": rng.uniform(1, 30, n_rows),
            "store": np.sort(rng.choice(list("ABCD"), n_rows))[::-1],
            "units": rng.integers(1, 50, n_rows),
            "promo": rng.random(n_rows) < 0.4,
            "size": rng.choice(["small", "large"], n_rows),
        }
    )
    signal = 0.3 * table["price"] + 2 * (table["store"] == "B") - table["promo"]
    return table.assign(sales=signal + rng.normal(size=n_rows))


def with_gaps(table):
    rows = np.arange(len(table))
    return table.assign(
        price=table["price"].mask((rows % 11 == 3) | ((rows >= 100) & (rows < 200))),
        size=table["size"].mask(rows % 17 == 0),
    )


def matrix(n_rows=400, n_columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, :3] @ [1.0, -2.0, 0.5] + rng.normal(size=n_rows)


def cut(rows, size=100):
    return [rows[start : start + size] for start in range(0, rows.shape[0], size)]


def tuples(*arrays, size=100):
    return list(zip(*(cut(array, size) for array in arrays), strict=True))


def assert_same_fit(actual, expected, rtol=1e-7):
    assert actual.terms_ == expected.terms_
    assert actual.n_dropped_ == expected.n_dropped_
    assert_allclose(actual.coef_, expected.coef_, rtol=rtol, atol=1e-9)
    assert_allclose(actual.intercept_, expected.intercept_, rtol=rtol, atol=1e-9)
    if hasattr(expected, "cv_results_"):
        figures = ["alpha", "mse", "se"]
        assert_allclose(actual.cv_results_[figures], expected.cv_results_[figures], rtol=rtol)
