"""What some chunks say, in a size that does not depend on their length."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import numpy as np

from fastreg._data.dataset import Dataset
from fastreg._data.design import Indices
from fastreg._data.errors import counted, quoted
from fastreg._data.memory import require_memory
from fastreg._data.names import Name
from fastreg._data.survey import Survey
from fastreg._fitting.digests import Digest
from fastreg._fitting.moments import moments_bytes
from fastreg._fitting.sample import EVERYTHING, Sample

_COPIES = 5  # two tallies, each widened for the other's labels, and their merger


@dataclass(slots=True)
class Targets:
    count: int
    names: list[Any] | None
    single: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "Targets":
        return cls(dataset.targets.shape[1], dataset.target_names, dataset.single_target)

    def require_same(self, other: "Targets") -> None:
        if self.count != other.count or (self.names and other.names and self.names != other.names):
            raise ValueError(f"y must be the same in every chunk, but was {self} and is now {other}.")

    def __str__(self) -> str:
        return quoted(self.names) if self.names else counted(self.count, "column")


@dataclass(slots=True)
class Tally:
    """The survey and moments of some rows. It is never changed, so a merge that fails loses nothing."""

    survey: Survey
    targets: Targets
    # The identity of the term in each column of the digests.
    keys: tuple[Hashable, ...]
    # For each fold that has rows. Without folds, all rows are in fold 0.
    digests: dict[Hashable, Digest]
    # Whether the groups, and the fold labels, are text.
    are_text: dict[str, bool] = field(default_factory=dict)
    # The machine epsilon of each column that was narrower than float64 in some chunk.
    precisions: dict[Name, float] = field(default_factory=dict)

    @property
    def has_roots(self) -> bool:
        return all(digest.root is not None for digest in self.digests.values())

    def merge(self, other: "Tally") -> "Tally":
        survey = self.survey.merge(other.survey)
        self.targets.require_same(other.targets)
        self._require_same_label_types(other)
        keys = self.keys if self.keys == other.keys else tuple(dict.fromkeys(self.keys + other.keys))
        require_room(len(keys), self.targets.count, len(self.digests.keys() | other.digests.keys()))
        digests = _merged_by_fold(
            [*self.on_terms(keys).digests.items(), *other.on_terms(keys).digests.items()]
        )
        precisions = dict(sorted([*self.precisions.items(), *other.precisions.items()], key=itemgetter(1)))
        return Tally(survey, self.targets, keys, digests, self.are_text | other.are_text, precisions)

    def refolded(self, new_fold: Callable[[Any], Hashable]) -> "Tally":
        digests = [(new_fold(fold), digest) for fold, digest in self.digests.items()]
        return replace(self, digests=_merged_by_fold(digests))

    def on_terms(self, keys: Sequence[Hashable]) -> "Tally":
        """With these terms, in this order."""
        if (keys := tuple(keys)) == self.keys:
            return self
        place_of = {key: place for place, key in enumerate(keys)}
        places = np.array([place_of.get(key, -1) for key in self.keys], dtype=np.intp)
        digests = {fold: digest.arranged(places, len(keys)) for fold, digest in self.digests.items()}
        return replace(self, keys=keys, digests=digests)

    def agrees_with(self, other: "Tally") -> bool:
        """Whether these look like two readings of the same rows."""
        if not self.survey.agrees_with(other.survey) or self.digests.keys() != other.digests.keys():
            return False
        theirs = other.on_terms(self.keys).digests
        return all(digest.agrees_with(theirs[fold]) for fold, digest in self.digests.items())

    def _require_same_label_types(self, other: "Tally") -> None:
        for argument, is_text in self.are_text.items():
            if other.are_text.get(argument, is_text) != is_text:
                raise ValueError(
                    f"{argument} is text in one chunk and not in another, so 7 and '7' would be "
                    "different labels. Read it with one type throughout."
                )


@dataclass(slots=True)
class PlainTally:
    """What a fit in memory can keep at no cost, when its columns are numbers that are used as they stand."""

    features: Sequence[Name]
    targets: Targets
    n_rows: int
    positions: Indices | None
    digest: Digest

    def as_tally(self, later: Survey) -> Tally:
        """In the form that rows with the `later` survey can be merged into."""
        survey = later.of_other_numbers(self.features, self.n_rows)
        keys = stored_keys(survey.keys_of(survey.encoding()), self.positions)
        return Tally(survey, self.targets, keys, {0: self.digest})


def sample_of(dataset: Dataset) -> Sample:
    rows = dataset.rows
    return Sample(dataset.design, dataset.targets, dataset.weights, EVERYTHING if rows is None else rows)


def _merged_by_fold(digests: list[tuple[Hashable, Digest]]) -> dict[Hashable, Digest]:
    merged: dict[Hashable, Digest] = {}
    for fold, digest in digests:
        merged[fold] = merged[fold].merge(digest) if fold in merged else digest
    return merged


def stored_keys(keys: Sequence[Hashable], positions: Indices | None) -> tuple[Hashable, ...]:
    return tuple(keys if positions is None else (keys[term] for term in positions.tolist()))


def require_room(n_terms: int, n_targets: int, n_folds: int) -> None:
    folds = f" in {n_folds:,} folds" if n_folds > 1 else ""
    require_memory(
        _COPIES * n_folds * moments_bytes(n_terms, n_targets),
        f"From chunks, the cross-products of {n_terms:,} terms{folds}",
        "Leave out columns with very many labels, use fewer folds, or fit the data in memory.",
    )
