"""Everything that a fit is given, reduced to validated numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastreg._data.arguments import Arguments, read_arguments
from fastreg._data.arrays import (
    all_finite,
    as_array,
    as_numbers,
    require_finite_columns,
    require_matrix_shape,
    require_rows,
)
from fastreg._data.assembly import assemble
from fastreg._data.cells import filled, numbers_of
from fastreg._data.columns import Labels
from fastreg._data.design import Design, Floats, Indices
from fastreg._data.diagnosis import check_totals
from fastreg._data.encoding import Encoding
from fastreg._data.names import Name
from fastreg._data.options import DEFAULT_OPTIONS, read_options
from fastreg._data.parameters import Parameterised
from fastreg._data.sample import Sample, feature_names, read_sample
from fastreg._data.sparse import densify_filled, is_sparse, read_sparse
from fastreg._data.survey import survey_sample
from fastreg._data.table import Table, array_as_table, as_table
from fastreg._data.variables import Number


@dataclass(slots=True)
class Dataset:
    design: Design
    # Rows by targets, finite, with any strides.
    targets: Floats
    weights: Floats | None
    # Groups, folds and the like, by the name of their argument.
    labels: dict[str, NDArray[Any]]
    encoding: Encoding
    target_names: list[Any] | None
    # Whether y was one-dimensional.
    single_target: bool
    # The positions of the input's rows that are here. None if all are.
    kept: Indices | None = None
    # Rows left out for a missing value. Wholly empty rows do not count.
    n_dropped: int = 0


def prepare(
    X: Any,
    y: Any,
    *,
    encoder: Parameterised | None,
    drop_first: bool = False,
    sample_weight: Any = None,
    labels: Mapping[str, Any] | None = None,
) -> Dataset:
    """Learn the encoding and apply it. A dense array is neither copied nor searched for NaN."""
    options = read_options(encoder)
    table = None if type(X) is np.ndarray else as_table(X)
    if table is None and options is DEFAULT_OPTIONS:
        dataset = matrix_dataset(X, y, sample_weight, labels)
    else:
        table = table or array_as_table(X)
        arguments = read_arguments(table, table.n_rows, y, sample_weight, labels)
        numeric = _numeric_dataset(table, arguments) if options is DEFAULT_OPTIONS else None
        if numeric is None:
            sample = read_sample(table, arguments, options, is_whole=True)
            return sample_dataset(sample, survey_sample(sample, is_whole=True).learn(drop_first))
        dataset = numeric
    require_rows(len(dataset.targets), dataset.weights is None or bool(dataset.weights.any()))
    return dataset


def read_targets(X: Any, y: Any, sample_weight: Any = None) -> tuple[Floats, Floats | None]:
    """Targets and weights for every row of X. A wholly empty row has target NaN and weight 0."""
    table = as_table(X)
    n_rows = table.n_rows if table else X.shape[0] if is_sparse(X) else len(as_array(X, "X"))
    arguments = read_arguments(table, n_rows, y, sample_weight, None)
    targets, weights = arguments.targets, arguments.weights
    if table is not None and (empty := arguments.empty_rows(table)).any():
        arguments.take(np.flatnonzero(~empty))
        weights = None if weights is None else np.where(empty, 0.0, weights)
    arguments.check()
    require_rows(len(arguments.targets), weights is None or bool(weights.any()))
    return targets, weights


def reject_non_finite(design: Design, encoding: Encoding) -> NoReturn:
    """Raise the error that explains why sums over a design were not finite."""

    def term_at(column: int) -> str:
        return encoding.terms[column if design.positions is None else design.positions[column]]

    require_finite_columns(design.dense, term_at)
    sizes = np.maximum(design.dense.max(axis=0, initial=0), -design.dense.min(axis=0, initial=0))
    if design.sparse is not None:
        magnitudes: Any = abs(design.sparse)
        sizes = np.append(sizes, magnitudes.max(axis=0).toarray())
    raise ValueError(
        "X, y or sample_weight has values too large to square. The largest in X is "
        f"{sizes.max():.3g}, in column {term_at(int(sizes.argmax()))!r}. Rescale the data."
        if len(sizes)
        else "y or sample_weight has values too large to square. Rescale the data."
    )


def matrix_dataset(X: Any, y: Any, sample_weight: Any, labels: Mapping[str, Any] | None) -> Dataset:
    """A dense or sparse matrix whose columns are the terms."""
    if type(X) is not np.ndarray and is_sparse(X):
        sparse = read_sparse(X)
        design = Design(np.empty((sparse.shape[0], 0)), sparse)
    else:
        design = Design(as_numbers(X, "X"))
        require_matrix_shape(design.dense.shape)
    arguments = read_arguments(None, design.n_rows, y, sample_weight, labels)
    arguments.check()
    if design.sparse is not None:
        design = densify_filled(design, arguments.weights)
    return _dataset(design, arguments, Encoding(range(design.n_terms)))


def sample_dataset(sample: Sample, encoding: Encoding) -> Dataset:
    cells: dict[Name, Any] = {}
    for variable in encoding.variables:
        column = sample.columns[variable.name]
        if isinstance(variable, Number):
            cells[variable.name] = filled(variable, numbers_of(column, variable.name))
        else:
            assert isinstance(column, Labels)
            cells[variable.name] = variable.match(column)
    arguments = sample.arguments
    design = assemble(encoding.effects, cells, len(arguments.targets), arguments.weights)
    return _dataset(design, arguments, encoding, sample.kept, sample.n_dropped)


def _numeric_dataset(table: Table, arguments: Arguments) -> Dataset | None:
    """A table of numbers without gaps needs no survey and, often, no copy."""
    names = feature_names(table, arguments, DEFAULT_OPTIONS)
    matrix = table.matrix(names) if names and table.n_rows else None
    if matrix is None or not all_finite(sums := np.einsum("ij->j", matrix, dtype=np.float64)):
        return None
    arguments.check()
    targets = arguments.targets[:, : len(arguments.target_names or ["y"])]
    check_totals(
        [*names, *(arguments.target_names or ["y"])],
        np.concatenate([sums, np.einsum("ij->j", targets)]),
        np.concatenate([matrix[-1], targets[-1]]),
        table.n_rows,
    )
    return _dataset(Design(matrix), arguments, Encoding(tuple(names)))


def _dataset(
    design: Design, given: Arguments, encoding: Encoding, kept: Indices | None = None, n_dropped: int = 0
) -> Dataset:
    return Dataset(
        design,
        given.targets,
        given.weights,
        given.labels,
        encoding,
        given.target_names,
        given.single_target,
        kept,
        n_dropped,
    )
