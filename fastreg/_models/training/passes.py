"""The passes over a source of chunks that end in its tally."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastreg._data.chunks import chunk_labels, needs_two_passes, prepare_chunk, require_one_pass, survey_chunk
from fastreg._data.dataset import Dataset, reject_non_finite
from fastreg._data.design import Indices
from fastreg._data.encoder import Encoder
from fastreg._data.partitions import Partitions
from fastreg._data.sources import Chunk, Result, Source
from fastreg._data.survey import Survey
from fastreg._data.table import precisions_of
from fastreg._fitting.digests import Digest, digests_by_set, may_lose_digits
from fastreg._fitting.moments import Moments
from fastreg._fitting.sample import NonFiniteError, Sample
from fastreg._fitting.splits import Partition
from fastreg._fitting.workers import Workers
from fastreg._models.training.splitting import Splitting
from fastreg._models.training.tally import Tally, Targets, require_room, sample_of, stored_keys


class Units(NamedTuple):
    """What one chunk has to deal to the folds: its rows, or its groups in order of appearance."""

    n_rows: int
    groups: list[Hashable] | None = None


@dataclass(slots=True)
class Numbering:
    """Numbers the rows that are kept, or their groups, as they would be numbered in one table."""

    n_rows: int = 0
    groups: dict[Hashable, int] = field(default_factory=dict)
    # Of the whole source, where that is known beforehand.
    n_units: int | None = None

    def reserve(self, units: Units) -> "Numbering":
        """Count the next chunk, and return what it needs to know of its numbers."""
        start, self.n_rows = self.n_rows, self.n_rows + units.n_rows
        own = {group: self.groups.setdefault(group, len(self.groups)) for group in units.groups or ()}
        return Numbering(start, own, self.n_units)

    @property
    def count(self) -> int:
        """Of the units so far."""
        return len(self.groups) or self.n_rows


@dataclass(slots=True)
class _Outline:
    """The result of a first pass."""

    survey: Survey
    units: dict[int, Units]  # by partition

    def merge(self, other: "_Outline") -> "_Outline":
        return _Outline(self.survey.merge(other.survey), self.units | other.units)


@dataclass(slots=True)
class Reader:
    """How one chunk is tallied. It is small, and is sent to wherever the chunk is."""

    encoder: Encoder | None
    # Only for a count or a fraction. Fold labels come with the chunk.
    splitting: Splitting | None = None
    survey: Survey | None = None
    most_factored_terms: float = 0
    # Whether the next chunk is to decide if a QR factor is needed after all.
    looks_ahead: bool = False

    def outline(self, partition: int | None, chunk: Chunk) -> _Outline:
        given = (chunk.X, chunk.y, chunk.sample_weight, chunk.labels, self.encoder)
        survey = survey_chunk(*given)
        if partition is None:
            return _Outline(survey, {})
        groups = None if chunk.groups is None else pd.unique(chunk_labels(*given)["groups"]).tolist()
        return _Outline(survey, {partition: Units(survey.n_rows, groups)})

    def tally(
        self, chunk: Chunk, workers: Workers, number: Callable[[Units], Numbering] | None = None
    ) -> Tally:
        dataset, survey, keys = prepare_chunk(
            chunk.X, chunk.y, chunk.sample_weight, chunk.labels, self.encoder, self.survey
        )
        design, sample, targets = dataset.design, sample_of(dataset), Targets.of(dataset)
        if dataset.n_rows == 0 or design.n_terms == 0:
            return Tally(survey, targets, (), {})
        folds: list[Hashable] = [0]
        edges = np.array([0, dataset.n_rows])
        if "cv" in dataset.labels or self.splitting is not None:
            folds, partition = self._folds(dataset, number)
            sample, edges = sample.take(partition.rows), partition.edges
        require_room(design.n_terms, targets.count, len(folds))
        try:
            digests = self._digests(sample, edges, workers)
        except NonFiniteError:
            digests = None
        if digests is None:
            reject_non_finite(dataset)
        stored = stored_keys(keys, design.positions)
        by_fold = dict(zip(folds, digests, strict=True))
        are_text = {argument: isinstance(values[0], str) for argument, values in dataset.labels.items()}
        return Tally(survey, targets, stored, by_fold, are_text, precisions_of(chunk.X))

    def _digests(self, sample: Sample, edges: Indices, workers: Workers) -> list[Digest]:
        with_roots = sample.design.n_terms <= self.most_factored_terms
        digests = digests_by_set(sample, edges, with_roots, workers)
        if self.looks_ahead and not with_roots:
            self.looks_ahead = False
            moments = reduce(Moments.merge, (digest.moments for digest in digests))
            if may_lose_digits(moments, sample.n_rows, workers):
                self.most_factored_terms = np.inf
                return self._digests(sample, edges, workers)
        return digests

    def tally_partition(self, numbering: Numbering | None, chunk: Chunk) -> Tally:
        # The scheduler supplies the threads.
        with Workers(n_jobs=1) as workers:
            return self.tally(chunk, workers, None if numbering is None else lambda _: numbering)

    def _folds(
        self, dataset: Dataset, number: Callable[[Units], Numbering] | None
    ) -> tuple[list[Any], Partition]:
        if self.splitting is None:
            codes, labels = pd.factorize(dataset.labels["cv"])
            return labels.tolist(), Partition.from_codes(codes)
        assert number is not None
        (units, n_units), n_leading = _unit_numbers(dataset, number), self.splitting.n_leading
        codes = self.splitting.deal(units, n_units or n_leading)
        if n_units is None and "groups" in dataset.labels:
            # The folds of the leading groups depend on how many there are. Until then, group g is fold ~g.
            codes = np.where(units < n_leading, ~units, codes)
        least = codes.min()
        return (np.flatnonzero(np.bincount(codes - least)) + least).tolist(), Partition.from_codes(
            codes - least
        )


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
        self._outline: _Outline | None = None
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

    def _first_pass(self) -> _Outline:
        source = self._source
        partitions = range(len(source)) if isinstance(source, Partitions) else repeat(None)
        tasks = (partial(self._reader.outline, partition) for partition in partitions)
        outline = reduce_source(source, tasks, _Outline.merge, self._workers)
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


def _unit_numbers(dataset: Dataset, number: Callable[[Units], Numbering]) -> tuple[Indices, int | None]:
    """The number of each row or of its group, and how many the whole source has, if that is known."""
    n_rows = dataset.n_rows
    if "groups" not in dataset.labels:
        share = number(Units(n_rows))
        return np.arange(share.n_rows, share.n_rows + n_rows, dtype=np.int64), share.n_units
    codes, distinct = pd.factorize(dataset.labels["groups"])
    groups = distinct.tolist()
    share = number(Units(n_rows, groups))
    if share.groups.keys() != set(groups):
        raise ValueError("The groups in a partition of X changed between two readings. Persist X first.")
    return np.array([share.groups[group] for group in groups], dtype=np.intp)[codes], share.n_units
