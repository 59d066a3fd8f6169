"""The QR factor of a chunk's rows, and whether a stream is going to need one."""

import numpy as np

from fastreg._base import Floats, Indices
from fastreg._kernels.lapack import pivoted_cholesky, solve_upper
from fastreg._problem.centred import CentredRows, joint_triangle
from fastreg._problem.forms import GramProblem
from fastreg._solvers import costs
from fastreg._solvers.dependence import Dependence
from fastreg._solvers.linalg import factor

_CLEAR = 1e-3  # a column is clear of some others if they leave this share of its squares unexplained
# Residual squares as a share of the sums that they are a difference of. Later rows may lower it a great deal.
_CLOSE_FIT = 1e-5


def may_lose_digits(problem: GramProblem) -> bool:
    """Whether a stream's first rows are fitted so closely that its errors will need a QR factor."""
    varying, totals = np.flatnonzero(problem.term_squares), problem.target_squares
    if problem.n_rows <= 2 * len(varying) or len(varying) == 0:  # too few to tell
        return problem.n_terms <= costs.MOST_TERMS_FACTORED_IN_CASE
    dependence = Dependence.of(problem, varying)
    coordinates = dependence.coordinates(problem.correlations[:, varying])
    sums = totals + np.square(solve_upper(dependence.triangle, coordinates)).sum(axis=0)
    is_close = totals - np.square(coordinates).sum(axis=0) < _CLOSE_FIT * sums
    return bool(is_close.any() or not dependence.is_exact.all())


def root_of(problem: GramProblem) -> Floats:
    """Cholesky serves for the terms that are clear of each other, so that only the rest need a QR."""
    varying, width = np.flatnonzero(problem.term_squares), len(problem.squares)
    if not costs.may_prefer_partial_qr(len(varying)):
        return problem.rows.triangle
    norms = np.sqrt(problem.squares[varying])
    gram = problem.gram_on(varying) / norms / norms[:, None]
    scaled, order = factor(problem, pivoted_cholesky, gram, _CLEAR)
    clear, doubtful = np.split(varying[order], [rank := len(scaled)])
    rest = np.append(doubtful, np.arange(problem.n_terms, width))
    if not costs.prefers_partial_qr(rank, len(rest), problem.n_rows):
        return problem.rows.triangle
    corner = scaled * np.sqrt(problem.squares[clear])
    overlap, leftovers = _project_out(problem.rows, clear, corner, doubtful)
    remainder = joint_triangle(problem.workers, leftovers.T)
    root = np.zeros((rank + len(remainder), width))
    root[:rank, clear], root[:rank, rest], root[rank:, rest] = corner, overlap, remainder
    return root


def _project_out(rows: CentredRows, clear: Indices, corner: Floats, others: Indices) -> tuple[Floats, Floats]:
    """For the other terms and the targets: coordinates in Z[:, clear] @ inv(corner), and what is left."""
    coefs = np.zeros((len(others) + rows.data.n_targets, rows.n_terms))
    coefs[np.arange(len(others)), others] = 1
    leftovers = rows.design.combine(coefs)
    leftovers[len(others) :] = rows.targets()
    coefs[:, others] = 0
    overlap = np.zeros((len(clear), len(coefs)))
    # Orthogonalising twice is enough (Kahan).
    for _ in range(2):
        step = solve_upper(corner, rows.design.correlate(leftovers)[:, clear].T, transpose=True)
        coefs[:, clear] = solve_upper(corner, step).T
        leftovers -= rows.design.combine(coefs)
        overlap += step
    return overlap, leftovers
