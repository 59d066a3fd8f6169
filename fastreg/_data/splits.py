"""Sets of rows: those that each fold holds out, or that each group has."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fastreg._base import Floats, Indices, require_memory


@dataclass(slots=True)
class Partition:
    """Fold i tests on rows[edges[i]:edges[i + 1]] and trains on all the others."""

    rows: Indices
    edges: Indices

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> Partition:
        sizes = np.bincount(codes)
        # Narrow codes get NumPy's radix sort.
        rows = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
        return cls(rows, np.concatenate([[0], np.cumsum(sizes[sizes > 0])]))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def test(self, fold: int) -> Indices:
        return self.rows[self.edges[fold] : self.edges[fold + 1]]

    def train(self, fold: int) -> Indices:
        return _complement(self.test(fold), len(self.rows))


@dataclass(slots=True)
class Pairs:
    """Any folds. Training rows that are simply all the others are None, and take no memory."""

    tests: list[Indices]
    trains: list[Indices | None]
    n_rows: int

    def __len__(self) -> int:
        return len(self.tests)

    def test(self, fold: int) -> Indices:
        return self.tests[fold]

    def train(self, fold: int) -> Indices:
        train = self.trains[fold]
        return _complement(self.tests[fold], self.n_rows) if train is None else train


Splits = Partition | Pairs


def splits_from(pairs: Iterable[tuple[Indices, Indices]], n_rows: int) -> Splits:
    """Ordinary k-fold is recognised, so that it too costs one pass. A pair that tests nothing is skipped."""
    splits, n_bytes = Pairs([], [], n_rows), 0
    for train, test in (pair for pair in pairs if len(pair[1])):
        trains_on_rest = _covers_once([train, test], n_rows)
        n_bytes += test.nbytes + (0 if trains_on_rest else train.nbytes)
        require_memory(2 * n_bytes, f"The rows of {len(splits) + 1:,} splits", "Ask cv for fewer.")
        # Copies, because a splitter may refill its arrays, or cut them from much longer ones.
        splits.tests.append(test.copy())
        splits.trains.append(None if trains_on_rest else train.copy())
    tests = splits.tests
    if len(tests) < 2 or any(train is not None for train in splits.trains) or not _covers_once(tests, n_rows):
        return splits
    return Partition(np.concatenate([np.sort(test) for test in tests]), np.cumsum([0, *map(len, tests)]))


def shuffled_places(units: Indices, n_leading: int, seed: int) -> Floats:
    """Where between 0 and 1 a shuffle puts each numbered row or group.

    The leading units are spread evenly, so small folds come out equal. Each later one is placed on its
    own, whatever follows it, so a stream gets the same places as the table that it was read from.
    """
    places, leads = _uniform(units, seed), units < n_leading
    ranks = _uniform(np.arange(n_leading), seed).argsort().argsort()
    places[leads] = (ranks[units[leads]] + 0.5) / n_leading
    return places


def _complement(rows: Indices, n_rows: int) -> Indices:
    is_other = np.ones(n_rows, dtype=bool)
    is_other[rows] = False
    return np.flatnonzero(is_other)


def _covers_once(parts: list[Indices], n_rows: int) -> bool:
    if sum(map(len, parts)) != n_rows:
        return False
    seen = np.zeros(n_rows, dtype=bool)
    for part in parts:
        seen[part] = True
    return bool(seen.all())


def _uniform(counters: Indices, seed: int) -> Floats:
    """The SplitMix64 generator, which can jump straight to any place in its sequence."""
    offset = (seed + 1) * 0xD1342543DE82EF95 % 2**64
    state = counters.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(offset)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (state >> np.uint64(12)) * 2.0**-52
