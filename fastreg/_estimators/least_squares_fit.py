"""From training data to a least-squares record: plain, with absorbed effects, or with clustered errors."""

import numpy as np
import pandas as pd

from fastreg._base import counted
from fastreg._data.encoding.design import to_term_order
from fastreg._estimators.training.training_sets import Batched, InMemory, Training
from fastreg._inference.clusters import Clustered, clustered
from fastreg._inference.significance import infer
from fastreg._problem.forms import Problem
from fastreg._results.records import Absorbed, Fitted, TargetFit
from fastreg._solvers import costs
from fastreg._solvers.absorption import LabelColumn, absorb, rank_of
from fastreg._solvers.costs import LEAST_SQUARES
from fastreg._solvers.least_squares import LeastSquares, least_squares
from fastreg._solvers.many_levels import eliminating_least_squares


def fit_least_squares(training: Training) -> Fitted:
    clusters, positions = None, training.positions
    if isinstance(training, InMemory) and not isinstance(training, Batched):
        by_column = zip(training.data.absorbed, training.encoding.absorbed, strict=True)
        absorbed = [LabelColumn(codes, len(factor.levels)) for codes, factor in by_column]
        clusters = _clusters(training, absorbed)
        if absorbed:
            return _absorbing(training, absorbed, clusters)
        if clusters is None and costs.prefers_elimination(training.data):
            problem = training.rows_problem()
            return _record(training, problem, eliminating_least_squares(problem, positions))
    fit = least_squares(problem := training.problem(LEAST_SQUARES), positions)
    errors = None if clusters is None else clustered(problem, fit, clusters, problem.fit_intercept)
    return _record(training, problem, fit, errors)


def _absorbing(training: InMemory, columns: list[LabelColumn], clusters: LabelColumn | None) -> Fitted:
    within, fit, effects, rank = absorb(problem := training.rows_problem(), columns, training.positions)
    errors = None
    if clusters is not None:
        # The count of clusters already allows for the effects that are nested in them.
        crossed = [column for column in columns if not column.is_nested_in(clusters)]
        n_effects = rank if len(crossed) == len(columns) else max(rank_of(crossed), 1)
        errors = clustered(within, fit, clusters, n_effects)
    fitted = _record(training, problem, fit, errors)
    for own, own_effects, squares in zip(fitted.fits, effects, within.target_squares.tolist(), strict=True):
        own.absorbed = Absorbed(own_effects, rank, squares)
    return fitted


def _record(
    training: Training, problem: Problem, fit: LeastSquares, errors: list[Clustered] | None = None
) -> Fitted:
    """It reorders the fit's residuals, so any clustered `errors` come first."""
    gaps, n_iter = np.zeros(fit.intercepts.shape), np.ones(fit.intercepts.shape, dtype=int)
    figures = (values.tolist() for values in (fit.intercepts, gaps, fit.residual_squares, n_iter))
    coefs = to_term_order(fit.coefs, training.positions)
    fits = list(map(TargetFit, coefs, *figures, infer(problem, fit), strict=True))
    for own, own_errors in zip(fits, errors or (), strict=False):
        own.clustered = own_errors
    return Fitted(training.info(problem), fits)


def _clusters(training: InMemory, absorbed: list[LabelColumn]) -> LabelColumn | None:
    if (place := training.request.clustering) is not None:
        clusters, levels = absorbed[place], training.encoding.absorbed[place].levels
        if levels[-1] is None:
            n_missing = np.count_nonzero(clusters.codes == len(levels) - 1)
            raise ValueError(f"clusters is missing in {counted(int(n_missing), 'row')}. Fill or drop them.")
    elif "clusters" in training.arguments.values:
        codes, labels = pd.factorize(training.data.values("clusters"))
        clusters = LabelColumn(codes, len(labels))
    else:
        return None
    if clusters.n_levels < 2:
        raise ValueError("clusters puts every row in one cluster, and standard errors need at least two.")
    return clusters
