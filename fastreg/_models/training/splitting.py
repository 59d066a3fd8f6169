"""From the forms that `cv` takes to the rows that each fold holds out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fastreg._data.dataset import Dataset
from fastreg._data.design import Indices
from fastreg._data.errors import counted, quoted
from fastreg._fitting.splits import Partition, Splits, as_partition, held_out, shuffled_folds
from fastreg._models.parameters import invalid, is_integer

HELD_OUT = 1  # of the two folds that a fraction makes, the one that is scored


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
    def of(cls, cv: Any, groups: Any, random_state: Any) -> "Splitting":
        seed = int(random_state if is_integer(random_state) else _draw_seed(random_state))
        if is_integer(cv) and cv >= 2:
            return cls(groups, seed, n_folds=int(cv))
        if isinstance(cv, Real) and 0 < float(cv) < 1:
            return cls(groups, seed, fraction=float(cv))
        if isinstance(cv, str):
            return cls(groups, seed, fold_labels=cv)
        if hasattr(cv, "split") or isinstance(cv, Iterator) or _is_list_of_pairs(cv):
            return cls(groups, seed, splitter=cv)
        if np.ndim(cv) != 1:
            raise invalid("cv", cv)
        return cls(groups, seed, fold_labels=cv)

    @property
    def labels(self) -> dict[str, Any]:
        """What has to be read for each row, beside X and y."""
        return {"cv": self.fold_labels, "groups": self.groups}

    def deal(self, units: Indices) -> Indices:
        """For a count or a fraction: the fold of each numbered row or group."""
        if self.fraction is not None:
            return held_out(units, self.fraction, self.seed).astype(np.intp)
        assert self.n_folds is not None
        return shuffled_folds(units, self.n_folds, self.seed)

    def require_enough(self, n_units: int) -> None:
        if self.n_folds is not None and self.n_folds > n_units:
            found = (
                f"only {counted(n_units, 'group')}"
                if self.groups is not None
                else f"n_samples={n_units} rows"
            )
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

    def splits(self, X: Any, dataset: Dataset) -> Splits:
        n_rows = dataset.design.n_rows
        units = np.arange(n_rows) if self.groups is None else pd.factorize(dataset.labels["groups"])[0]
        self.require_enough(int(units.max()) + 1)
        splits: Splits
        if self.splitter is not None:
            splits = as_partition(self._pairs(X, dataset), n_rows)
        else:
            codes = self.deal(units) if self.fold_labels is None else pd.factorize(dataset.labels["cv"])[0]
            partition = Partition.from_codes(codes)
            require_two_folds(len(partition), n_rows)
            splits = partition if self.fraction is None else [partition[HELD_OUT]]
        if self.groups is not None and self.n_folds is None:
            _require_whole_groups(splits, dataset.labels["groups"], units)
        return splits

    def _pairs(self, X: Any, dataset: Dataset) -> list[tuple[Indices, Indices]]:
        pairs: Iterable[Any] = self.splitter
        kept, n_rows = dataset.kept, dataset.design.n_rows
        if hasattr(pairs, "split"):
            targets = dataset.targets[:, 0] if dataset.single_target else dataset.targets
            # PredefinedSplit, like explicit pairs, numbers the input's rows; others number those they get.
            kept = kept if hasattr(pairs, "test_fold") else None
            rows = X if dataset.kept is None else np.empty((n_rows, 0))
            pairs = pairs.split(rows, targets, dataset.labels.get("groups"))
        n_numbered = n_rows if kept is None else len(X)
        checked = [(_rows(train, n_numbered, kept), _rows(test, n_numbered, kept)) for train, test in pairs]
        if not checked:
            raise ValueError("cv gave no (train, test) pairs. A generator serves only once: pass a list.")
        return checked


def require_two_folds(n_folds: int, n_rows: int) -> None:
    if n_folds < 2:
        raise ValueError(f"cv puts all {counted(n_rows, 'row')} in one fold, and needs at least two.")


def _draw_seed(random_state: Any) -> int:
    source = np.random.default_rng() if random_state is None else random_state
    return int.from_bytes(source.bytes(4))


def _is_list_of_pairs(cv: Any) -> bool:
    return isinstance(cv, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in cv
    )


def _rows(given: Any, n_rows: int, kept: Indices | None) -> Indices:
    """Row numbers or a mask over the input, as positions among the rows that are kept."""
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or (
        len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows)
    ):
        raise ValueError(
            f"The pairs in cv must hold row positions from 0 to {n_rows - 1}, not {quoted([given])}."
        )
    rows = np.ascontiguousarray(rows, dtype=np.intp)
    return rows if kept is None else np.searchsorted(kept, rows[np.isin(rows, kept)])


def _require_whole_groups(splits: Splits, groups: np.ndarray, units: Indices) -> None:
    for fold in range(len(splits)):
        train, test = splits[fold]
        if (shared := np.isin(units[test], units[train])).any():
            raise ValueError(
                f"cv splits the groups {quoted(pd.unique(groups[test][shared]).tolist())} between training "
                "and held-out rows. Give cv a count, or a splitter that respects groups, such as GroupKFold."
            )
