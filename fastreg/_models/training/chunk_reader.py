"""From one chunk to its tally, with its rows dealt to the folds as they would be in one table."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastreg._data.chunks import chunk_labels, prepare_chunk, survey_chunk
from fastreg._data.dataset import Dataset, reject_non_finite
from fastreg._data.design import Indices
from fastreg._data.encoder import Encoder
from fastreg._data.sources import Chunk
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
class Outline:
    """The result of a first pass."""

    survey: Survey
    units: dict[int, Units]  # by partition

    def merge(self, other: "Outline") -> "Outline":
        return Outline(self.survey.merge(other.survey), self.units | other.units)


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

    def outline(self, partition: int | None, chunk: Chunk) -> Outline:
        given = (chunk.X, chunk.y, chunk.sample_weight, chunk.labels, self.encoder)
        survey = survey_chunk(*given)
        if partition is None:
            return Outline(survey, {})
        groups = None if chunk.groups is None else pd.unique(chunk_labels(*given)["groups"]).tolist()
        return Outline(survey, {partition: Units(survey.n_rows, groups)})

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
        places = codes - (least := codes.min())
        return (least + np.flatnonzero(np.bincount(places))).tolist(), Partition.from_codes(places)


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
