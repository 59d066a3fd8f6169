"""Which rows each fold holds out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastreg._data.design import Indices


@dataclass(slots=True)
class Partition:
    """Fold i tests on rows[edges[i]:edges[i + 1]] and trains on all the others."""

    rows: Indices
    edges: Indices

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> "Partition":
        sizes = np.bincount(codes)
        # Narrow codes get NumPy's radix sort.
        rows = np.argsort(codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
        return cls(rows, np.concatenate([[0], np.cumsum(sizes[sizes > 0])]))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, fold: int) -> tuple[Indices, Indices]:
        start, stop = self.edges[fold], self.edges[fold + 1]
        trains = np.ones(len(self.rows), dtype=bool)
        trains[self.rows[start:stop]] = False
        return np.flatnonzero(trains), self.rows[start:stop]


Splits = Partition | Sequence[tuple[Indices, Indices]]


def shuffled_folds(units: Indices, n_folds: int, seed: int) -> Indices:
    """Deal rows, or groups, to folds by their numbers: each run of n_folds starts at a random fold.

    Folds come out even, sorted data is spread over all of them, and a unit's fold does not depend on
    how many follow it, so a stream gets the same folds as the table that it was read from.
    """
    runs = units // n_folds
    first = int(runs.min())
    starts = _random_below(np.arange(first, runs.max() + 1), n_folds, seed)
    return (units + starts[runs - first]) % n_folds


def held_out(units: Indices, fraction: float, seed: int) -> np.ndarray:
    """Mark one random unit in each run of about 1 / fraction."""
    runs = np.floor(units * fraction)
    starts, stops = (_first_of_run(run, fraction) for run in (runs, runs + 1))
    return units == starts + _random_below(runs.astype(np.intp), stops - starts, seed)


def as_partition(pairs: Sequence[tuple[Indices, Indices]], n_rows: int) -> Splits:
    """Recognise ordinary k-fold among explicit pairs, so that it too costs one pass over the data."""
    tests = [test for _, test in pairs]
    if (
        len(pairs) < 2
        or not _covers_once(tests, n_rows)
        or not all(_covers_once(pair, n_rows) for pair in pairs)
    ):
        return pairs
    return Partition(np.concatenate([np.sort(test) for test in tests]), np.cumsum([0, *map(len, tests)]))


def _covers_once(parts: Sequence[Indices], n_rows: int) -> bool:
    if sum(map(len, parts)) != n_rows:
        return False
    seen = np.zeros(n_rows, dtype=bool)
    for part in parts:
        seen[part] = True
    return bool(seen.all())


def _first_of_run(runs: np.ndarray, fraction: float) -> Indices:
    guess = np.rint(runs / fraction).astype(np.intp)
    return guess + (np.floor(guess * fraction) < runs)


def _random_below(counters: Indices, limits: Indices | int, seed: int) -> Indices:
    """The SplitMix64 generator, which can jump straight to any place in its sequence."""
    offset = (seed + 1) * 0xD1342543DE82EF95 % 2**64
    state = counters.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(offset)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (state >> np.uint64(33)).astype(np.intp) % limits
