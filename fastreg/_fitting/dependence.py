"""Which terms of a Gram matrix are combinations of the others."""

from dataclasses import dataclass

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._fitting.krylov import NormalEquations
from fastreg._fitting.problem import Problem
from fastreg._fitting.working_set import can_factor
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import pivoted_cholesky, pivoted_qr, solve_upper

_LEAST_PIVOT = 1e-9  # rounding can leave nearly this much of the last of a thousand dummies
_EXACT = 1e-14  # the squares of a combination of unit length, where rounding is all that they are
_MOST_PROBES = 10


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
    def of(cls, problem: Problem, columns: Indices) -> "Dependence":
        """The columns must vary."""
        norms = np.sqrt(problem.squares[columns])
        gram = problem.gram_on(columns) / norms / norms[:, None]
        run = problem.workers.run_lapack
        triangle, order = run(lambda: pivoted_cholesky(gram, _LEAST_PIVOT), len(gram) ** 3 / 3)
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


def null_space(problem: Problem, columns: Indices) -> Floats:
    """Orthonormal rows of coefficients, on these columns divided by their norms, that fit nothing at all."""
    if problem.products is None and (probed := _probed_null_space(problem, columns)) is not None:
        return probed
    if not can_factor(len(columns)):
        return np.empty((0, len(columns)))
    dependence = Dependence.of(problem, columns)
    exact = dependence.combinations[dependence.is_exact]
    return pivoted_qr(exact.T)[0].T if len(exact) else exact


def _probed_null_space(problem: Problem, columns: Indices) -> Floats | None:
    """Thousands of dummies are slow to factor, but have few dependences, which random vectors soon find."""
    equations = NormalEquations(problem, columns, np.zeros(len(columns)))
    norms, found = np.sqrt(problem.squares[columns]), np.empty((0, len(columns)))
    for probe in np.random.default_rng(0).normal(size=(_MOST_PROBES, len(columns))):
        new = equations.null_part(probe / norms)[None] * norms
        new -= matmul(matmul(new, found.T), found)
        if (squares := np.square(new).sum()) < _LEAST_PIVOT:
            return found
        if problem.exact_squares(None, columns, new / norms)[0] > _EXACT * squares:
            break
        found = np.vstack([found, new / squares**0.5])
    return None
