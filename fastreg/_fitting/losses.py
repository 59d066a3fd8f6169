"""Chooses the form in which the path solver holds the loss on a set of columns."""

import sys

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.memory import require_memory
from fastreg._fitting.centred import CentredDesign, as_indices
from fastreg._fitting.problem import Problem
from fastreg._fitting.sample import Selection
from fastreg._fitting.working_set import WorkingSet, can_factor
from fastreg._kernels.loss import GramLoss, Loss, ResidualLoss, SparseGramLoss

_ALWAYS_FACTORED = 800  # terms
# Factored rounds cost terms ** 2, iterative ones a multiple of the stored entries.
_DENSE_BREAK_EVEN = 3
_SPARSE_BREAK_EVEN = 30
_ROUND_COST = 1000  # of an iterative round for each stored entry, where factoring costs terms ** 3
_FEWEST_ITERATIVE_ROUNDS = 100


def has_sparse_gram(design: CentredDesign) -> bool:
    """Whether there are so many rows, with so few entries, that cross-products are smaller than the data."""
    if design.sparse is None or design.n_rows < 10 * design.n_terms:
        return False
    return design.sparse.nnz <= 20 * design.n_rows and design.n_dense <= design.sparse.shape[1] / 10


class Losses:
    """Makes losses for one problem, reusing the cross-products of the last working set."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.prefers_factoring = False
        self._held: WorkingSet | None = None

    def working_set(self, columns: Indices, *, continues: bool) -> Indices:
        """These columns, perhaps with a few more, in the order that reuses most of the last working set."""
        held, self._held = self._held if continues else None, None
        design = self._problem.design
        if columns[-1] >= design.n_dense or not self._should_factor(design.take(columns)):
            return columns
        self._held = held or WorkingSet(self._problem)
        self._held.hold(columns)
        return self._held.columns

    def on(self, columns: Selection, target: int) -> Loss:
        problem = self._problem
        if problem.products is not None and isinstance(columns, slice):
            return GramLoss(problem.products[None], problem.squares[None], target)
        if self._held is not None and columns is self._held.columns:
            return self._held.loss(target)
        columns = as_indices(columns, problem.n_terms)
        squares = problem.squares[np.append(columns, problem.n_terms + target)]
        correlations = problem.correlations[target, columns]
        if problem.products is not None:
            gram = problem.gram_on(columns)
        elif self._should_factor(design := problem.design.take(columns)):
            gram = design.gram()
        else:
            return self._iterative_loss(design, squares, correlations, target)
        return GramLoss(np.vstack([gram, correlations])[None], squares[None], 0)

    def patience_with(self, loss: Loss) -> int:
        """The rounds at one alpha after which factoring would have been cheaper, where that is possible."""
        if isinstance(loss, GramLoss) or not can_factor(loss.size):
            return sys.maxsize
        design = self._problem.design
        entries = 1 + design.n_entries * loss.size / design.n_terms
        return _FEWEST_ITERATIVE_ROUNDS + int(loss.size**3 / (_ROUND_COST * entries))

    def _should_factor(self, design: CentredDesign) -> bool:
        return can_factor(design.n_terms) and (self.prefers_factoring or _is_worth_factoring(design))

    def _iterative_loss(
        self, design: CentredDesign, squares: Floats, correlations: Floats, target: int
    ) -> Loss:
        from scipy.sparse import csc_array

        require_memory(
            8.0 * design.n_rows * design.n_dense,
            f"A working set of {design.n_dense:,} dense columns",
            "Use a larger alpha or fewer columns.",
        )
        means = np.concatenate([np.zeros(design.n_dense), design.sparse_centres])
        shared = (means, self._problem.weight, squares[:-1])
        if has_sparse_gram(design):
            return SparseGramLoss(design.sparse_gram(), *shared, correlations, squares[-1])
        sparse = csc_array((design.n_rows, 0)) if design.sparse is None else design.sparse
        targets = self._problem.targets
        return ResidualLoss(design.dense_array(), sparse, *shared, targets[target], design.root_weights)


def _is_worth_factoring(design: CentredDesign) -> bool:
    if design.n_terms <= _ALWAYS_FACTORED:
        return True
    if has_sparse_gram(design):
        return False
    sparse_entries = 0 if design.sparse is None else design.sparse.nnz
    break_even = _DENSE_BREAK_EVEN * design.n_rows * design.n_dense + _SPARSE_BREAK_EVEN * sparse_entries
    return design.n_terms**2 <= break_even
