"""Chunks of a source, each prepared on its own, in any order and on any worker.

A chunk is encoded with its own levels. Every term has a key that is the same in all chunks: a key that
a chunk lacks is a column of zeros there, and a key that the final encoding lacks is not a term.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from fastreg._data.arguments import read_arguments
from fastreg._data.dataset import Dataset, matrix_dataset, sample_dataset
from fastreg._data.options import DEFAULT_OPTIONS, read_options
from fastreg._data.parameters import Parameterised
from fastreg._data.sample import Sample, read_sample
from fastreg._data.survey import Survey, survey_sample
from fastreg._data.table import array_as_table, as_table

__all__ = ["Survey", "needs_two_passes", "prepare_chunk", "survey_chunk"]


def needs_two_passes(encoder: Parameterised | None) -> bool:
    return read_options(encoder).needs_all_rows


def survey_chunk(
    chunk: Any,
    y: Any,
    sample_weight: Any = None,
    labels: Mapping[str, Any] | None = None,
    encoder: Parameterised | None = None,
) -> Survey:
    """The first of two passes."""
    return _survey(_read(chunk, y, sample_weight, labels, encoder))


def prepare_chunk(
    chunk: Any,
    y: Any,
    sample_weight: Any = None,
    labels: Mapping[str, Any] | None = None,
    encoder: Parameterised | None = None,
    survey: Survey | None = None,
) -> tuple[Dataset, Survey, Sequence[Hashable]]:
    """The chunk's dataset, which may have no rows or no weight, its own survey, and its terms' keys.

    `survey` is the merged result of the first pass, if the encoder needs one.
    """
    if survey is None and needs_two_passes(encoder):
        raise ValueError(
            "Imputed means and orthogonal polynomials need two passes over the chunks. Pass a list of chunks "
            'or a function that returns them, or use basis="raw" and missing="drop".'
        )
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
    return read_sample(table, arguments, options, is_whole=False)


def _survey(read: Dataset | Sample) -> Survey:
    if isinstance(read, Sample):
        return survey_sample(read, is_whole=False).compressed()
    n_rows = read.design.n_rows
    return Survey(
        read.encoding.features, n_rows, bool(n_rows if read.weights is None else read.weights.any())
    )
