"""SciPy sparse input, checked before any compiled code follows its indices."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csc_array, csr_array

from fastreg._base import Indices, Sparse, all_finite, joined, require_memory
from fastreg._data.tables.arrays import as_numbers, describe_non_finite, require_matrix_shape


def is_sparse(X: Any) -> bool:
    # Nobody can hold a sparse matrix without having imported the module, which is slow to import.
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(X)


def read_sparse(X: Any, rows: Indices | None = None) -> Sparse:
    """A canonical, finite float64 CSR or CSC array of these rows or all, sharing memory with X if it can."""
    require_matrix_shape(X.shape)
    require_memory(8 * max(X.shape), f"A sparse matrix of shape {X.shape}", "Remove its empty part.")
    try:
        matrix = _from_compressed(X) if X.format in ("csr", "csc") else _from_coordinates(X)
    except _Malformed as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}. Build it again.") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if rows is not None:
        matrix = matrix[rows].sorted_indices()
    # Only now, so that repeated entries add up as in toarray(): True and True make True.
    matrix.data = np.ascontiguousarray(as_numbers(matrix.data, "X"), dtype=np.float64)
    if not all_finite(matrix.data):
        entries = matrix.tocoo()
        faulty = ~np.isfinite(entries.data)
        columns = joined([f"'x{column}'" for column in np.unique(entries.col[faulty])])
        raise ValueError(
            f"X must be finite, but has {describe_non_finite(entries.data[faulty])}, in columns {columns}. "
            "Replace those values or drop the rows."
        )
    return matrix


class _Malformed(Exception):
    pass


def _values(data: Any) -> NDArray[Any]:
    """In a dtype that SciPy can add."""
    values = np.asarray(data)
    is_addable = values.dtype.kind in "biu" and values.dtype.isnative
    return np.require(values if is_addable else as_numbers(values, "X"), requirements=["C", "A"])


def _indices(indices: Any, limit: int, what: str) -> NDArray[Any]:
    indices = np.asarray(indices)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise _Malformed(f"its {what} are not a flat array of integers")
    if indices.size and not (indices.min() >= 0 and indices.max() < limit):
        raise _Malformed(f"its {what} run from {indices.min()} to {indices.max()}, outside 0 to {limit - 1}")
    return np.require(indices, np.int32 if indices.dtype == np.int32 else np.int64, ["C", "A"])


def _pointers(X: Any, n_lines: int) -> NDArray[Any]:
    if len(X.data) != len(X.indices):
        raise _Malformed("data and indices differ in length")
    pointers = _indices(X.indptr, len(X.indices) + 1, "indptr values")
    if len(pointers) != n_lines + 1 or pointers[0] != 0 or (pointers[1:] < pointers[:-1]).any():
        raise _Malformed(f"indptr must hold {n_lines + 1} values that start at 0 and never fall")
    return pointers


def _from_compressed(X: Any) -> Sparse:
    n_lines, line_length = X.shape if X.format == "csr" else X.shape[::-1]
    if np.ndim(X.data) != 1:
        raise _Malformed("its data are not a flat array")
    pointers = _pointers(X, n_lines)
    indices = _indices(X.indices[: pointers[-1]], line_length, "indices")
    # A new object, because the caller's may hold a stale note that it is canonical.
    build = csr_array if X.format == "csr" else csc_array
    return build((_values(X.data[: pointers[-1]]), indices, pointers), shape=X.shape)


def _from_coordinates(X: Any) -> Sparse:
    if X.format == "bsr":
        height, width = X.blocksize
        _indices(X.indices[: _pointers(X, X.shape[0] // height)[-1]], X.shape[1] // width, "indices")
    elif X.format == "lil" and list(map(len, X.rows)) != list(map(len, X.data)):
        raise _Malformed("rows and data differ in length")
    elif X.format == "lil" and len(X.rows) == X.shape[0]:
        return _from_compressed(X.tocsr())
    elif X.format == "lil" or (X.format == "dia" and (X.data.ndim != 2 or len(X.data) != len(X.offsets))):
        raise _Malformed("its data do not match its shape")
    entries = X.tocoo()
    rows = _indices(entries.row, X.shape[0], "row indices")
    columns = _indices(entries.col, X.shape[1], "column indices")
    if not rows.shape == columns.shape == np.shape(entries.data):
        raise _Malformed("data, rows and columns differ in length")
    return csr_array((_values(entries.data), (rows, columns)), shape=X.shape)
