"""Lasso and elastic-net paths: the path solver on all the moments, or on working sets of the data."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._fitting.centred import as_indices
from fastreg._fitting.dependence import null_space
from fastreg._fitting.losses import Losses, has_sparse_gram
from fastreg._fitting.objective import Objective, Solution
from fastreg._fitting.problem import Problem
from fastreg._fitting.refinement import refine
from fastreg._fitting.sample import EVERYTHING, Selection, union
from fastreg._fitting.screening import ScreenedPath
from fastreg._kernels.blas import matmul
from fastreg._kernels.loss import Loss
from fastreg._kernels.path import PathSolver
from fastreg._kernels.screening import to_entry_alphas

_NO_SLOPE = 1e-13  # a correlation this small is what rounding leaves of one that is zero
_LONGEST_MOVE = 1e4  # in squares of the target

_Task = Callable[[PathSolver], tuple[Floats, ...]]


class LassoSolver:
    """For one target of one problem."""

    def __init__(self, problem: Problem, objective: Objective, target: int) -> None:
        self.problem, self.objective, self.target = problem, objective, target
        self.l1, self.l2 = objective.prices(problem.weight, problem.squares[None], target)
        self.losses = Losses(problem)

    def largest_alpha(self) -> float:
        """The smallest alpha at which every penalised term is zero."""
        squares, levels = self.problem.squares, self.first_levels
        greatest_slopes = np.sqrt(squares[: len(levels)]) * np.sqrt(squares[len(levels) + self.target])
        largest = float(levels.max(where=levels * self.l1[0] > _NO_SLOPE * greatest_slopes, initial=0))
        # Levels that rest on a solve are inexact, and must not let a speck of a coefficient in.
        return largest * (1 + 1e-9) if len(self.unpenalised) else largest

    def path(self, alphas: Floats, known: Solution | None = None) -> Solution:
        """Solve at falling alphas, continuing from any known solutions."""
        if self.problem.products is not None or has_sparse_gram(self.problem.design):
            solution = self.solve_on(EVERYTHING, alphas, known)
        else:
            solution = ScreenedPath(self, known).solve(alphas)
        if max(solution.gaps.tolist()) > self.objective.tol:
            refine(self.problem, self.objective, self.target, solution, self.l1[0], self.l2[0])
        return self._least_norm(solution)

    def refit(self, solution: Solution) -> Solution:
        """At each alpha, least squares on the selected terms."""
        selected = np.ascontiguousarray(solution.coefs)[None]
        if not selected.any():
            return solution
        return self._least_norm(
            self._run(solution.columns, solution.alphas, lambda solver: solver.refit(selected))
        )

    @property
    def nullity(self) -> int:
        """How many of the unpenalised terms depend on the others."""
        return 0 if self.objective.factors is None or self._null_space is None else len(self._null_space[2])

    def _least_norm(self, solution: Solution) -> Solution:
        """Of equally good coefficients on dependent unpenalised terms, those of least standardised norm.

        Descent would choose by the order of the terms, and so would the prediction for a level that a
        fold lacks. This way, such a level gets about the average effect, as it does in ridge.
        """
        if self.objective.factors is None or self._null_space is None:
            return solution
        own, norms, directions = self._null_space
        columns, places = solution.columns, own
        if not isinstance(columns, slice):
            columns = union(columns, own)
            places = columns.searchsorted(own)
        coefs = solution.coefs_on(columns)
        moves = matmul(coefs[:, places] * norms, directions.T)
        # Moments cannot tell a copy from a nearly equal column, but only the latter earns a huge coefficient.
        total = self.problem.squares[self.problem.n_terms + self.target]
        moves[np.square(moves).sum(axis=1) > _LONGEST_MOVE * total] = 0
        coefs[:, places] -= matmul(moves, directions) / norms
        intercepts = self.problem.intercepts(self.target, columns, coefs)
        return replace(solution, columns=columns, coefs=coefs, intercepts=intercepts)

    @cached_property
    def _null_space(self) -> tuple[Indices, Floats, Floats] | None:
        """The unconstrained terms, their norms, and orthonormal rows of moves that change no fit."""
        own = np.flatnonzero(self._movable & self.objective.is_unconstrained)
        if len(own) < 2 or not len(directions := null_space(self.problem, own)):
            return None
        return own, np.sqrt(self.problem.squares[own]), directions

    def solve_on(self, columns: Selection, alphas: Floats, known: Solution | None) -> Solution:
        if known is None:
            return self._run(columns, alphas, lambda solver: solver.solve(alphas))
        start = np.ascontiguousarray(known.coefs_on(as_indices(columns, self.problem.n_terms)))
        return self._run(columns, alphas, lambda solver: solver.solve(alphas, known.alphas, start))

    def _run(self, columns: Selection, alphas: Floats, task: _Task) -> Solution:
        """Iterative descent can crawl on nearly dependent terms. Then it gives way to factoring."""
        loss, most_rounds = self.losses.on(columns, self.target), self.objective.max_iter
        rounds = min(self.losses.patience_with(loss), most_rounds)
        solution = self._run_on(loss, rounds, columns, alphas, task)
        if rounds == most_rounds or solution.gaps.max() <= self.objective.tol:
            return solution
        self.losses.prefers_factoring = True
        self.problem.workers.advance(-len(alphas))
        return self._run(columns, alphas, task)

    def _run_on(
        self, loss: Loss, most_rounds: int, columns: Selection, alphas: Floats, task: _Task
    ) -> Solution:
        problem, objective, workers = self.problem, self.objective, self.problem.workers
        prices = (self.l1[0, columns][None], self.l2[0, columns][None])
        bounds = (objective.lower[columns], objective.upper[columns])
        solver = PathSolver(loss, *prices, *bounds, objective.tol, most_rounds, workers.control)
        coefs, gaps, squares, rounds = workers.run(lambda: task(solver), path_cost(loss.size, len(alphas)))
        intercepts = problem.intercepts(self.target, columns, coefs[0])
        return Solution(alphas, columns, coefs[0], intercepts, gaps[0], squares[0], rounds[0])

    @cached_property
    def _movable(self) -> np.ndarray:
        varies = self.problem.squares[: self.problem.n_terms] > 0
        return varies & (self.objective.lower < self.objective.upper)

    @cached_property
    def unpenalised(self) -> Indices:
        return np.flatnonzero(self._movable & (self.l1[0] == 0))

    @cached_property
    def _reciprocal_prices(self) -> tuple[Floats, Floats]:
        """Of rising and of falling. 0 for a term that a bound blocks, or that has no l1 price to overcome."""
        l1 = self.l1[0]
        reciprocals = np.divide(1.0, l1, out=np.zeros(len(l1)), where=self._movable & (l1 > 0))
        return reciprocals * (self.objective.upper > 0), -reciprocals * (self.objective.lower < 0)

    @cached_property
    def first_levels(self) -> Floats:
        """The alpha at which each term would enter the model of the unpenalised terms."""
        if len(self.unpenalised) == 0:
            return self._levels(self.problem.correlations[self.target, None].copy())[0]
        return self.levels_at(self.solve_on(self.unpenalised, np.zeros(1), None))[0]

    def _levels(self, slopes: Floats) -> Floats:
        """Turn slopes, in place, into the alphas below which terms now at zero would move."""
        to_entry_alphas(slopes, *self._reciprocal_prices)
        return slopes

    def levels_at(self, solution: Solution) -> Floats:
        return self._levels(self.problem.slopes(self.target, solution.columns, solution.coefs)[0])


def path_cost(n_terms: int, n_alphas: int) -> float:
    return (n_alphas + 10.0) * n_terms * (20 * n_terms + 1000)
