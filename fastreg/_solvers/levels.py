"""Least squares on levels alone, and the problem that it leaves for the other terms."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csc_array, csr_array

from fastreg._base import READ_COST, Floats, Workers
from fastreg._data.arguments import Arguments
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.design import Design
from fastreg._data.encoding.terms import Encoding
from fastreg._kernels.accumulator import CONSTANT_SHARE
from fastreg._kernels.blas import matmul
from fastreg._problem.centred import CentredRows
from fastreg._problem.moments import moments_of
from fastreg._problem.within import WithinProblem, WithinRows

_MOSTLY_EXPLAINED = 1e-4  # a column with less of its squares left is swept again, to keep its digits

type Solve = Callable[[Floats, float], Floats]  # a column's sums by level and squares, to its effects


class Levels:
    """The weighted dummies of one label column, and their squares. No level is empty."""

    accuracy = 0.0  # as a share of a column's norm: what `sweep_out` may leave that the levels explain
    _passes = 5.0  # over the dummies, that a column costs

    def __init__(self, matrix: csr_array, squares: Floats, workers: Workers) -> None:
        self.matrix, self.squares, self.workers = matrix, squares, workers

    def sweep_out(self, columns: list[Floats]) -> Floats:
        """Take the levels' effects out of each column, in place. Returns them, levels by columns."""
        return self._for_each(self._sweep_out, columns)

    def explain(self, sparse: csc_array) -> tuple[Any, Floats]:
        """The effects in some sparse columns, levels by columns, and the cross-products that they explain."""
        sides = (self.matrix.T @ sparse).tocsc()
        effects = sides.multiply(1 / self.squares[:, None]).tocsr()
        return effects, (sides.T @ effects).toarray()

    def _for_each[Item](self, task: Callable[[Solve, Item], Floats], items: list[Item]) -> Floats:
        def run_share(share: slice) -> list[Floats]:
            solve = self._solver()
            return [task(solve, item) for item in items[share]]

        cost = len(items) * self.matrix.nnz * READ_COST * self._passes
        return np.concatenate(self.workers.map(run_share, self.workers.split(len(items), cost), cost)).T

    def _sweep_out(self, solve: Solve, column: Floats) -> Floats:
        total, squares = np.zeros(len(self.squares)), _squares(column)
        for _ in range(2):
            effects = solve(self.matrix.T @ column, squares)
            total += effects
            column -= self.matrix @ effects
            if (squares * _MOSTLY_EXPLAINED) <= (squares := _squares(column)):
                break
        return total

    def _solver(self) -> Solve:
        """For one thread."""
        return lambda side, _: side / self.squares


class Within(NamedTuple):
    """A problem without some levels, and the levels' effects in each of its columns."""

    problem: WithinProblem
    in_dense: Floats
    in_sparse: Any  # None if there are no sparse terms
    in_targets: Floats

    def effects_in(self, coefs: Floats) -> Floats:
        """In the combinations of the terms that the columns of `coefs` give."""
        effects = matmul(self.in_dense, coefs[: (n_dense := self.in_dense.shape[1])])
        return effects if self.in_sparse is None else effects + self.in_sparse @ coefs[n_dense:]


def within(
    levels: Levels, dense: Floats, sparse: csc_array | None, targets: Floats, rounding: Floats
) -> Within:
    """From weighted columns, of which the dense ones and the targets are overwritten.

    A term counts as explained if no more is left of it than the norm of its `rounding`.
    """
    n_dense, workers, rounding = dense.shape[1], levels.workers, rounding.copy()
    swept, data = levels.sweep_out([*dense.T, *targets]), _dataset(dense, sparse, targets.T)
    moments, in_sparse = moments_of(data, workers).about_zero(), None
    products, squares = moments.products, moments.squares[: data.design.n_terms]
    rounding += levels.accuracy * np.sqrt(squares)
    least, rows = np.square(rounding), CentredRows(data, moments.origin, workers)
    if sparse is not None:
        in_sparse, explained = levels.explain(sparse)
        least[n_dense:] += CONSTANT_SHARE * squares[n_dense:]
        products[n_dense : len(squares), n_dense:] -= explained
        squares[n_dense:] -= explained.diagonal()
        rows = WithinRows(data, levels.matrix, in_sparse, workers)
    lost = np.flatnonzero(squares <= least)
    squares[lost] = products[lost] = products[:, lost] = dense[:, lost[lost < n_dense]] = 0
    return Within(WithinProblem(moments, rows, rounding), swept[:, :n_dense], in_sparse, swept[:, n_dense:])


def _dataset(dense: Floats, sparse: Any, targets: Floats) -> Dataset:
    return Dataset(design := Design(dense, sparse), Arguments(targets), Encoding(range(design.n_terms)))


def _squares(column: Floats) -> float:
    return float(np.einsum("i,i", column, column))
