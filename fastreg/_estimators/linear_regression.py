"""Ordinary and weighted least squares, and how far its columns are combinations of each other."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
import pandas as pd

from fastreg._base import Workers, invalid
from fastreg._base.types import ColumnName, Data, RowValues
from fastreg._data.encoder import Encoder
from fastreg._data.encoding.options import Coding, column_names
from fastreg._estimators.incremental import Incremental
from fastreg._estimators.least_squares_fit import fit_least_squares
from fastreg._estimators.parameters import check
from fastreg._estimators.training.training_sets import Request, Training, read_training
from fastreg._inference.inflation import inflation_table
from fastreg._results.records import Fitted
from fastreg._solvers.basis import find_basis
from fastreg._solvers.costs import LEAST_SQUARES
from fastreg._solvers.least_squares import parents_of_aliased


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
        """dict: For each absorbed column, its effects by level: a Series, or a DataFrame by target."""
        (info, fits), tables, start = (self._fitted.info, self._fitted.fits), {}, 0
        for factor in info.encoding.absorbed:
            own = slice(start, start := start + len(factor.levels))
            dtype: Any = object if None in factor.levels else None
            levels = pd.Index(factor.levels, dtype, name=factor.name)
            values = np.transpose([fit.absorbed.effects[own] for fit in fits if fit.absorbed])
            table = pd.DataFrame(values, levels, ["effect"] if info.single_target else info.targets)
            tables[factor.name] = table["effect"] if info.single_target else table
        return tables

    def _request(self, given: dict[str, Any]) -> Request:
        request, clusters = super()._request(given), given.get("clusters")
        absorbed = () if self.absorb is None else tuple(dict.fromkeys(column_names(self.absorb, "absorb")))
        request.fit_intercept |= bool(absorbed)  # which the effects take over
        # Without an intercept there is nothing for a dropped level to be measured against.
        request.coding = Coding(request.fit_intercept, known_pairs_only=True, absorbed=absorbed)
        if isinstance(clusters, str | int) and clusters in absorbed:
            request.clustering, request.given["clusters"] = absorbed.index(clusters), None
        elif isinstance(clusters, list) and [*map(type, clusters)] in ([str], [str, str]):
            raise invalid("clusters", clusters, "one column's name, or a label for each row")
        return request

    def _solve(self, training: Training) -> Fitted:
        return fit_least_squares(training)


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
