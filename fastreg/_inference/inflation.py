"""Variance inflation factors of groups of terms (Fox and Monette, 1992)."""

import numpy as np
import pandas as pd

from fastreg._base import Indices
from fastreg._kernels.lapack import qr_triangle
from fastreg._solvers.basis import Basis
from fastreg._solvers.least_squares import INTERCEPT


def inflation_table(blocks: dict[str, Indices], basis: Basis, aliased: dict[int, list[int]]) -> pd.DataFrame:
    """`blocks` has the terms of each column, and `aliased` the parents of each aliased term."""
    names, partners = list(blocks), _partners(blocks, aliased)
    places = np.full(len(basis.scaled.columns), -1)
    places[basis.kept] = np.arange(len(basis.kept))
    logs, degrees, dependent_on = [], [], []
    for terms, others in zip(blocks.values(), partners, strict=True):
        own = places[terms][places[terms] >= 0]
        # Dependence within a column, as among the terms of an interaction, only costs degrees of freedom.
        is_finite = len(own) > 0 and not others
        logs.append(_log_inflation(basis, own) if is_finite else np.inf)
        degrees.append(len(own if is_finite else terms))
        dependent_on.append(() if is_finite else tuple(names[other] for other in others) or ("Intercept",))
    with np.errstate(over="ignore"):
        columns = {"vif": np.exp(logs), "df": degrees, "vif_per_df": np.exp(np.divide(logs, degrees))}
    return pd.DataFrame(columns | {"dependent_on": dependent_on}, pd.Index(names, name="column"))


def _log_inflation(basis: Basis, own: Indices) -> float:
    """With C the terms' correlations: log det(C[own, own]) + log det(inv(C)[own, own])."""
    if len(own) == 1:
        return max(np.log(basis.inflation[own[0]]), 0)
    pivots = [qr_triangle(factor).diagonal() for factor in (basis.triangle[:, own], basis.inverse[own].T)]
    return max(2 * np.log(np.abs(pivots)).sum(), 0)


def _partners(blocks: dict[str, Indices], aliased: dict[int, list[int]]) -> list[list[int]]:
    """For each block, the others with which it takes part in an exact dependence."""
    owners = [block for block, terms in enumerate(blocks.values()) for _ in terms]
    children: dict[tuple[int, ...], set[int]] = {}
    for term, parents in aliased.items():
        children.setdefault(tuple(parents), set()).add(owners[term])
    partners: list[set[int]] = [set() for _ in blocks]
    for family, later in children.items():
        earlier = {owners[parent] for parent in family if parent != INTERCEPT}
        for block in earlier | later:
            partners[block] |= earlier | later if block in earlier else earlier
    return [sorted(others - {block}) for block, others in enumerate(partners)]
