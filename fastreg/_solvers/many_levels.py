"""Least squares with the largest label column eliminated, and every term reported as if it had not been.

The levels' coefficients, their errors and the aliased terms all follow from the fit within the levels.
Vectors over the terms have the intercept first, and then the terms in their own order.
"""

from typing import Any, cast

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, Mask, as_indices, require_memory
from fastreg._data.encoding.design import to_stored_order
from fastreg._kernels.blas import matmul
from fastreg._problem.forms import Problem
from fastreg._solvers import costs
from fastreg._solvers.basis import Basis, rounding_norms
from fastreg._solvers.costs import Method
from fastreg._solvers.least_squares import LeastSquares, least_squares
from fastreg._solvers.levels import Levels, within

# Shares of a dependence's largest part. A doubtful part is not reported, but still counts in the arithmetic.
_DOUBTFUL, _NEGLIGIBLE = 1e-8, 1e-14


def eliminating_least_squares(problem: Problem, positions: Indices | None) -> LeastSquares:
    costs.ran(Method.ELIMINATION)
    split = _Split(problem, as_indices(EVERYTHING if positions is None else positions, problem.n_terms) + 1)
    fit = least_squares(split.within.problem, split.others.argsort().argsort())
    basis = cast(Basis, fit.factor)
    coefs = split.lifted(fit.coefs.T)
    coefs[split.levels] += split.within.in_targets
    # The covariance for unit noise is diag(variances) + root @ root.T.
    root = split.lifted(_unscaled(basis, basis.kept, basis.inverse))
    variances = np.zeros(len(coefs))
    variances[split.levels] = 1 / split.level_squares

    aliased, dependences, is_part = _in_term_order(split, basis)
    coefs -= matmul(dependences.T, coefs[aliased])
    root -= matmul(dependences.T, root[aliased])
    is_part[:, 0] = split.has_intercept_part(dependences)
    is_part[np.arange(len(aliased)), aliased] = False
    for vectors in coefs, root, dependences.T:
        vectors[0] -= np.einsum("i,ij->j", split.centres, vectors)
    variances += np.einsum("ij,ij->i", root, root) + np.einsum(
        "k,ki,ki->i", variances[aliased], dependences, dependences
    )
    errors, coefs[aliased] = np.sqrt(variances), 0
    errors[aliased if problem.fit_intercept else np.append(aliased, 0)] = np.nan
    parents = {
        term - 1: (np.flatnonzero(own) - 1).tolist()
        for term, own in zip(aliased.tolist(), is_part, strict=True)
    }
    intercepts = coefs[0] + problem.means[problem.n_terms :]
    stored = to_stored_order(coefs[1:].T, positions)
    return LeastSquares(
        stored, intercepts, fit.residuals, fit.residual_squares, errors, None, dict(sorted(parents.items()))
    )


