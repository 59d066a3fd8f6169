"""From the forms that `cv` takes to the rows that each fold holds out."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fastreg._base import Indices, counted, invalid, is_integer, quoted
from fastreg._data.arguments import Arguments
from fastreg._data.dataset import Dataset
from fastreg._data.splits import Pairs, Partition, Splits, shuffled_places, splits_from

HELD_OUT = 1  # of the two folds that a fraction makes, the one that is scored

# The first so many rows or groups are dealt into exactly equal folds. That depends on their number, so a
# stream keeps them until it knows whether more follow.
_LEADING_ROWS, _LEADING_GROUPS = 1000, 20


@dataclass(slots=True)
class Splitting:
    """One of `n_folds`, `fraction`, `fold_labels` and `splitter` is set."""

    groups: Any
    seed: int
    n_folds: int | None = None
    fraction: float | None = None
    fold_labels: Any = None  # values, or the name of a column
    splitter: Any = None  # an object with `split`, or (train, test) pairs

    @classmethod
    def of(cls, cv: Any, groups: Any, random_state: Any) -> Splitting:
        seed = int(random_state if is_integer(random_state) else _draw_seed(random_state))
        if is_integer(cv) and cv >= 2:
            return cls(groups, seed, n_folds=int(cv))
        if isinstance(cv, Real) and 0 < float(cv) < 1:
            return cls(groups, seed, fraction=float(cv))
        if cv is None:
            raise ValueError(
                "cv must be set, and is None. A saved model does not keep a splitter, pairs or fold labels, "
                "so after load, give them again: model.set_params(cv=...)."
            )
        if isinstance(cv, str) and cv == "loo":
            raise ValueError(
                'cv="loo" is for RidgeCV alone: only ridge has a closed form for leave-one-out. Give cv a '
                "count of folds; the number of rows leaves out one at a time."
            )
        if isinstance(cv, str):
            return cls(groups, seed, fold_labels=cv)
        if hasattr(cv, "split") or isinstance(cv, Iterator) or _is_list_of_pairs(cv):
            return cls(groups, seed, splitter=cv)
        if np.ndim(cv) != 1:
            forms = "a count of folds, a fraction to hold out, fold labels or their column's name, a splitter"
            raise invalid("cv", cv, f"{forms}, or (train, test) pairs")
        return cls(groups, seed, fold_labels=cv)

    @property
    def n_leading(self) -> int:
        return max(_LEADING_ROWS if self.groups is None else _LEADING_GROUPS, self.n_folds or 0)

    def deal(self, units: Indices, n_units: int) -> Indices:
        """For a count or a fraction: the fold of each of some numbered rows or groups, out of `n_units`."""
        n_leading = min(n_units, self.n_leading)
        places = shuffled_places(units, n_leading, self.seed)
        if self.fraction is None:
            return (places * (self.n_folds or 0)).astype(np.intp)
        # At least one unit on each side.
        n_held = min(max(round(self.fraction * n_leading), 1), n_leading - 1)
        return (places < np.where(units < n_leading, n_held / n_leading, self.fraction)).astype(np.intp)

    def require_enough(self, n_units: int) -> None:
        if self.n_folds is not None and self.n_folds > n_units:
            groups = counted(n_units, "group")
            found = f"n_samples={n_units} rows" if self.groups is None else f"only {groups}"
            raise ValueError(f"cv={self.n_folds} asks for more folds than there are to fill them: {found}.")

    def require_one_pass(self) -> None:
        """Refuse folds that cannot be told from one chunk at a time."""
        if self.splitter is not None:
            raise ValueError(
                "A splitter or (train, test) pairs need all the rows in memory. With chunks, give cv a "
                "count, a fraction or fold labels."
            )
        if self.fold_labels is not None and self.groups is not None:
            raise ValueError(
                "With chunks, fold labels cannot be checked against groups. Give cv a count, or leave out "
                "groups."
            )

    def splits(self, dataset: Dataset) -> Splits:
        """As positions among the rows that count."""
        n_rows = dataset.n_rows
        units = np.arange(n_rows) if self.groups is None else pd.factorize(dataset.values("groups"))[0]
        self.require_enough(n_units := int(units.max()) + 1)
        splits: Splits
        if self.splitter is not None:
            splits = splits_from(self._pairs(dataset), n_rows)
        else:
            labels = None if self.fold_labels is None else pd.factorize(dataset.values("cv"))[0]
            splits = Partition.from_codes(self.deal(units, n_units) if labels is None else labels)
            require_two_folds(len(splits), n_rows)
            if self.fraction is not None:
                splits = Pairs([splits.test(HELD_OUT)], [None], n_rows)
        if self.groups is not None and self.n_folds is None:
            _require_whole_groups(splits, dataset.values("groups"), units)
        return splits

    def _pairs(self, dataset: Dataset) -> Iterator[tuple[Indices, Indices]]:
        """A splitter sees all of the caller's rows. Those that are left out then leave its folds."""
        X, given, kept = dataset.provenance.X, dataset.provenance.arguments, dataset.provenance.kept
        assert given is not None
        n_given, pairs, places = len(given.targets), self.splitter, None
        if kept is not None:
            places = np.full(n_given, -1, dtype=np.intp)
            places[kept] = np.arange(dataset.n_rows)
        if hasattr(pairs, "split"):
            pairs = pairs.split(X, *_targets_and_groups(given, kept))
        test = None
        for train, test in pairs:
            yield _rows(train, n_given, places), _rows(test, n_given, places)
        if test is None:
            raise ValueError("cv gave no (train, test) pairs. A generator serves only once: pass a list.")


def _targets_and_groups(given: Arguments, kept: Indices | None) -> list[np.ndarray | None]:
    """Splitters refuse gaps. Only rows that are left out have any, so another row's value will do there."""
    arrays = [given.targets[:, 0] if given.single_target else given.targets, given.values.get("groups")]
    if kept is None:
        return arrays
    return [None if array is None else np.where(pd.isna(array), array[kept[:1]], array) for array in arrays]


def require_two_folds(n_folds: int, n_rows: int) -> None:
    if n_folds < 2:
        raise ValueError(f"cv puts all {counted(n_rows, 'row')} in one fold, and needs at least two.")


def _draw_seed(random_state: Any) -> int:
    source = np.random.default_rng() if random_state is None else random_state
    return int.from_bytes(source.bytes(4))


def _is_list_of_pairs(cv: Any) -> bool:
    kinds = list | tuple
    return isinstance(cv, kinds) and all(isinstance(pair, kinds) and len(pair) == 2 for pair in cv)


def _rows(given: Any, n_rows: int, places: Indices | None) -> Indices:
    """Row numbers or a mask over the input, as `places` among the rows that count, where those are not -1."""
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    are_valid = rows.size == 0 or (rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < n_rows)
    if rows.ndim != 1 or not are_valid:
        raise ValueError(
            f"The pairs in cv must hold row positions from 0 to {n_rows - 1}, not {quoted([given])}."
        )
    rows = np.ascontiguousarray(rows, dtype=np.intp)
    return rows if places is None else places[rows][places[rows] >= 0]


def _require_whole_groups(splits: Splits, groups: np.ndarray, units: Indices) -> None:
    for fold in range(len(splits)):
        test, is_trained_on = splits.test(fold), np.zeros(len(units), dtype=bool)
        is_trained_on[units[splits.train(fold)]] = True
        if (shared := is_trained_on[units[test]]).any():
            raise ValueError(
                f"cv splits the groups {quoted(pd.unique(groups[test][shared]).tolist())} between training "
                "and held-out rows. Give cv a count, or a splitter that respects groups, such as GroupKFold."
            )
