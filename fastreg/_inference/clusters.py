"""Standard errors that allow the errors of a cluster's rows to be correlated (Liang and Zeger, 1986)."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csc_array

from fastreg._base import READ_COST, Floats, row_blocks
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import solve_definite
from fastreg._problem.centred import CentredDesign
from fastreg._problem.forms import Problem
from fastreg._solvers.absorption import LabelColumn
from fastreg._solvers.basis import Basis
from fastreg._solvers.least_squares import LeastSquares

_COLUMNS_AT_ONCE = 8
_LEAST_CONDITIONING = 1e-12


class Clustered(NamedTuple):
    n_clusters: int
    errors: Floats  # Intercept first. NaN for an aliased term or an absent intercept
    f: float  # Wald's statistic for all the terms, over their number. NaN if the clusters cannot tell


def clustered(problem: Problem, fit: LeastSquares, clusters: LabelColumn, n_effects: int) -> list[Clustered]:
    """For each target, with the small-sample factor of Stata, fixest and sandwich's HC1.

    `n_effects` are the degrees of freedom of the intercept, or of the absorbed levels.
    """
    basis = fit.factor
    assert isinstance(basis, Basis)
    assert fit.residuals is not None
    count, rank = clusters.n_levels, len(basis.kept)
    df_resid = problem.n_rows - n_effects - rank
    factor = count / (count - 1) * (problem.n_rows - 1) / df_resid if df_resid > 0 else np.nan
    columns, slopes = basis.scaled.columns[basis.kept], basis.inverse / basis.scaled.norms[basis.kept, None]
    # From a cluster's sum of residuals and its orthonormal scores, to its influence on the coefficients.
    bread = np.zeros((problem.n_terms + 1, rank + 1))
    bread[0], bread[basis.kept + 1, 1:] = np.append(1 / problem.weight, -basis.intercept_row()), slopes
    results = []
    for residuals, coordinates in zip(fit.residuals, basis.target_coordinates.T, strict=True):
        meat = np.zeros((rank + 1, rank + 1))
        for sums, scores in _scores(problem.rows.design, residuals, clusters):
            own = np.column_stack([sums, matmul(scores[:, columns], slopes)])
            meat += factor * problem.workers.run(partial(matmul, own.T, own), own.size * rank)
        errors = np.sqrt(np.maximum(np.einsum("ij,ij->i", matmul(bread, meat), bread), 0))
        errors[np.isnan(fit.unit_errors)] = np.nan
        f = _wald(meat[1:, 1:], coordinates) / rank if 0 < rank < count and df_resid > 0 else np.nan
        results.append(Clustered(count, errors, f))
    return results


def _scores(
    design: CentredDesign, residuals: Floats, clusters: LabelColumn
) -> Iterator[tuple[Floats, Floats]]:
    """For some clusters at a time: the weighted sums of their residuals, alone and times each term."""
    arrays = residuals, clusters.codes, np.arange(design.n_rows + 1)
    by_cluster: Any = csc_array(arrays, shape=(clusters.n_levels, design.n_rows))
    sums, dense = by_cluster @ design.root_weights, np.empty((clusters.n_levels, design.n_dense))

    def sum_share(share: slice) -> None:
        for start in range(share.start, share.stop, _COLUMNS_AT_ONCE):
            own = np.arange(start, min(start + _COLUMNS_AT_ONCE, share.stop))
            for column, values in zip(own, design.take(own).dense_array().T, strict=True):
                dense[:, column] = by_cluster @ values

    cost = 4.0 * READ_COST * design.n_rows * design.n_dense
    design.workers.map(sum_share, design.workers.split(design.n_dense, cost), cost)
    if design.sparse is None:
        yield sums, dense
        return
    by_row = by_cluster.tocsr()
    for block in row_blocks(clusters.n_levels, design.n_terms // 32):
        yield sums[block], np.hstack([dense[block], design.correlate_sparse(by_row[block])])


def _wald(covariance: Floats, estimates: Floats) -> float:
    solved = estimates[None, None].copy()
    is_sound = solve_definite(covariance[None].copy(), solved)[0] > _LEAST_CONDITIONING
    return float((solved * estimates).sum()) if is_sound else np.nan
