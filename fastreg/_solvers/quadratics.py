"""Some columns of a problem, in the form in which the kernel descends on them fastest."""

import numpy as np
lazy from scipy.sparse import csc_array

from fastreg._base import EVERYTHING, Floats, Indices, Selection, as_indices, require_memory
from fastreg._kernels.factor import CholeskyFactor
from fastreg._kernels.products import store_gram_rows
from fastreg._kernels.quadratic import GramQuadratic, Quadratic, ResidualQuadratic
from fastreg._kernels.schur import SchurComplement
from fastreg._kernels.sparse_quadratic import SparseGramQuadratic
from fastreg._problem.centred import CentredDesign
from fastreg._problem.forms import GramProblem, Problem
from fastreg._problem.sparse_gram import SparseGram, SparseGramProblem
from fastreg._solvers import costs
from fastreg._solvers.costs import Method


class Quadratics:
    """Makes the kernel's quadratics for one target, reusing the cross-products of the last working set."""

    def __init__(self, problem: Problem, target: int) -> None:
        self._problem, self._target = problem, target
        self.must_factor = False  # set once iterative descent has proved too slow
        self._held: WorkingSet | None = None
        self._last_hessian: tuple[SparseGram, bool, SchurComplement] | None = None

    def working_set(self, columns: Indices, *, continues: bool) -> Indices:
        """These columns, perhaps with a few more, in the order that reuses most of the last working set."""
        held, self._held = self._held if continues else None, None
        design = self._problem.rows.design
        if columns[-1] >= design.n_dense or not self._factors(design.take(columns)):
            return columns
        self._held = held or WorkingSet(self._problem)
        self._held.hold(columns)
        return self._held.columns

    def on(self, columns: Selection) -> Quadratic:
        problem, target = self._problem, self._target
        if self._held is not None and columns is self._held.columns:
            return self._held.quadratic(target)
        if isinstance(problem, GramProblem) and columns is EVERYTHING:
            return GramQuadratic(problem.products, problem.squares, target)
        selection, columns = columns, as_indices(columns, problem.n_terms)
        squares = problem.squares.take(np.append(columns, problem.n_terms + target), -1)
        correlations = problem.correlations[target].take(columns, -1)
        if isinstance(problem, SparseGramProblem):
            return self._eliminating(problem.gram.take(selection), squares, correlations)
        if isinstance(problem, GramProblem):
            gram = problem.gram_on(columns)
        elif self._factors(design := problem.rows.design.take(columns)):
            gram = design.gram()
        else:
            return self._iterative(design, squares, correlations)
        return GramQuadratic(np.concatenate([gram, correlations[..., None, :]], -2), squares, 0)

    def _eliminating(self, gram: SparseGram, squares: Floats, correlations: Floats) -> Quadratic:
        costs.ran(Method.ELIMINATION)
        if (last := self._last_hessian) is None or last[0] is not gram or last[1] != self.must_factor:
            hessian = SchurComplement(gram, *costs.core_and_runs(gram, self.must_factor))
            last = self._last_hessian = gram, self.must_factor, hessian
        return SparseGramQuadratic(gram, last[2], squares, correlations)

    def _factors(self, design: CentredDesign) -> bool:
        is_wanted = self.must_factor or costs.prefers_factored_descent(design)
        return is_wanted and costs.can_factor(design.n_terms)

    def _iterative(self, design: CentredDesign, squares: Floats, correlations: Floats) -> Quadratic:
        purpose = f"A working set of {design.n_dense:,} dense columns"
        require_memory(8.0 * design.n_rows * design.n_dense, purpose, "Use a larger alpha or fewer columns.")
        means = np.append(np.zeros(design.n_dense), design.sparse_centres)
        statistics = means, self._problem.weight, squares[:-1]
        costs.ran(Method.RESIDUAL_DESCENT)
        sparse = csc_array((design.n_rows, 0)) if design.sparse is None else design.sparse
        target = self._problem.rows.targets(self._target)
        return ResidualQuadratic(design.dense_array(), sparse, statistics, target, design.root_weights)


class WorkingSet:
    """The Gram matrix of some dense columns. Each keeps its slot, so products and the factor are reused."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.columns: Indices = np.empty(0, dtype=np.intp)
        self._products: Floats = np.empty((1, 0))
        self._factor = CholeskyFactor(0)

    def hold(self, wanted: Indices) -> None:
        """New columns take the slots of unwanted columns, which must be zero in the last solution."""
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
        new_rows = self._problem.rows.design.take(in_order).last_gram_rows(len(new))
        store_gram_rows(self._products, slots, new_rows)
        self.columns = in_order[slots.argsort()]

    def quadratic(self, target: int) -> Quadratic:
        problem, size = self._problem, len(self.columns)
        products = self._products[: size + 1, :size]
        products[size] = problem.correlations[target, self.columns]
        squares = problem.squares[np.append(self.columns, problem.n_terms + target)]
        return GramQuadratic(products, squares, 0, self._factor)

    def _are_absent(self, columns: Indices, others: Indices) -> np.ndarray:
        absent = np.ones(self._problem.n_terms, dtype=bool)
        absent[others] = False
        return absent[columns]

    def _reserve(self, size: int) -> None:
        if size > self._products.shape[1]:
            held, capacity = len(self.columns), min(2 * size, size + 1000, self._problem.n_terms)
            # Odd, so that rows spread over the cache sets.
            capacity = (capacity if costs.can_factor(capacity) else size) | 1
            products = np.empty((capacity + 1, capacity))
            products[:held, :held] = self._products[:held, :held]
            self._products, self._factor = products, CholeskyFactor(capacity)