class _Split:
    """The terms as levels and others. The intercept is one of the others, and dense terms are centred."""

    def __init__(self, problem: Problem, places: Indices) -> None:
        """`places` say where each stored column is in a vector over the terms."""
        design, n_dense = problem.rows.design, problem.rows.design.n_dense
        block: Any = design.sparse
        squares = np.append(problem.term_squares[:n_dense], block.power(2).sum(axis=0))
        run = n_dense + as_indices(problem.rows.data.design.disjoint, block.shape[1])
        levels = run[squares[run] > 0]
        others = np.delete(np.arange(problem.n_terms), levels)
        n_bytes = 8.0 * (len(others) + 1) * 4 * problem.n_terms + 16.0 * problem.n_rows * n_dense
        require_memory(
            n_bytes, f"Least squares on {problem.n_terms:,} terms", "Absorb columns with many labels."
        )
        dense, rounding = design.dense_array(), rounding_norms(problem)[others]
        self.levels, self.others, self.level_squares = places[levels], places[others], squares[levels]
        if problem.fit_intercept:
            dense = np.vstack([design.root_weights, dense.T]).T
            rounding = np.append(1e-12 * problem.weight**0.5, rounding)
            self.others = np.append(0, self.others)
        sparse = block[:, others[n_dense:] - n_dense] if len(others) > n_dense else None
        eliminated = Levels(block[:, levels - n_dense].tocsr(), self.level_squares, problem.workers)
        self.within = within(eliminated, dense, sparse, problem.rows.targets(), rounding)
        self.centres = np.zeros(problem.n_terms + 1)
        self.norms = np.full(problem.n_terms + 1, problem.weight**0.5)
        self.centres[places[:n_dense]] = problem.means[:n_dense]
        self.norms[places] = np.sqrt(np.where(squares > 0, squares, 1))

    def lifted(self, coefs: Floats) -> Floats:
        """Columns of coefficients on the others, with those on the levels that leave only the within part."""
        full = np.zeros((len(self.norms), coefs.shape[1]))
        full[self.others], full[self.levels] = coefs, -self.within.effects_in(coefs)
        return full

    def has_intercept_part(self, dependences: Floats) -> Mask:
        """Once the dense terms are no longer centred."""
        parts = dependences * self.centres
        doubts = _DOUBTFUL * np.abs(dependences * self.norms).max(axis=1) / self.norms[0]
        return np.abs(dependences[:, 0] - parts.sum(axis=1)) > doubts + 1e-13 * np.abs(parts).sum(axis=1)


def _unscaled(basis: Basis, terms: Indices, coefs: Floats) -> Floats:
    """Columns of coefficients on some of a basis's scaled terms, as those on all of its stored ones."""
    stored = np.zeros((len(basis.scaled.norms), coefs.shape[1]))
    stored[basis.scaled.columns[terms]] = coefs / basis.scaled.norms[terms, None]
    return stored


def _in_term_order(split: _Split, basis: Basis) -> tuple[Indices, Floats, Mask]:
    """The terms that are combinations of earlier ones; for each, a row that is 1 there and fits nothing; and
    which parts of those rows are more than rounding.

    The basis put the levels first, so its dependences are reduced again, from the last term backwards.
    """
    varies = basis.scaled.varies[basis.aliased]
    own = basis.alias_coefs(EVERYTHING) * varies
    terms, combinations = np.append(basis.kept, basis.aliased), np.vstack([-own, np.eye(own.shape[1])])
    rows = split.lifted(_unscaled(basis, terms, combinations)).T * split.norms
    largest = np.abs(rows).max(axis=1)
    doubts = _DOUBTFUL * largest + 10 * basis.scaled.rounding_left(basis.aliased, basis.kept, own) * varies
    rows[np.abs(rows) <= _NEGLIGIBLE * largest[:, None]] = 0
    aliased, lasts = np.zeros(len(rows), dtype=np.intp), _last_parts(rows, doubts)
    for _ in range(len(rows)):
        term = lasts.max()
        pivot = np.where(lasts == term, np.abs(rows[:, term]) / doubts, 0).argmax()
        aliased[pivot], lasts[pivot] = term, -1
        others = np.setdiff1d(np.flatnonzero(rows[:, term]), pivot, assume_unique=True)
        shares = rows[others, term] / rows[pivot, term]
        rows[others] -= np.outer(shares, rows[pivot])
        rows[others, term] = 0
        doubts[others] = np.maximum(doubts[others], np.abs(shares) * doubts[pivot])
        lasts[others] = np.where(lasts[others] < 0, -1, _last_parts(rows[others], doubts[others]))
    is_part = np.abs(rows) > doubts[:, None]
    rows /= split.norms
    return aliased, rows / rows[np.arange(len(rows)), aliased, None], is_part


def _last_parts(rows: Floats, doubts: Floats) -> Indices:
    return rows.shape[1] - 1 - (np.abs(rows[:, ::-1]) > doubts[:, None]).argmax(axis=1)
