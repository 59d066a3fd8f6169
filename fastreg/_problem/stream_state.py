"""All that a fit needs of the rows of a stream, in a size that does not depend on their number."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import Floats, Indices, Name, Workers, counted, quoted, require_memory
from fastreg._data.arguments import Arguments
from fastreg._data.column_stats import ColumnStats
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.design import Design
from fastreg._data.encoding.terms import Encoding
from fastreg._problem.centred import joint_triangle
from fastreg._problem.moments import Moments, moments_bytes

_COPIES = 5  # two states, each widened for the other's labels, and their merger


@dataclass(slots=True)
class SufficientStats:
    moments: Moments
    # R with R.T @ R = [Z y].T @ [Z y], centred. It keeps the digits that the moments lose by squaring.
    root: Floats | None = None

    def merge(self, other: SufficientStats) -> SufficientStats:
        ours, theirs = self.moments, other.moments
        merged, share = ours.merge(theirs), theirs.weight / (ours.weight + theirs.weight)
        if self.root is None or other.root is None:
            return SufficientStats(merged)
        between = theirs.means_from(ours.origin, ours.offset) * np.sqrt(ours.weight * share)
        # Chunks are merged wherever they are, beyond the reach of the fit's own workers.
        with Workers(n_jobs=1) as workers:
            return SufficientStats(merged, joint_triangle(workers, self.root, other.root, between))

    def arranged(self, places: Indices, n_terms: int) -> SufficientStats:
        """Term i moves to places[i], or is left out if that is -1. The other terms are columns of zeros."""
        moments, n_targets = self.moments, len(self.moments.squares) - len(places)
        old_terms = np.flatnonzero(places >= 0)
        old = np.append(old_terms, len(places) + np.arange(n_targets))
        new = np.append(places[old_terms], n_terms + np.arange(n_targets))

        def moved(by_column: Floats) -> Floats:
            result = np.zeros((*by_column.shape[:-1], n_terms + n_targets))
            result[..., new] = by_column[..., old]
            return result

        products = np.zeros((n_terms + n_targets, n_terms))
        products[np.ix_(new, places[old_terms])] = moments.products[np.ix_(old, old_terms)]
        origin, offset, squares = map(moved, (moments.origin, moments.offset, moments.squares))
        root = None if self.root is None else moved(self.root)
        return SufficientStats(Moments(moments.weight, origin, offset, squares, products), root)

    def agrees_with(self, other: SufficientStats) -> bool:
        """Whether the moments differ by no more than the order of the rows could explain."""
        ours, theirs = self.moments, other.moments
        norms = np.sqrt(np.abs(ours.squares))
        differences_and_scales = (
            (ours.weight - theirs.weight, ours.weight),
            ((ours.means - theirs.means) * ours.weight**0.5, norms + np.abs(ours.means) * ours.weight**0.5),
            (ours.squares - theirs.squares, norms**2),
            (ours.products - theirs.products, np.outer(norms, norms[: ours.n_terms])),
        )
        return all((np.abs(difference) <= 1e-9 * scale).all() for difference, scale in differences_and_scales)

    def as_rows(self, centres: Floats | None) -> Dataset:
        """A few rows with the cross-products of all, about these centres or else about their own means."""
        assert self.root is not None
        shift = [] if centres is None else [np.sqrt(self.moments.weight) * self.moments.means_from(centres)]
        terms, targets = np.hsplit(np.vstack([self.root, *shift]), [self.moments.n_terms])
        return Dataset(Design(terms), Arguments(targets), Encoding(range(terms.shape[1])))


@dataclass(slots=True)
class StreamState:
    """The statistics of some chunks. It is never changed, so a merge that fails loses nothing."""

    columns: ColumnStats
    arguments: Arguments  # without rows: only the number and names of the targets
    keys: tuple[Hashable, ...]  # the identity of the term in each column of the moments
    folds: dict[Hashable, SufficientStats]  # of each fold that has rows. Without folds, all are in fold 0
    are_text: dict[str, bool] = field(default_factory=dict)  # whether each per-row argument is
    # The machine epsilon of each column that was narrower than float64 in some chunk.
    precisions: dict[Name, float] = field(default_factory=dict)

    @property
    def has_roots(self) -> bool:
        return all(stats.root is not None for stats in self.folds.values())

    def merge(self, other: StreamState) -> StreamState:
        columns = self.columns.merge(other.columns)
        self._require_same_arguments(other)
        keys = self.keys if self.keys == other.keys else tuple(dict.fromkeys(self.keys + other.keys))
        n_folds = len(self.folds.keys() | other.folds.keys())
        require_room_for_folds(len(keys), self.arguments.targets.shape[1], n_folds)
        folds = _merged_by_fold([*self.on_terms(keys).folds.items(), *other.on_terms(keys).folds.items()])
        precisions = dict(sorted([*self.precisions.items(), *other.precisions.items()], key=itemgetter(1)))
        return StreamState(columns, self.arguments, keys, folds, self.are_text | other.are_text, precisions)

    def refolded(self, new_fold: Callable[[Any], Hashable]) -> StreamState:
        folds = [(new_fold(fold), stats) for fold, stats in self.folds.items()]
        return replace(self, folds=_merged_by_fold(folds))

    def on_terms(self, keys: Sequence[Hashable]) -> StreamState:
        """With these terms, in this order."""
        if (keys := tuple(keys)) == self.keys:
            return self
        place_of = {key: place for place, key in enumerate(keys)}
        places = np.array([place_of.get(key, -1) for key in self.keys], dtype=np.intp)
        folds = {fold: stats.arranged(places, len(keys)) for fold, stats in self.folds.items()}
        return replace(self, keys=keys, folds=folds)

    def agrees_with(self, other: StreamState) -> bool:
        """Whether these look like two readings of the same rows."""
        if not self.columns.agrees_with(other.columns) or self.folds.keys() != other.folds.keys():
            return False
        theirs = other.on_terms(self.keys).folds
        return all(stats.agrees_with(theirs[fold]) for fold, stats in self.folds.items())

    def _require_same_arguments(self, other: StreamState) -> None:
        names = self.arguments.target_names, other.arguments.target_names
        counts = self.arguments.targets.shape[1], other.arguments.targets.shape[1]
        if counts[0] != counts[1] or (all(names) and names[0] != names[1]):
            was, now = (quoted(names[at] or ()) or counted(counts[at], "column") for at in (0, 1))
            raise ValueError(f"y must be the same in every chunk, but was {was} and is now {now}.")
        for argument, is_text in self.are_text.items():
            if other.are_text.get(argument, is_text) != is_text:
                raise ValueError(
                    f"{argument} is text in one chunk and not in another, so 7 and '7' would be "
                    "different labels. Read it with one type throughout."
                )


class PlainState(NamedTuple):
    """What a fit in memory can keep at no cost, when its columns are numbers that are used as they stand."""

    features: Sequence[Name]
    targets: tuple[list[Any] | None, bool]  # their names, and whether y was one-dimensional
    n_rows: int
    positions: Indices | None
    moments: Moments

    def as_state(self, later: ColumnStats) -> StreamState:
        """In the form that rows with the `later` statistics can be merged into."""
        columns, moments = later.of_other_numbers(self.features, self.n_rows), self.moments
        keys = stored_keys(columns.keys_of(columns.encoding()), self.positions)
        arguments = Arguments(np.empty((0, len(moments.squares) - moments.n_terms)), *self.targets)
        return StreamState(columns, arguments, keys, {0: SufficientStats(moments)})


def _merged_by_fold(folds: list[tuple[Hashable, SufficientStats]]) -> dict[Hashable, SufficientStats]:
    merged: dict[Hashable, SufficientStats] = {}
    for fold, stats in folds:
        merged[fold] = merged[fold].merge(stats) if fold in merged else stats
    return merged


def stored_keys(keys: Sequence[Hashable], positions: Indices | None) -> tuple[Hashable, ...]:
    return tuple(keys if positions is None else (keys[term] for term in positions.tolist()))


def require_room_for_folds(n_terms: int, n_targets: int, n_folds: int) -> None:
    folds = f" in {n_folds:,} folds" if n_folds > 1 else ""
    purpose = f"From chunks, the cross-products of {n_terms:,} terms{folds}"
    remedy = "Leave out columns with very many labels, use fewer folds, or fit the data in memory."
    require_memory(_COPIES * n_folds * moments_bytes(n_terms, n_targets), purpose, remedy)
