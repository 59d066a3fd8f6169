"""Ordinary and weighted least squares, and how far its columns are combinations of each other."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from fastreg._base import Workers, counted, invalid
from fastreg._base.types import ColumnName, Data, RowValues
from fastreg._data.encoder import Encoder
from fastreg._data.encoding.design import to_term_order
from fastreg._data.encoding.options import Coding, column_names
from fastreg._estimators.incremental import Incremental
from fastreg._estimators.parameters import check
from fastreg._estimators.training.training_sets import Batched, InMemory, Request, Training, read_training
from fastreg._inference.clusters import clustered
from fastreg._inference.inflation import inflation_table
from fastreg._inference.significance import infer
from fastreg._problem.forms import Problem
from fastreg._results.records import Absorbed, Fitted, TargetFit
from fastreg._solvers import costs
from fastreg._solvers.absorption import LabelColumn, absorb, rank_of
from fastreg._solvers.basis import find_basis
from fastreg._solvers.costs import LEAST_SQUARES
from fastreg._solvers.least_squares import LeastSquares, least_squares, parents_of_aliased
from fastreg._solvers.many_levels import eliminating_least_squares


class LinearRegression(Incremental):
    """Ordinary or weighted least squares, with standard errors and tests in `summary`.

    Minimises::

        sum(w * r**2)

    where ``r`` are the residuals and ``w`` the weights. The first level of each categorical column is its
    baseline. A term that is a combination of earlier ones is aliased, and gets a coefficient of 0.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> model = fr.LinearRegression().fit(table, "sales")
    >>> model.coefficients.round(2).to_dict()
    {'Intercept': 21.04, 'price': -2.01, 'store[b]': 4.01}
    """

    _: KW_ONLY
    absorb: ColumnName | Sequence[ColumnName] | None = None

    _solves_batches = True

    def fit(
        self, X: Data, y: RowValues = None, sample_weight: RowValues = None, clusters: RowValues = None
    ) -> Self:
        """Fit the model. A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X, y, sample_weight
            As in `Lasso.fit`.
        clusters : array-like or column name, optional
            The standard errors allow for any correlation among the rows of one cluster. A column that is
            named is not a predictor, unless it is absorbed.

        Returns
        -------
        self
        """
        return self._fit(X, self._request({"y": y, "sample_weight": sample_weight, "clusters": clusters}))

    @property
    def effects_(self) -> dict[Any, Any]:
        """dict: For each absorbed column, a Series of effects by level. Several targets make it a DataFrame."""
        info, tables, start = self._fitted.info, {}, 0
        for factor in info.encoding.absorbed:
            own = slice(start, start := start + len(factor.levels))
            values = self._by_target(lambda fit, own=own: fit.absorbed.effects[own]).T.copy()
            levels = pd.Index(factor.levels, object if None in factor.levels else None, name=factor.name)
            is_one = info.single_target
            tables[factor.name] = (
                pd.Series(values, levels, name="effect")
                if is_one
                else pd.DataFrame(values, levels, info.targets)
            )
        return tables

    def _request(self, given: dict[str, Any]) -> Request:
        request, clusters = super()._request(given), given.get("clusters")
        absorbed = () if self.absorb is None else tuple(dict.fromkeys(column_names(self.absorb, "absorb")))
        request.fit_intercept |= bool(absorbed)  # which the effects take over
        # Without an intercept there is nothing for a dropped level to be measured against.
        request.coding = Coding(request.fit_intercept, known_pairs_only=True, absorbed=absorbed)
        if isinstance(clusters, str | int) and clusters in absorbed:
            request.clustering, request.given["clusters"] = absorbed.index(clusters), None
        elif (
            isinstance(clusters, list)
            and len(clusters) <= 2
            and all(isinstance(own, str) for own in clusters)
        ):
            raise invalid("clusters", clusters, "one column's name, or a label for each row")
        return request

    def _solve(self, training: Training) -> Fitted:
        if not isinstance(training, InMemory) or isinstance(training, Batched):
            problem = training.problem(LEAST_SQUARES)
            return _record(training, problem, least_squares(problem, training.positions))
        data, positions = training.data, training.positions
        columns = [
            LabelColumn(codes, len(own.levels))
            for codes, own in zip(data.absorbed, data.encoding.absorbed, strict=True)
        ]
        clusters = _clusters(training, columns)
        if columns:
            return _absorbing(training, columns, clusters)
        if clusters is None and costs.prefers_elimination(data):
            return _record(
                training, problem := training.rows_problem(), eliminating_least_squares(problem, positions)
            )
        fitted = _record(
            training, problem := training.problem(LEAST_SQUARES), fit := least_squares(problem, positions)
        )
        return (
            fitted
            if clusters is None
            else _with_clusters(fitted, problem, fit, clusters, problem.fit_intercept)
        )


def _record(training: Training, problem: Problem, fit: LeastSquares) -> Fitted:
    gaps, n_iter = np.zeros(fit.intercepts.shape), np.ones(fit.intercepts.shape, dtype=int)
    figures = (values.tolist() for values in (fit.intercepts, gaps, fit.residual_squares, n_iter))
    fits = map(TargetFit, to_term_order(fit.coefs, training.positions), *figures, infer(problem, fit))
    return Fitted(training.info(problem), list(fits))


def _absorbing(training: InMemory, columns: list[LabelColumn], clusters: LabelColumn | None) -> Fitted:
    within, fit, effects, rank = absorb(problem := training.rows_problem(), columns, training.positions)
    fitted = _record(training, problem, fit)
    for own, own_effects, squares in zip(fitted.fits, effects, within.target_squares.tolist(), strict=True):
        own.absorbed = Absorbed(own_effects, rank, squares)
    if clusters is None:
        return fitted
    # The count of clusters already allows for the effects that are nested in them.
    crossed = [column for column in columns if not column.is_nested_in(clusters)]
    return _with_clusters(
        fitted, within, fit, clusters, rank if len(crossed) == len(columns) else rank_of(crossed) or 1
    )


def _with_clusters(
    fitted: Fitted, problem: Problem, fit: LeastSquares, clusters: LabelColumn, n_effects: int
) -> Fitted:
    df_resid = problem.n_rows - n_effects - (problem.n_terms - len(fit.aliased))
    for own, errors in zip(fitted.fits, clustered(problem, fit, clusters, df_resid), strict=True):
        own.clustered = errors
    return fitted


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


def vif(X: Data, encoder: Encoder | None = None) -> pd.DataFrame:
    """Variance inflation factors, with a row for each column of X and each interaction.

    Parameters
    ----------
    X : array, sparse matrix, table, chunks or Dask collection
        Every column counts as a predictor, so leave out the target.
    encoder : Encoder, optional
        How a table becomes terms.

    Returns
    -------
    DataFrame
        `vif` is generalised where a column has `df` > 1 terms, as categorical columns and polynomials do.
        `vif_per_df` is its `df`-th root, which is on the usual scale. A column in an exact dependence gets
        `inf`, and `dependent_on` names the others in it.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> fr.vif(table[["price", "store"]])["vif"].round(2).to_dict()
    {'price': 1.09, 'store': 1.09}
    """
    check("encoder", encoder)
    with Workers() as workers:
        training = read_training(X, Request({}, encoder, True, Coding(True, True)), workers)
        basis = find_basis(problem := training.problem(LEAST_SQUARES), training.positions)
        return inflation_table(training.encoding.blocks, basis, parents_of_aliased(problem, basis))
