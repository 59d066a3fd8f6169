"""Everything that a fit is given, reduced to validated numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
)
from fastreg._data.assembly import assemble
from fastreg._data.cells import filled, numbers_of
from fastreg._data.columns import Labels, Numbers
from fastreg._data.design import Design, Floats, Indices
from fastreg._data.diagnosis import check_totals
from fastreg._data.encoding import Encoding
from fastreg._data.names import Name
from fastreg._data.options import DEFAULT_OPTIONS, Options, read_options
from fastreg._data.parameters import Parameterised
from fastreg._data.rows import LeftOut, choose_rows
from fastreg._data.sample import Sample, feature_names, keep_usable_rows, read_sample
from fastreg._data.sparse import densify_filled, is_sparse, read_sparse
from fastreg._data.survey import survey_sample
from fastreg._data.table import Table, array_as_table, as_table, take_rows
from fastreg._data.variables import Number


@dataclass(slots=True)
class Dataset:
    design: Design
    # Rows by targets, with any strides.
    targets: Floats
    weights: Floats | None
    # Groups, folds and the like, by the name of their argument, for the rows that count.
    labels: dict[str, NDArray[Any]]
    encoding: Encoding
    target_names: list[Any] | None
    # Whether y was one-dimensional.
    single_target: bool
    # The positions in the input of the rows that count: their targets are finite and their weights positive.
    kept: Indices | None
    left_out: LeftOut
    # The arguments for all of the input's rows, as a splitter must see them.
    given: Arguments | None = None

    @property
    def n_rows(self) -> int:
        return self.design.n_rows if self.kept is None else len(self.kept)

    @property
    def n_dropped(self) -> int:
        return self.left_out.n_dropped

    @property
    def rows(self) -> Indices | None:
        """Where the rows that count are in the design, targets and weights, if those hold others too."""
        return None if self.kept is None or len(self.kept) == self.design.n_rows else self.kept


def prepare(
    X: Any,
    y: Any,
    *,
    encoder: Parameterised | None,
    drop_first: bool = False,
    known_pairs_only: bool = False,
    sample_weight: Any = None,
    labels: Mapping[str, Any] | None = None,
) -> Dataset:
    """Learn the encoding and apply it. A dense array is neither copied nor searched for NaN."""
    options = read_options(encoder)
    table = None if type(X) is np.ndarray else as_table(X)
    if table is None and options is DEFAULT_OPTIONS:
        dataset = matrix_dataset(X, y, sample_weight, labels)
        dataset.left_out.require_rows(dataset.n_rows)
        return dataset
    table = table or array_as_table(X)
    given = read_arguments(table, table.n_rows, y, sample_weight, labels)
    options = options.matched_to(table.header)
    names = feature_names(table, given, options)
    if (numeric := numeric_dataset(table, names, given, options)) is not None:
        dataset = numeric
        _check_totals(names, [dataset.design.dense], given, dataset.kept)
    else:
        whole = read_sample(table, names, given, options)
        sample = keep_usable_rows(table, whole, is_whole=True)
        check_last_row(whole, sample.kept)
        encoding = survey_sample(sample, is_whole=True).encoding(drop_first, known_pairs_only)
        dataset = sample_dataset(sample, encoding, given)
    if dataset.encoding.n_features_in + len(given.sources) < len(table.header.names):
        used = {*dataset.encoding.features, *given.sources}
        ignored = tuple(name for name in table.header.names if name not in used)
        dataset.encoding = replace(dataset.encoding, ignored=ignored)
    return dataset


def read_scored_rows(X: Any, y: Any, sample_weight: Any, missing: str) -> tuple[Any, Arguments, LeftOut]:
    """The rows of X that a model is judged on, with their targets and weights. There may be none."""
    table = as_table(X)
    n_rows = table.n_rows if table else X.shape[0] if is_sparse(X) else len(as_array(X, "X"))
    given = read_arguments(table, n_rows, y, sample_weight, None)
    kept, left_out = choose_rows(table, given, missing)
    return X if kept is None else take_rows(X, kept), given.checked(kept), left_out


def check_last_row(whole: Sample, kept: Indices | None) -> None:
    """Refuse a totals row at the end of a whole table."""
    numbers = {name: column for name, column in whole.columns.items() if isinstance(column, Numbers)}
    blocks = [column.values[:, None] for column in numbers.values()]
    _check_totals(list(numbers), blocks, whole.arguments, kept)


def _check_totals(names: list[Name], blocks: list[Any], given: Arguments, kept: Indices | None) -> None:
    """A total includes the rows that are left out, and does no harm if it is one of them."""
    end = None if kept is None else kept.max(initial=-1) + 1
    targets = given.target_names or ["y"] * given.targets.shape[1]
    check_totals([*names, *targets], [block[:end] for block in (*blocks, given.targets)])


def reject_non_finite(dataset: Dataset) -> NoReturn:
    """Raise the error that explains why sums over the design were not finite."""
    design, terms = dataset.design, dataset.encoding.terms
    dense = design.dense if dataset.rows is None else design.dense[dataset.rows]

    def term_at(column: int) -> str:
        return terms[column if design.positions is None else design.positions[column]]

    require_finite_columns(dense, term_at)
    sizes = np.maximum(dense.max(axis=0, initial=0), -dense.min(axis=0, initial=0))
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
    """A dense or sparse matrix whose columns are the terms. It may have no rows that count."""
    if type(X) is np.ndarray or not is_sparse(X):
        dense = as_numbers(X, "X")
        require_matrix_shape(dense.shape)
        given = read_arguments(None, len(dense), y, sample_weight, labels)
        return _dense_dataset(dense, given, Encoding(range(dense.shape[1])))
    require_matrix_shape(X.shape)
    given = read_arguments(None, X.shape[0], y, sample_weight, labels)
    kept, left_out = choose_rows(None, given, "error")
    sparse = read_sparse(X, kept)
    design = densify_filled(Design(np.empty((sparse.shape[0], 0)), sparse))
    return _dataset(design, given.checked(kept), Encoding(range(design.n_terms)), kept, left_out, given)


def numeric_dataset(table: Table, names: list[Name], given: Arguments, options: Options) -> Dataset | None:
    """A table of numbers without gaps needs no survey and, often, no copy."""
    matrix = table.matrix(names) if options is DEFAULT_OPTIONS and names and table.n_rows else None
    if matrix is None or not all_finite(np.einsum("ij->j", matrix, dtype=np.float64)):
        return None
    dataset = _dense_dataset(matrix, given, Encoding(tuple(names)))
    dataset.left_out.require_rows(dataset.n_rows)
    return dataset


def sample_dataset(sample: Sample, encoding: Encoding, given: Arguments | None = None) -> Dataset:
    cells: dict[Name, Any] = {}
    for variable in encoding.variables:
        column = sample.columns[variable.name]
        if isinstance(variable, Number):
            cells[variable.name] = filled(variable, numbers_of(column, variable.name))
        else:
            assert isinstance(column, Labels)
            cells[variable.name] = variable.match(column)
    design = assemble(encoding.effects, cells, len(sample.arguments.targets))
    return _dataset(design, sample.arguments, encoding, sample.kept, sample.left_out, given)


def _dense_dataset(matrix: NDArray[Any], given: Arguments, encoding: Encoding) -> Dataset:
    """The matrix is not copied, so rows of weight zero stay in it, where `Dataset.rows` passes over them."""
    kept, left_out = choose_rows(None, given, "error")
    counted = given.checked(kept)
    stored = counted if kept is None else replace(given, labels=counted.labels)
    return _dataset(Design(matrix), stored, encoding, kept, left_out, given)


def _dataset(
    design: Design,
    stored: Arguments,
    encoding: Encoding,
    kept: Indices | None,
    left_out: LeftOut,
    given: Arguments | None,
) -> Dataset:
    arrays = (stored.targets, stored.weights, stored.labels)
    return Dataset(
        design, *arrays, encoding, stored.target_names, stored.single_target, kept, left_out, given
    )
