"""Chunks of a source, each prepared on its own, in any order and on any worker.

A chunk is encoded with its own levels. Every term has a key that is the same in all chunks: a key that
a chunk lacks is a column of zeros there, and a key that the final encoding lacks is not a term.
"""

from collections.abc import Hashable, Sequence
from typing import Any

from numpy.typing import NDArray

from fastreg._base import Parameterised
from fastreg._data.column_stats import ColumnStats, column_stats_of
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.options import read_options
from fastreg._data.frame import ModelFrame
from fastreg._data.reading import open_input
from fastreg._data.streams.sources import Chunk


def needs_two_passes(encoder: Parameterised | None) -> bool:
    return read_options(encoder).needs_all_rows


def require_one_pass(encoder: Parameterised | None) -> None:
    if needs_two_passes(encoder):
        raise ValueError(
            "Imputed means and orthogonal polynomials need two passes over the chunks, and an iterator or "
            "partial_fit allows one. Give fit a list of chunks or a function that returns them, or use "
            'basis="raw" and missing="drop".'
        )


def chunk_stats(chunk: Chunk, encoder: Parameterised | None) -> tuple[ColumnStats, NDArray[Any] | None]:
    """The first of two passes: the chunk's statistics, and the groups of its rows that count, if any."""
    read, stats = _read(chunk, encoder)
    groups = read.arguments.values.get("groups")
    return stats, read.values("groups") if groups is not None and isinstance(read, Dataset) else groups


def read_chunk(
    chunk: Chunk, encoder: Parameterised | None, whole: ColumnStats | None = None
) -> tuple[Dataset, ColumnStats, Sequence[Hashable]]:
    """The chunk's dataset, which may have no rows, its own statistics, and its terms' keys.

    `whole` is the merged result of the first pass, if the encoder needs one.
    """
    if whole is None:
        require_one_pass(encoder)
    read, own = _read(chunk, encoder)
    if whole is not None:
        whole.require_same_columns(own)
    dataset = read if isinstance(read, Dataset) else read.encoded(own.provisional(whole))
    return dataset, own, own.keys_of(dataset.encoding)


def _read(chunk: Chunk, encoder: Parameterised | None) -> tuple[Dataset | ModelFrame, ColumnStats]:
    opened = open_input(chunk.X, chunk.given, encoder)
    if isinstance(opened, Dataset):
        return opened, ColumnStats(opened.encoding.features, opened.n_rows, opened.provenance.left_out)
    frame = opened.read().usable(is_whole=False)
    return frame, column_stats_of(frame, is_whole=False)
