"""The passes over a source of chunks that end in its tally."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastreg._data.arrays import require_rows
from fastreg._data.chunks import chunk_labels, needs_two_passes, prepare_chunk, require_one_pass, survey_chunk
from fastreg._data.dataset import Dataset, reject_non_finite
from fastreg._data.design import Indices
from fastreg._data.encoder import Encoder
from fastreg._data.partitions import Partitions
from fastreg._data.sources import Chunk, Result, Source
from fastreg._data.survey import Survey
from fastreg._fitting.digests import digests_by_set
from fastreg._fitting.sample import NonFiniteError, Sample
from fastreg._fitting.splits import Partition
from fastreg._fitting.workers import Workers
from fastreg._models.training.splitting import Splitting
from fastreg._models.training.tally import Tally, Targets, require_room, stored_keys


class Units(NamedTuple):
    """What one chunk has to deal to the folds: its rows, or its groups in order of appearance."""

    n_rows: int
    groups: list[Hashable] | None = None


@dataclass(slots=True)
class Numbering:
    """Numbers the rows that are kept, or their groups, as they would be numbered in one table."""

    n_rows: int = 0
    groups: dict[Hashable, int] = field(default_factory=dict)

    def reserve(self, units: Units) -> "Numbering":
        """Count the next chunk, and return what it needs to know of its numbers."""
        start, self.n_rows = self.n_rows, self.n_rows + units.n_rows
        own = {group: self.groups.setdefault(group, len(self.groups)) for group in units.groups or ()}
        return Numbering(start, own)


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
        design = dataset.design
        sample = Sample(design, dataset.targets, dataset.weights)
        targets = Targets.of(dataset)
        if design.n_rows == 0 or design.n_terms == 0:
            return Tally(survey, targets, 0, (), {})
        folds: list[Hashable] = [0]
        edges = np.array([0, design.n_rows])
        if "cv" in dataset.labels or self.splitting is not None:
            folds, partition = self._folds(dataset, number)
            sample, edges = sample.take(partition.rows), partition.edges
        require_room(design.n_terms, targets.count, len(folds))
        try:
            digests = digests_by_set(sample, edges, design.n_terms <= self.most_factored_terms, workers)
        except NonFiniteError:
            digests = None
        if digests is None:
            reject_non_finite(design, dataset.encoding)
        stored = stored_keys(keys, design.positions)
        by_fold = dict(zip(folds, digests, strict=True))
        are_text = {argument: isinstance(values[0], str) for argument, values in dataset.labels.items()}
        return Tally(survey, targets, sample.n_weighted_rows, stored, by_fold, are_text)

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
        codes = self.splitting.deal(_unit_numbers(dataset, number))
        return np.flatnonzero(np.bincount(codes)).tolist(), Partition.from_codes(codes)


class Passes:
    """Reads a source as few times as the encoder and the folds allow."""

    def __init__(
        self, source: Source, encoder: Encoder | None, splitting: Splitting | None, workers: Workers
    ) -> None:
        self._source, self._splitting, self._workers = source, splitting, workers
        is_dealt = splitting is not None and splitting.fold_labels is None
        self._has_groups = splitting is not None and splitting.groups is not None
        self._reader = Reader(encoder, replace(splitting, groups=None) if splitting and is_dealt else None)
        self._outline: _Outline | None = None
        self._earlier: Tally | None = None
        if not source.can_reread:
            require_one_pass(encoder)
        elif needs_two_passes(encoder):
            self._outline = self._first_pass()
            self._reader.survey = self._outline.survey

    def tally(self, most_factored_terms: float) -> Tally:
        """Each call reads the source again, and checks that it has not changed."""
        reader, numbering = replace(self._reader, most_factored_terms=most_factored_terms), Numbering()
        tasks: Iterable[Callable[[Chunk], Tally]]
        if not isinstance(self._source, Partitions):
            tasks = repeat(partial(reader.tally, workers=self._workers, number=numbering.reserve))
        elif reader.splitting is None:
            tasks = repeat(partial(reader.tally_partition, None))
        else:
            shares = map(numbering.reserve, self._units_by_partition(self._source))
            tasks = [partial(reader.tally_partition, share) for share in shares]
        tally = self._checked(reduce_source(self._source, tasks, Tally.merge, self._workers))
        if self._splitting is not None:
            require_rows(tally.survey.n_rows, tally.survey.has_weight, tally.survey.n_dropped)
            self._splitting.require_enough(len(numbering.groups) if self._has_groups else tally.survey.n_rows)
        self._earlier = tally
        return tally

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
        if lengths is not None and self._reader.encoder is None and not self._has_groups:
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
        require_rows(outline.survey.n_rows, outline.survey.has_weight, outline.survey.n_dropped)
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


def _unit_numbers(dataset: Dataset, number: Callable[[Units], Numbering]) -> Indices:
    n_rows = dataset.design.n_rows
    if "groups" not in dataset.labels:
        start = number(Units(n_rows)).n_rows
        return np.arange(start, start + n_rows)
    codes, distinct = pd.factorize(dataset.labels["groups"])
    groups = distinct.tolist()
    numbers = number(Units(n_rows, groups)).groups
    if numbers.keys() != set(groups):
        raise ValueError("The groups in a partition of X changed between two readings. Persist X first.")
    return np.array([numbers[group] for group in groups], dtype=np.intp)[codes]
