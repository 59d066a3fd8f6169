"""Ordinary and weighted least squares, and how far its columns are combinations of each other."""

from typing import Any

import numpy as np
import pandas as pd

from fastreg._base import Workers
from fastreg._base.types import Data
from fastreg._data.encoder import Encoder
from fastreg._data.encoding.design import to_term_order
from fastreg._data.encoding.options import Coding
from fastreg._estimators.incremental import Incremental
from fastreg._estimators.parameters import check
from fastreg._estimators.training.training_sets import Request, Training, read_training
from fastreg._inference.inflation import inflation_table
from fastreg._inference.significance import infer
from fastreg._results.records import Fitted, TargetFit
from fastreg._solvers.basis import find_basis
from fastreg._solvers.costs import LEAST_SQUARES
from fastreg._solvers.least_squares import least_squares, parents_of_aliased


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

    _solves_batches = True

    def _request(self, given: dict[str, Any]) -> Request:
        request = super()._request(given)
        # Without an intercept there is nothing for a dropped level to be measured against.
        request.coding = Coding(drop_first=request.fit_intercept, known_pairs_only=True)
        return request

    def _solve(self, training: Training) -> Fitted:
        problem = training.problem(LEAST_SQUARES)
        fit = least_squares(problem, training.positions)
        gaps, n_iter = np.zeros(fit.intercepts.shape), np.ones(fit.intercepts.shape, dtype=int)
        figures = (values.tolist() for values in (fit.intercepts, gaps, fit.residual_squares, n_iter))
        fits = map(TargetFit, to_term_order(fit.coefs, training.positions), *figures, infer(problem, fit))
        return Fitted(training.info(problem), list(fits))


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
