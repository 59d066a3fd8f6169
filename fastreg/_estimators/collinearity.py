"""How far each column is a combination of the others."""

import pandas as pd

from fastreg._base import Workers
from fastreg._base.argument_types import Data
from fastreg._data.encoder import Encoder
from fastreg._data.encoding.options import Coding
from fastreg._estimators.parameters import check
from fastreg._estimators.training.training_sets import Request, read_training
from fastreg._inference.inflation import inflation_table
from fastreg._solvers.basis import find_basis
from fastreg._solvers.costs import Workload
from fastreg._solvers.least_squares import parents_of_aliased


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
        basis = find_basis(problem := training.problem(Workload(all_terms=True)), training.positions)
        return inflation_table(training.encoding.blocks, basis, parents_of_aliased(problem, basis))
