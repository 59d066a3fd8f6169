import numpy as np
import pytest
from scipy import sparse

from tests.data.helpers import coefficients, dense, encode, predict

RNG = np.random.default_rng(0)
X = RNG.integers(1, 9, size=(12, 6)) * (RNG.random((12, 6)) < 0.3)
X[:, 2] = 100 + np.arange(12)
Y = np.arange(12.0)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_every_format_gives_the_same_design(form, kind, dtype):
    matrix = kind(X.astype(dtype)).asformat(form)
    dataset = encode(matrix, Y)
    np.testing.assert_array_equal(dense(dataset.design), X)
    assert dataset.design.sparse.format == ("csc" if form == "csc" else "csr")
    np.testing.assert_allclose(predict(dataset.encoding, matrix), X @ coefficients(dataset.encoding)[0] + 0.5)


def test_mostly_filled_columns_are_dense():
    np.testing.assert_array_equal(encode(sparse.csr_array(X), Y).design.dense, X[:, [2]])


def test_rows_without_weight_do_not_hide_a_filled_column():
    matrix = np.zeros((12, 2))
    matrix[:4, 1] = 1e9 + np.arange(4)
    design = encode(sparse.csc_array(matrix), Y, sample_weight=Y < 4).design
    np.testing.assert_array_equal(design.dense, matrix[:4, [1]])


def test_unsorted_and_repeated_entries_are_summed_in_a_copy():
    matrix = sparse.csr_array(([1.0, 2.0, 3.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    matrix.has_canonical_format = True
    design = encode(matrix, [0, 1]).design
    assert (design.sparse.indices.tolist(), design.sparse.data.tolist()) == ([0, 1], [2, 4])
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([1, 0, 1], [1, 2, 3])


@pytest.mark.parametrize(
    ("form", "attribute"),
    [(form, attribute) for form in ("csr", "csc", "bsr") for attribute in ("indices", "indptr")]
    + [("coo", "row"), ("coo", "col")],
)
@pytest.mark.parametrize("value", [-1, 10**8, None])
def test_malformed_structure_is_an_error(form, attribute, value):
    matrix = sparse.coo_array(X).asformat(form)
    indices = getattr(matrix, attribute)
    setattr(matrix, attribute, indices[:-1] if value is None else np.append(indices[:-1], np.int64(value)))
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        encode(matrix, Y)


def test_non_finite_entries_are_reported_by_column():
    with pytest.raises(ValueError, match=r"NaN.*'x2'"):
        encode(sparse.csr_array(np.where(X == 100, np.nan, X)), Y)


def test_each_row_can_have_its_own_model():
    encoding = encode(X, Y).encoding
    coefs, models = coefficients(encoding, 3), np.arange(12) % 3
    actual = encoding.predict(sparse.csc_array(X), coefs, np.arange(3.0), models)
    np.testing.assert_allclose(actual, (X * coefs[models]).sum(axis=1) + models)
