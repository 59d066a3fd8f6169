"""How far each column is a combination of the others."""

from typing import Any

import pandas as pd

from fastreg._data.arguments import NO_TARGET
from fastreg._data.encoder import Encoder
from fastreg._fitting.least_squares import find_basis, parents_of_aliased
from fastreg._fitting.workers import Workers
from fastreg._models.parameters import check
from fastreg._models.training.reading import read_training
from fastreg._models.training.request import Request
from fastreg._reports.inflation import inflation_table


def vif(X: Any, encoder: Encoder | None = None) -> pd.DataFrame:
    """Variance inflation factors, with a row for each column of X and each interaction.

    `vif` is generalised where a column has `df` > 1 terms, as labels and polynomials do; `vif_per_df` is its
    `df`-th root, which is on the usual scale. A column in an exact dependence gets `inf`, and `dependent_on`
    names the others in it. Every column of X counts as a predictor, so leave out the target.
    """
    check("encoder", encoder)
    request = Request(NO_TARGET, sample_weight=None, encoder=encoder, drop_first=True, fit_intercept=True)
    with Workers() as workers:
        training = read_training(X, request, workers)
        problem = training.problem(whole_gram=True)
        basis = find_basis(problem, training.positions)
        return inflation_table(training.encoding.blocks, basis, parents_of_aliased(problem, basis))
