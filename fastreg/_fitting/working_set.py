"""The cross-products of a changing set of dense columns."""

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.memory import fits_in_memory
from fastreg._fitting.problem import Problem
from fastreg._kernels.factor import Factor
from fastreg._kernels.loss import GramLoss
from fastreg._kernels.products import store_gram_rows


def can_factor(n_terms: int) -> bool:
    return fits_in_memory(40.0 * n_terms**2)


class WorkingSet:
    """A column keeps its slot while it stays, so its cross-products and the Cholesky factor are reused."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.columns: Indices = np.empty(0, dtype=np.intp)
        self._products: Floats = np.empty((1, 0))
        self._factor = Factor(0)

    def hold(self, wanted: Indices) -> None:
        """Newcomers take the slots of unwanted columns, which must be zero in the last solution."""
        new = wanted[self._are_absent(wanted, self.columns)]
        if len(new) == 0:
            return
        is_vacated = self._are_absent(self.columns, wanted)
        is_vacated &= is_vacated.cumsum() <= len(new)
        size = max(len(self.columns), len(wanted))
        self._reserve(size)
        slots = np.concatenate([np.flatnonzero(~is_vacated), np.flatnonzero(is_vacated)])
        slots = np.concatenate([slots, np.arange(len(slots), size)])
        in_order = np.concatenate([self.columns[~is_vacated], new])
        store_gram_rows(self._products, slots, self._problem.design.take(in_order).last_gram_rows(len(new)))
        self.columns = in_order[slots.argsort()]

    def loss(self, target: int) -> GramLoss:
        problem, size = self._problem, len(self.columns)
        products = self._products[: size + 1, :size]
        products[size] = problem.correlations[target, self.columns]
        squares = problem.squares[np.append(self.columns, problem.n_terms + target)]
        return GramLoss(products[None], squares[None], 0, self._factor)

    def _are_absent(self, columns: Indices, others: Indices) -> np.ndarray:
        absent = np.ones(self._problem.n_terms, dtype=bool)
        absent[others] = False
        return absent[columns]

    def _reserve(self, size: int) -> None:
        if size > self._products.shape[1]:
            held, capacity = len(self.columns), min(2 * size, size + 1000, self._problem.n_terms)
            # Odd, so that rows spread over the cache sets.
            capacity = (capacity if can_factor(capacity) else size) | 1
            products = np.empty((capacity + 1, capacity))
            products[:held, :held] = self._products[:held, :held]
            self._products, self._factor = products, Factor(capacity)
