import io

import numpy as np
import pandas as pd

from fastreg._data.encoder import Encoder
from fastreg._data.encoding.design import to_term_order
from fastreg._data.encoding.options import Coding
from fastreg._data.reading import read_dataset


def shop(n_rows=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "price": rng.uniform(1, 3000, n_rows).round(2),
            "store": rng.permutation(np.resize(["B", "A", "C"], n_rows)),
            "units": rng.integers(1, 50, n_rows),
            "promo": rng.random(n_rows) < 0.4,
            "size": rng.permutation(np.resize(["small", "large"], n_rows)),
            "sales": rng.normal(100, 30, n_rows).round(2),
        }
    )


def encode(table, y="sales", drop_first=False, sample_weight=None, labels=None, **options):
    encoder = Encoder(**options) if options else None
    given = {"y": y, "sample_weight": sample_weight, **(labels or {})}
    return read_dataset(table, given, encoder, Coding(drop_first))


def dense(design):
    blocks = [design.dense] if design.sparse is None else [design.dense, design.sparse.toarray()]
    return to_term_order(np.hstack(blocks), design.positions)


def frame(dataset):
    return pd.DataFrame(dense(dataset.design), columns=dataset.encoding.terms)


def coefficients(encoding, n_models=1):
    return np.random.default_rng(1).normal(size=(n_models, encoding.n_terms))


def predict(encoding, X):
    return encoding.predict(X, coefficients(encoding), np.array([0.5]))[:, 0]


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def assert_same_dataset(actual, expected):
    assert actual.encoding.terms == expected.encoding.terms
    np.testing.assert_allclose(dense(actual.design), dense(expected.design), rtol=1e-12)
    np.testing.assert_array_equal(actual.arguments.targets, expected.arguments.targets)
    assert actual.provenance.left_out.n_dropped == expected.provenance.left_out.n_dropped
