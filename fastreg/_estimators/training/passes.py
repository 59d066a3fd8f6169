"""The passes over a source of chunks that end in its statistics."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from itertools import repeat

import numpy as np

from fastreg._base.workers import Workers
from fastreg._data.encoder import Encoder
from fastreg._data.streams.chunks import needs_two_passes, require_one_pass
from fastreg._data.streams.partitions import Partitions
from fastreg._data.streams.sources import Chunk, Source, no_rows
from fastreg._estimators.training.chunk_reader import ChunkReader, FirstPass, Numbering, Units
from fastreg._problem.stream_state import StreamState
from fastreg._selection.splitting import Splitting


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
