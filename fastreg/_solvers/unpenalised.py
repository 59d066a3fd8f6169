"""Least squares on a sparse Gram matrix, by the path solver at alpha 0."""

import numpy as np

from fastreg._base import EVERYTHING, Selection
from fastreg._problem.penalty import PenaltySpec
from fastreg._problem.sparse_gram import SparseGramProblem
from fastreg._solvers.lasso import LassoSolver
from fastreg._solvers.solution import Solution, Stopping

_NO_PENALTY = PenaltySpec(l1_ratio=0, standardize=False)


def unpenalised_fit(
    problem: SparseGramProblem, target: int, stopping: Stopping, columns: Selection = EVERYTHING
) -> Solution:
    """One of the equally good fits on some columns."""
    penalty = _NO_PENALTY.freeze(problem.weight, problem.term_squares, problem.target_squares)
    return LassoSolver(problem, penalty, stopping, target).solve_on(columns, np.zeros(1), None)
