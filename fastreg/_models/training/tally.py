"""What some chunks say, in a size that does not depend on their length."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastreg._data.design import Indices
from fastreg._data.errors import counted, quoted
from fastreg._data.memory import require_memory
from fastreg._data.names import Name
from fastreg._data.survey import Survey
from fastreg._fitting.digests import Digest
from fastreg._fitting.moments import moments_bytes

_COPIES = 5  # two tallies, each widened for the other's labels, and their merger


@dataclass(slots=True)
class Targets:
    count: int
    names: list[Any] | None
    single: bool

    def require_same(self, other: "Targets") -> None:
        if self.count != other.count or (self.names and other.names and self.names != other.names):
            raise ValueError(f"y must be the same in every chunk, but was {self} and is now {other}.")

    def __str__(self) -> str:
        return quoted(self.names) if self.names else counted(self.count, "column")


@dataclass(slots=True)
class Tally:
    """It is never changed, so a merge that fails loses nothing."""

    survey: Survey
    targets: Targets
    n_weighted_rows: int
    # The identity of the term in each column of the digests.
    keys: tuple[Hashable, ...]
    # For each fold that has rows. Without folds, all rows are in fold 0.
    digests: dict[Hashable, Digest]
    # Whether the groups, and the fold labels, are text.
    are_text: dict[str, bool] = field(default_factory=dict)

    def merge(self, other: "Tally") -> "Tally":
        survey = self.survey.merge(other.survey)
        self.targets.require_same(other.targets)
        are_text = self.are_text | other.are_text
        for argument, _ in self.are_text.items() - are_text.items():
            raise ValueError(
                f"{argument} is text in one chunk and not in another, so 7 and '7' would be "
                "different labels. Read it with one type throughout."
            )
        keys = self.keys if self.keys == other.keys else tuple(dict.fromkeys(self.keys + other.keys))
        require_room(len(keys), self.targets.count, len(self.digests.keys() | other.digests.keys()))
        digests = dict(self.on(keys).digests)
        for fold, digest in other.on(keys).digests.items():
            digests[fold] = digests[fold].merge(digest) if fold in digests else digest
        n_rows = self.n_weighted_rows + other.n_weighted_rows
        return Tally(survey, self.targets, n_rows, keys, digests, are_text)

    def on(self, keys: Sequence[Hashable]) -> "Tally":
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
        theirs = other.on(self.keys).digests
        return all(digest.agrees_with(theirs[fold]) for fold, digest in self.digests.items())


@dataclass(slots=True)
class PlainTally:
    """What a fit in memory can keep at no cost, when its columns are numbers that are used as they stand."""

    features: Sequence[Name]
    targets: Targets
    n_weighted_rows: int
    positions: Indices | None
    digest: Digest

    def beside(self, later: Survey) -> Tally:
        """As a tally that later rows can be merged into."""
        survey = later.of_other_numbers(self.features, self.n_weighted_rows)
        keys = stored_keys(survey.encoding()[1], self.positions)
        return Tally(survey, self.targets, self.n_weighted_rows, keys, {0: self.digest})


def stored_keys(keys: Sequence[Hashable], positions: Indices | None) -> tuple[Hashable, ...]:
    return tuple(keys if positions is None else (keys[term] for term in positions.tolist()))


def require_room(n_terms: int, n_targets: int, n_folds: int) -> None:
    folds = f" in {n_folds:,} folds" if n_folds > 1 else ""
    require_memory(
        _COPIES * n_folds * moments_bytes(n_terms, n_targets),
        f"From chunks, the cross-products of {n_terms:,} terms{folds}",
        "Leave out columns with very many labels, use fewer folds, or fit the data in memory.",
    )
