"""Chunks of a source, each prepared on its own, in any order and on any worker.

A chunk is encoded with its own levels. Every term has a key that is the same in all chunks: a key that
a chunk lacks is a column of zeros there, and a key that the final encoding lacks is not a term.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from fastreg._data.arguments import read_arguments
from fastreg._data.dataset import Dataset, matrix_dataset, sample_dataset
from fastreg._data.options import DEFAULT_OPTIONS, read_options
from fastreg._data.parameters import Parameterised
from fastreg._data.sample import Sample, feature_names, keep_usable_rows, read_sample
from fastreg._data.survey import Survey, survey_sample
from fastreg._data.table import array_as_table, as_table


def needs_two_passes(encoder: Parameterised | None) -> bool:
    return read_options(encoder).needs_all_rows


def require_one_pass(encoder: Parameterised | None) -> None:
    if needs_two_passes(encoder):
        raise ValueError(
            "Imputed means and orthogonal polynomials need two passes over the chunks, and an iterator or "
            "partial_fit allows one. Give fit a list of chunks or a function that returns them, or use "
            'basis="raw" and missing="drop".'
        )


def survey_chunk(
    chunk: Any,
    y: Any,
    sample_weight: Any = None,
    labels: Mapping[str, Any] | None = None,
    encoder: Parameterised | None = None,
) -> Survey:
    """The first of two passes."""
    return _survey(_read(chunk, y, sample_weight, labels, encoder))


def chunk_labels(
    chunk: Any, y: Any, sample_weight: Any, labels: Mapping[str, Any], encoder: Parameterised | None
) -> dict[str, NDArray[Any]]:
    """The groups and the like, of the rows that a fit keeps."""
    read = _read(chunk, y, sample_weight, labels, encoder)
    return read.labels if isinstance(read, Dataset) else read.arguments.labels


def prepare_chunk(
    chunk: Any,
    y: Any,
    sample_weight: Any = None,
    labels: Mapping[str, Any] | None = None,
    encoder: Parameterised | None = None,
    survey: Survey | None = None,
) -> tuple[Dataset, Survey, Sequence[Hashable]]:
    """The chunk's dataset, which may have no rows, its own survey, and its terms' keys.

    `survey` is the merged result of the first pass, if the encoder needs one.
    """
    if survey is None:
        require_one_pass(encoder)
    read = _read(chunk, y, sample_weight, labels, encoder)
    own = _survey(read)
    if survey is not None:
        survey.require_same_columns(own)
    if isinstance(read, Dataset):
        return read, own, range(read.design.n_terms)
    encoding = own.provisional(survey)
    return sample_dataset(read, encoding), own, encoding.keys()


def _read(
    chunk: Any, y: Any, sample_weight: Any, labels: Mapping[str, Any] | None, encoder: Parameterised | None
) -> Dataset | Sample:
    options, table = read_options(encoder), as_table(chunk)
    if table is None and options is DEFAULT_OPTIONS:
        return matrix_dataset(chunk, y, sample_weight, labels)
    table = table or array_as_table(chunk)
    arguments = read_arguments(table, table.n_rows, y, sample_weight, labels)
    options = options.matched_to(table.header)
    sample = read_sample(table, feature_names(table, arguments, options), arguments, options)
    return keep_usable_rows(table, sample, is_whole=False)


def _survey(read: Dataset | Sample) -> Survey:
    if isinstance(read, Sample):
        return survey_sample(read, is_whole=False).compressed()
    return Survey(read.encoding.features, read.n_rows, read.left_out)
