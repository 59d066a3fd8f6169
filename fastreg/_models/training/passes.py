"""The passes over a source of chunks that end in its tally."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce
from itertools import repeat

import numpy as np

from fastreg._data.chunks import needs_two_passes, require_one_pass
from fastreg._data.encoder import Encoder
from fastreg._data.partitions import Partitions
from fastreg._data.sources import Chunk, Result, Source
from fastreg._fitting.workers import Workers
from fastreg._models.training.chunk_reader import Numbering, Outline, Reader, Units
from fastreg._models.training.splitting import Splitting
from fastreg._models.training.tally import Tally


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
        self._reader = Reader(encoder, dealing)
        if dealing is not None and isinstance(source, Partitions):
            source.fix_order()
        self._outline: Outline | None = None
        self._earlier: Tally | None = None
        if not source.can_reread:
            require_one_pass(encoder)
        elif needs_two_passes(encoder):
            self._outline = self._first_pass()
            self._reader.survey = self._outline.survey

    def tally(self, most_factored_terms: float, looks_ahead: bool = False) -> Tally:
        """Each call reads the source again, and checks that it has not changed."""
        reader, numbering = replace(self._reader, most_factored_terms=most_factored_terms), Numbering()
        if isinstance(self._source, Partitions):
            tally = self._checked(self._tally_partitions(self._source, reader, numbering))
        else:
            tally = self._checked(self._tally_in_order(replace(reader, looks_ahead=looks_ahead), numbering))
        # A tally without rows or terms is refused when its encoding is learned.
        if self._splitting is not None and tally.digests:
            self._splitting.require_enough(numbering.count)
        self._earlier = tally
        return tally

    def _tally_partitions(self, source: Partitions, reader: Reader, numbering: Numbering) -> Tally | None:
        shares: Iterable[Numbering | None] = repeat(None)
        if reader.splitting is not None:
            reserved = list(map(numbering.reserve, self._units_by_partition(source)))
            shares = (replace(share, n_units=numbering.count) for share in reserved)
        tasks = (partial(reader.tally_partition, share) for share in shares)
        return reduce_source(source, tasks, Tally.merge, self._workers)

    def _tally_in_order(self, reader: Reader, numbering: Numbering) -> Tally | None:
        """Only the end of a stream shows how many leading rows or groups there are to shuffle."""
        splitting, workers, leading = reader.splitting, self._workers, list[Chunk]()

        def is_short() -> bool:
            return splitting is not None and not self._has_groups and numbering.count < splitting.n_leading

        def read(chunk: Chunk) -> Tally:
            tally = reader.tally(chunk, workers, numbering.reserve)
            if is_short() and tally.digests:
                leading.append(chunk.copy())
            return tally

        tally = reduce_source(self._source, repeat(read), Tally.merge, workers)
        if tally is None or splitting is None or not tally.digests:
            return tally
        if is_short():
            number = Numbering(n_units=numbering.count).reserve
            again = reduce(Tally.merge, (reader.tally(chunk, workers, number) for chunk in leading))
            return replace(tally, keys=again.keys, digests=again.digests)
        folds = splitting.deal(np.arange(min(numbering.count, splitting.n_leading)), numbering.count).tolist()
        return tally.refolded(lambda fold: folds[~fold] if fold < 0 else fold)

    def _checked(self, tally: Tally | None) -> Tally:
        outline, earlier = self._outline, self._earlier
        if tally is None:
            raise no_rows() if outline is None and earlier is None else _changed_source("no rows")
        if (outline and not outline.survey.agrees_with(tally.survey)) or (
            earlier and not earlier.agrees_with(tally)
        ):
            raise _changed_source("other rows")
        return tally

    def _units_by_partition(self, source: Partitions) -> list[Units]:
        """A partition's folds depend on the rows before it, so those have to be counted first."""
        lengths = source.known_lengths
        if (
            lengths is not None
            and self._reader.encoder is None
            and not (self._has_groups or source.is_weighted)
        ):
            return list(map(Units, lengths))
        self._outline = self._outline or self._first_pass()
        return [self._outline.units.get(partition, Units(0)) for partition in range(len(source))]

    def _first_pass(self) -> Outline:
        source = self._source
        partitions = range(len(source)) if isinstance(source, Partitions) else repeat(None)
        tasks = (partial(self._reader.outline, partition) for partition in partitions)
        outline = reduce_source(source, tasks, Outline.merge, self._workers)
        if outline is None:
            raise no_rows()
        outline.survey.left_out.require_rows(outline.survey.n_rows)
        return outline


def reduce_source(
    source: Source,
    tasks: Iterable[Callable[[Chunk], Result]],
    merge: Callable[[Result, Result], Result],
    workers: Workers,
) -> Result | None:
    """One pass, with its progress shown."""
    if isinstance(source, Partitions):
        workers.begin_stage(len(source), "partitions")
    else:
        workers.begin_stage(None, "rows")
    return source.reduce(tasks, merge, workers.advance)


def no_rows() -> ValueError:
    return ValueError(
        "X has no rows (0 samples) in any chunk, and at least 1 is required. An iterator that has been read "
        "is empty: make a new one."
    )


def _changed_source(found: str) -> ValueError:
    return ValueError(
        f"This fit had to read X again, and got {found} that time. Every reading must give the same rows: a "
        "function must open its source afresh on each call, and a random one needs a fixed seed."
    )
