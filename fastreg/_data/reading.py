"""From an input in memory to its `Dataset`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base import EVERYTHING, Name, Parameterised, all_finite
from fastreg._data.arguments import Arguments, read_arguments
from fastreg._data.column_stats import column_stats_of
from fastreg._data.dataset import Dataset, LeftOut, Provenance, choose_rows
from fastreg._data.encoding.design import Design, densify_filled
from fastreg._data.encoding.options import ALL_LEVELS, DEFAULT_OPTIONS, Coding, read_options
from fastreg._data.encoding.terms import Encoding
from fastreg._data.frame import Predictors, check_last_row
from fastreg._data.tables.arrays import as_array, as_numbers, require_matrix_shape
from fastreg._data.tables.sparse import is_sparse, read_sparse
from fastreg._data.tables.table import array_as_table, as_table, take_rows


def read_dataset(
    X: Any, given: Mapping[str, Any], encoder: Parameterised | None = None, coding: Coding = ALL_LEVELS
) -> Dataset:
    """Learn the encoding and apply it. `given` has the per-row arguments, as the user gave them."""
    dataset = open_input(X, given, encoder, coding.absorbed)
    if isinstance(dataset, Predictors):
        dataset = _table_dataset(dataset, coding)
    dataset.provenance.left_out.require_rows(dataset.n_rows)
    dataset.provenance.X = X
    return dataset


def open_input(
    X: Any, given: Mapping[str, Any], encoder: Parameterised | None, absorbed: tuple[Name, ...] = ()
) -> Dataset | Predictors:
    """A matrix whose columns are the terms needs no more reading. It may have no rows that count."""
    options, table = read_options(encoder, absorbed), None if type(X) is np.ndarray else as_table(X)
    if table is not None or options is not DEFAULT_OPTIONS:
        return Predictors.of(table or array_as_table(X), given, options)
    if type(X) is np.ndarray or not is_sparse(X):
        dense = as_numbers(X, "X")
        require_matrix_shape(dense.shape)
        return _dense_dataset(X, dense, read_arguments(None, len(dense), given), range(dense.shape[1]))
    require_matrix_shape(X.shape)
    arguments = read_arguments(None, X.shape[0], given)
    kept, left_out = choose_rows(None, arguments, "error")
    sparse = read_sparse(X, kept)
    design = densify_filled(Design(np.empty((sparse.shape[0], 0)), sparse))
    provenance = Provenance(X, arguments, kept, left_out)
    return Dataset(design, arguments.checked(kept), Encoding(range(design.n_terms)), provenance)


def numeric_dataset(predictors: Predictors) -> Dataset | None:
    """A table of numbers without gaps needs no column statistics and, often, no copy."""
    table, names = predictors.table, predictors.names
    matrix = table.matrix(names) if predictors.options is DEFAULT_OPTIONS and names and table.n_rows else None
    if matrix is None or not all_finite(np.einsum("ij->j", matrix, dtype=np.float64)):
        return None
    dataset = _dense_dataset(table, matrix, predictors.arguments, tuple(names))
    dataset.provenance.left_out.require_rows(dataset.n_rows)
    return dataset


def read_scored_rows(X: Any, given: Mapping[str, Any], missing: str) -> tuple[Any, Arguments, LeftOut]:
    """The rows of X that a model is judged on, with their arguments. There may be none."""
    table = as_table(X)
    n_rows = table.n_rows if table else X.shape[0] if is_sparse(X) else len(as_array(X, "X"))
    arguments = read_arguments(table, n_rows, given)
    kept, left_out = choose_rows(table, arguments, missing)
    return X if kept is None else take_rows(X, kept), arguments.checked(kept), left_out


def _table_dataset(predictors: Predictors, coding: Coding) -> Dataset:
    arguments, names = predictors.arguments, predictors.table.header.names
    if (data := numeric_dataset(predictors)) is not None:
        check_last_row(predictors.names, [data.design.dense], arguments, data.provenance.kept)
    else:
        frame = (whole := predictors.read()).usable(is_whole=True)
        whole.check_last_row(frame.provenance.kept)
        data = frame.encoded(column_stats_of(frame, is_whole=True).encoding(coding))
    if data.encoding.n_features_in + len(arguments.sources) < len(names):
        used = {*data.encoding.features, *arguments.sources}
        data.encoding = replace(data.encoding, ignored=tuple(name for name in names if name not in used))
    return data


def _dense_dataset(X: Any, matrix: NDArray[Any], arguments: Arguments, features: Sequence[Name]) -> Dataset:
    """The matrix is not copied, so rows of weight zero stay in it, where `Dataset.rows` passes over them."""
    kept, left_out = choose_rows(None, arguments, "error")
    arguments.checked(kept)
    provenance, rows = Provenance(X, arguments, kept, left_out), EVERYTHING if kept is None else kept
    return Dataset(Design(matrix), arguments, Encoding(features), provenance, rows)
