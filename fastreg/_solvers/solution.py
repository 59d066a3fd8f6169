"""What the solvers are asked for, and what they return."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastreg._base import Floats, Selection, as_indices, union


class Stopping(NamedTuple):
    tol: float  # the largest relative duality gap
    max_iter: int
    polishes: bool = True  # whether to go on to rounding error, as is not worth while in a fold


@dataclass(slots=True)
class Solution:
    """Fits to one target, with a row for each point: each alpha of a path, or each problem of a batch.

    Coefficients outside `columns` are zero throughout.
    """

    alphas: Floats
    columns: Selection
    coefs: Floats  # points by columns
    intercepts: Floats
    gaps: Floats
    residual_squares: Floats
    n_iter: Floats

    @classmethod
    def guess(cls, alphas: Floats, coefs: Floats) -> Solution:
        """Coefficients to start from."""
        columns = np.flatnonzero(coefs)
        return cls(alphas, columns, coefs[columns][None], *np.zeros((4, 1)))

    def full_coefs(self, point: int | slice, n_terms: int) -> Floats:
        coefs = np.zeros((*(own := self.coefs[point]).shape[:-1], n_terms))
        coefs[..., self.columns] = own
        return coefs

    def part(self, points: Selection | list[int]) -> Solution:
        figures = [values[points] for values in self.figures]
        return Solution(self.alphas[points], self.columns, self.coefs[points], *figures)

    @property
    def figures(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.intercepts, self.gaps, self.residual_squares, self.n_iter

    def compact(self) -> Solution:
        """Without the columns that are zero at every alpha."""
        used = self.coefs.any(axis=0)
        return replace(self, columns=as_indices(self.columns, used.size)[used], coefs=self.coefs[:, used])

    def coefs_on(self, columns: Selection) -> Floats:
        """The coefficients laid out on columns that include this solution's."""
        if isinstance(columns, slice):
            assert isinstance(self.columns, slice)
            return self.coefs
        coefs = np.zeros((len(self.alphas), len(columns)))
        own, order = as_indices(self.columns, self.coefs.shape[1]), columns.argsort(kind="stable")
        coefs[:, order[columns.searchsorted(own, sorter=order)]] = self.coefs
        return coefs

    def blend(self, other: Solution, relax: float) -> Solution:
        """Move part of the way to another solution on the same columns. Residual squares go stale."""
        if relax == 0:
            return self
        coefs = (1 - relax) * self.coefs + relax * other.coefs
        intercepts = (1 - relax) * self.intercepts + relax * other.intercepts
        return replace(self, coefs=coefs, intercepts=intercepts, gaps=np.maximum(self.gaps, other.gaps))


def count_of(alphas: int | Floats) -> int:
    """From the alphas, or the length of a grid that is yet to be made."""
    return alphas if isinstance(alphas, int) else len(alphas)


def join(parts: Sequence[Solution]) -> Solution:
    """Consecutive stretches of one path."""
    if len(parts) == 1:
        return parts[0]
    columns = parts[0].columns
    if not all(isinstance(part.columns, slice) for part in parts):
        columns = union(*(as_indices(part.columns, part.coefs.shape[1]) for part in parts))
    by_field = zip(*((part.alphas, *part.figures) for part in parts), strict=True)
    alphas, *figures = map(np.concatenate, by_field)
    return Solution(alphas, columns, np.vstack([part.coefs_on(columns) for part in parts]), *figures)
