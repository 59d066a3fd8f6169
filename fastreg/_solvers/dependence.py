"""Which terms of a Gram matrix are combinations of the others."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastreg._base import Floats, Indices, union
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import pivoted_cholesky, pivoted_qr, solve_upper
from fastreg._problem.forms import Problem
from fastreg._solvers import costs
from fastreg._solvers.krylov import NormalEquations
from fastreg._solvers.linalg import factor
from fastreg._solvers.solution import Solution

_LEAST_PIVOT = 1e-9  # rounding can leave nearly this much of the last of a thousand dummies
_EXACT = 1e-14  # squares this small, of a combination of unit length, are only rounding error
_MOST_PROBES = 10
_LONGEST_MOVE = 1e4  # along the null space, in squares of the target


@dataclass(slots=True)
class Dependence:
    """Of some terms, each divided by its norm."""

    norms: Floats
    independent: Indices
    triangle: Floats  # the Cholesky factor of the independent terms
    # For each of the other terms, a row of coefficients that leaves next to nothing of it.
    combinations: Floats
    is_exact: np.ndarray  # for each combination, as far as moments can tell

    @classmethod
    def of(cls, problem: Problem, columns: Indices) -> Dependence:
        """The columns must vary."""
        norms = np.sqrt(problem.term_squares[columns])
        gram = problem.gram_on(columns) / norms / norms[:, None]
        triangle, order = factor(problem, pivoted_cholesky, gram, _LEAST_PIVOT)
        independent, others = order[: len(triangle)], order[len(triangle) :]
        combinations = np.zeros((len(others), len(columns)))
        if len(others):
            overlaps = solve_upper(triangle, gram[np.ix_(independent, others)], transpose=True)
            combinations[:, independent] = -solve_upper(triangle, overlaps).T
            combinations[np.arange(len(others)), others] = 1
        squares = np.einsum("ij,ij->i", matmul(combinations, gram), combinations)
        is_exact = squares <= _EXACT * np.square(combinations).sum(axis=1)
        return cls(norms, independent, triangle, combinations, is_exact)

    def coordinates(self, correlations: Floats) -> Floats:
        """From Z.T @ v, as rows: the coordinates of v in an orthonormal basis of the independent terms."""
        return solve_upper(self.triangle, (correlations / self.norms)[:, self.independent].T, transpose=True)


class NullSpace(NamedTuple):
    """The changes to the coefficients of some terms that change no fitted value."""

    columns: Indices
    norms: Floats
    directions: Floats  # orthonormal rows, on the columns divided by their norms

    @classmethod
    def of(cls, problem: Problem, columns: Indices) -> NullSpace | None:
        if len(columns) < 2 or not len(directions := _null_directions(problem, columns)):
            return None
        return cls(columns, np.sqrt(problem.term_squares[columns]), directions)

    def least_norm(self, problem: Problem, target: int, solution: Solution) -> Solution:
        """Of the equally good coefficients, those of least standardised norm.

        Descent would choose by the order of the terms, and so would the prediction for a level that a
        fold lacks. This way, such a level gets about the average effect, as it does in ridge.
        """
        columns, places = solution.columns, self.columns
        if not isinstance(columns, slice):
            columns = union(columns, self.columns)
            places = columns.searchsorted(self.columns)
        coefs = solution.coefs_on(columns)
        moves = matmul(coefs[:, places] * self.norms, self.directions.T)
        # Moments cannot tell a copy from a nearly equal column, but only the latter gets a huge coefficient.
        moves[np.square(moves).sum(axis=1) > _LONGEST_MOVE * problem.target_squares[target]] = 0
        coefs[:, places] -= matmul(moves, self.directions) / self.norms
        intercepts = problem.intercepts(target, columns, coefs)
        return replace(solution, columns=columns, coefs=coefs, intercepts=intercepts)


def _null_directions(problem: Problem, columns: Indices) -> Floats:
    if costs.prefers_products(problem) and (probed := _probed_null_space(problem, columns)) is not None:
        return probed
    if not costs.can_factor(len(columns)):
        return np.empty((0, len(columns)))
    dependence = Dependence.of(problem, columns)
    exact = dependence.combinations[dependence.is_exact]
    return pivoted_qr(exact.T)[0].T if len(exact) else exact


def _probed_null_space(problem: Problem, columns: Indices) -> Floats | None:
    """Thousands of dummies are slow to factor, but have few dependences, which random vectors soon find."""
    equations = NormalEquations(problem, columns, np.zeros(len(columns)))
    norms, found = np.sqrt(problem.term_squares[columns]), np.empty((0, len(columns)))
    for probe in np.random.default_rng(0).normal(size=(_MOST_PROBES, len(columns))):
        new = equations.null_part(probe / norms)[None] * norms
        new -= matmul(matmul(new, found.T), found)
        if (squares := np.square(new).sum()) < _LEAST_PIVOT:
            return found
        if problem.rows.residual_squares(None, columns, new / norms)[0] > _EXACT * squares:
            break
        found = np.vstack([found, new / squares**0.5])
    return None
