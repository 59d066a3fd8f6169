"""The passes over a source of chunks, whose rows are dealt to the folds as they would be in one table."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastreg._base import Indices, Workers
from fastreg._data.column_stats import ColumnStats
from fastreg._data.dataset import Dataset
from fastreg._data.encoder import Encoder
from fastreg._data.splits import Partition
from fastreg._data.streams.chunks import chunk_stats, needs_two_passes, read_chunk, require_one_pass
from fastreg._data.streams.partitions import Partitions
from fastreg._data.streams.sources import Chunk, Source, no_rows
from fastreg._data.tables.table import precisions_of
from fastreg._problem.forms import Context, GramProblem
from fastreg._problem.moments import Moments, moments_by_set, moments_of
from fastreg._problem.stream_state import StreamState, SufficientStats, require_room_for_folds, stored_keys
from fastreg._selection.splitting import Splitting
from fastreg._solvers.stream_factor import may_lose_digits, root_of

type _Number = Callable[["Units"], "Numbering"]  # reserves the numbers of a chunk's rows or groups


class Units(NamedTuple):
    """What one chunk has to deal to the folds: its rows, or its groups in order of appearance."""

    n_rows: int
    groups: list[Hashable] | None = None


@dataclass(slots=True)
class Numbering:
    """Numbers the rows that are kept, or their groups, as they would be numbered in one table."""

    n_rows: int = 0
    groups: dict[Hashable, int] = field(default_factory=dict)
    n_units: int | None = None  # of the whole source, where that is known beforehand

    def reserve(self, units: Units) -> Numbering:
        """Count the next chunk, and return what it needs to know of its numbers."""
        start, self.n_rows = self.n_rows, self.n_rows + units.n_rows
        own = {group: self.groups.setdefault(group, len(self.groups)) for group in units.groups or ()}
        return Numbering(start, own, self.n_units)

    @property
    def count(self) -> int:
        """Of the units so far."""
        return len(self.groups) or self.n_rows


@dataclass(slots=True)
class FirstPass:
    columns: ColumnStats
    units: dict[int, Units]  # by partition

    def merge(self, other: FirstPass) -> FirstPass:
        return FirstPass(self.columns.merge(other.columns), self.units | other.units)


@dataclass(slots=True)
class ChunkReader:
    """How one chunk is read. It is small, and is sent to wherever the chunk is."""

    encoder: Encoder | None
    splitting: Splitting | None = None  # only for a count or a fraction; fold labels come with the chunk
    columns: ColumnStats | None = None  # of the whole source, after a first pass
    most_factored_terms: float = 0
    looks_ahead: bool = False  # whether the next chunk is to decide if a QR factor is needed after all

    def first_pass(self, partition: int | None, chunk: Chunk) -> FirstPass:
        columns, groups = chunk_stats(chunk, self.encoder)
        if partition is None:
            return FirstPass(columns, {})
        distinct = None if groups is None else pd.unique(groups).tolist()
        return FirstPass(columns, {partition: Units(columns.n_rows, distinct)})

    def read(self, chunk: Chunk, workers: Workers, number: _Number | None = None) -> StreamState:
        data, columns, keys = read_chunk(chunk, self.encoder, self.columns)
        design, arguments = data.design, data.arguments.take(np.empty(0, np.intp))
        if data.n_rows == 0 or design.n_terms == 0:
            return StreamState(columns, arguments, (), {})
        are_text = {name: isinstance(data.values(name)[0], str) for name in data.arguments.values}
        folds: list[Hashable] = [0]
        edges = np.array([0, data.n_rows])
        if "cv" in are_text or self.splitting is not None:
            folds, partition = self._folds(data, number)
            data, edges = data.take(partition.rows), partition.edges
        require_room_for_folds(design.n_terms, data.n_targets, len(folds))
        stats = dict(zip(folds, self._stats(data, edges, workers), strict=True))
        keys = stored_keys(keys, design.positions)
        return StreamState(columns, arguments, keys, stats, are_text, precisions_of(chunk.X))

    def read_partition(self, numbering: Numbering | None, chunk: Chunk) -> StreamState:
        with Workers(n_jobs=1) as workers:  # the scheduler supplies the threads
            return self.read(chunk, workers, None if numbering is None else lambda _: numbering)

    def _stats(self, data: Dataset, edges: Indices, workers: Workers) -> Iterator[SufficientStats]:
        """Of each run of the rows, edges[i]:edges[i + 1]."""

        def problem(moments: Moments, rows: Dataset) -> GramProblem:
            return GramProblem(moments, rows.n_rows, Context(True, workers), lambda: rows)

        by_fold = [moments_of(data, workers)] if len(edges) == 2 else moments_by_set(data, edges, workers)
        if self.looks_ahead and data.design.n_terms > self.most_factored_terms:
            self.looks_ahead = False
            if may_lose_digits(problem(reduce(Moments.merge, by_fold), data)):
                self.most_factored_terms = np.inf
        has_roots = data.design.n_terms <= self.most_factored_terms
        for moments, ends in zip(by_fold, pairwise(edges.tolist()), strict=True):
            rows = data.take(slice(*ends))
            yield SufficientStats(moments, root_of(problem(moments, rows)) if has_roots else None)

    def _folds(self, dataset: Dataset, number: _Number | None) -> tuple[list[Any], Partition]:
        if self.splitting is None:
            codes, labels = pd.factorize(dataset.values("cv"))
            return labels.tolist(), Partition.from_codes(codes)
        assert number is not None
        (units, n_units), n_leading = _unit_numbers(dataset, number), self.splitting.n_leading
        codes = self.splitting.deal(units, n_units or n_leading)
        if n_units is None and "groups" in dataset.arguments.values:
            # The folds of the leading groups depend on how many there are. Until then, group g is fold ~g.
            codes = np.where(units < n_leading, ~units, codes)
        places = codes - (least := codes.min())
        return (least + np.flatnonzero(np.bincount(places))).tolist(), Partition.from_codes(places)


def _unit_numbers(dataset: Dataset, number: _Number) -> tuple[Indices, int | None]:
    """The number of each row or of its group, and how many the whole source has, if that is known."""
    n_rows = dataset.n_rows
    if "groups" not in dataset.arguments.values:
        share = number(Units(n_rows))
        return np.arange(share.n_rows, share.n_rows + n_rows, dtype=np.int64), share.n_units
    codes, distinct = pd.factorize(dataset.values("groups"))
    groups = distinct.tolist()
    share = number(Units(n_rows, groups))
    if share.groups.keys() != set(groups):
        raise ValueError("The groups in a partition of X changed between two readings. Persist X first.")
    return np.array([share.groups[group] for group in groups], dtype=np.intp)[codes], share.n_units


class Passes:
    """Reads a source as few times as the encoder and the folds allow."""

    def __init__(
        self, source: Source, encoder: Encoder | None, splitting: Splitting | None, workers: Workers
    ) -> None:
        self._source, self._splitting, self._workers = source, splitting, workers
        is_dealt = splitting is not None and splitting.fold_labels is None
        self._has_groups = splitting is not None and splitting.groups is not None
        # The groups themselves come with each chunk.
        dealing = replace(splitting, groups=self._has_groups or None) if splitting and is_dealt else None
        self._reader = ChunkReader(encoder, dealing)
        if dealing is not None and isinstance(source, Partitions):
            source.fix_order()
        self._first: FirstPass | None = None
        self._earlier: StreamState | None = None
        if not source.can_reread:
            require_one_pass(encoder)
        elif needs_two_passes(encoder):
            self._first = self._first_pass()
            self._reader.columns = self._first.columns

    def read(self, most_factored_terms: float, looks_ahead: bool = False) -> StreamState:
        """Each call reads the source again, and checks that it has not changed."""
        reader, numbering = replace(self._reader, most_factored_terms=most_factored_terms), Numbering()
        if isinstance(self._source, Partitions):
            state = self._checked(self._read_partitions(self._source, reader, numbering))
        else:
            state = self._checked(self._read_in_order(replace(reader, looks_ahead=looks_ahead), numbering))
        # A state without rows or terms is refused when its encoding is learned.
        if self._splitting is not None and state.folds:
            self._splitting.require_enough(numbering.count)
        self._earlier = state
        return state

    def _read_partitions(
        self, source: Partitions, reader: ChunkReader, numbering: Numbering
    ) -> StreamState | None:
        shares: Iterable[Numbering | None] = repeat(None)
        if reader.splitting is not None:
            reserved = list(map(numbering.reserve, self._units_by_partition(source)))
            shares = (replace(share, n_units=numbering.count) for share in reserved)
        tasks = (partial(reader.read_partition, share) for share in shares)
        return source.reduce(tasks, StreamState.merge, self._workers)

    def _read_in_order(self, reader: ChunkReader, numbering: Numbering) -> StreamState | None:
        """Only the end of a stream shows how many leading rows or groups there are to shuffle."""
        splitting, workers, leading = reader.splitting, self._workers, list[Chunk]()

        def is_short() -> bool:
            return splitting is not None and not self._has_groups and numbering.count < splitting.n_leading

        def read(chunk: Chunk) -> StreamState:
            state = reader.read(chunk, workers, numbering.reserve)
            if is_short() and state.folds:
                leading.append(chunk.copy())
            return state

        state = self._source.reduce(repeat(read), StreamState.merge, workers)
        if state is None or splitting is None or not state.folds:
            return state
        if is_short():
            number = Numbering(n_units=numbering.count).reserve
            again = reduce(StreamState.merge, (reader.read(chunk, workers, number) for chunk in leading))
            return replace(state, keys=again.keys, folds=again.folds)
        folds = splitting.deal(np.arange(min(numbering.count, splitting.n_leading)), numbering.count).tolist()
        return state.refolded(lambda fold: folds[~fold] if fold < 0 else fold)

    def _checked(self, state: StreamState | None) -> StreamState:
        first, earlier = self._first, self._earlier
        if state is None:
            raise no_rows() if first is None and earlier is None else _changed_source("no rows")
        is_other = first is not None and not first.columns.agrees_with(state.columns)
        if is_other or (earlier is not None and not earlier.agrees_with(state)):
            raise _changed_source("other rows")
        return state

    def _units_by_partition(self, source: Partitions) -> list[Units]:
        """A partition's folds depend on the rows before it, so those have to be counted first."""
        all_count = self._reader.encoder is None and not (self._has_groups or source.is_weighted)
        if all_count and (lengths := source.known_lengths) is not None:
            return list(map(Units, lengths))
        self._first = self._first or self._first_pass()
        return [self._first.units.get(partition, Units(0)) for partition in range(len(source))]

    def _first_pass(self) -> FirstPass:
        source = self._source
        partitions = range(len(source)) if isinstance(source, Partitions) else repeat(None)
        tasks = (partial(self._reader.first_pass, partition) for partition in partitions)
        first = source.reduce(tasks, FirstPass.merge, self._workers)
        if first is None:
            raise no_rows()
        first.columns.left_out.require_rows(first.columns.n_rows)
        return first


def _changed_source(found: str) -> ValueError:
    return ValueError(
        f"This fit had to read X again, and got {found} that time. Every reading must give the same rows: a "
        "function must open its source afresh on each call, and a random one needs a fixed seed."
    )
