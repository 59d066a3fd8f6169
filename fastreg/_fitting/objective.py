"""What is minimised, and the solutions that come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastreg._data.design import Floats
from fastreg._fitting.centred import as_indices
from fastreg._fitting.sample import Selection, union


@dataclass(slots=True)
class Objective:
    """Arrays run over the stored columns. A term that is left out has both bounds at zero."""

    l1_ratio: float | None  # None is Ridge, whose alpha is set against the plain sum of squares
    standardize: bool
    factors: Floats | None
    lower: Floats
    upper: Floats
    bounded: bool
    tol: float
    max_iter: int

    @property
    def is_ridge(self) -> bool:
        """Whether the solution is one linear solve."""
        return not self.l1_ratio and not self.bounded

    @property
    def is_unconstrained(self) -> np.ndarray:
        """For each term, whether it has neither a penalty factor above 0 nor a bound."""
        return (self.factors == 0) & (self.lower == -np.inf) & (self.upper == np.inf)

    def l1(self, weight: float | Floats, squares: Floats) -> Floats:
        """Each term's price for abs(coef) at alpha 1, against half the sum of squares."""
        return self._scaled(np.sqrt(self._variances(weight, squares))) * ((self.l1_ratio or 0.0) * weight)

    def ridge_weights(self, weight: float | Floats, squares: Floats) -> Floats:
        """Each term's price for coef ** 2 / 2 is alpha times this, times the ridge scale."""
        return self._scaled(self._variances(weight, squares))

    def ridge_scale(self, weight: float | Floats, target_squares: float | Floats) -> float | Floats:
        if self.l1_ratio is None:
            return 1.0
        # A constant target has no scale, and no use for one.
        variance = target_squares / weight + (target_squares == 0) if self.standardize else 1.0
        return (1 - self.l1_ratio) * weight / variance**0.5

    def prices(self, weight: float | Floats, squares: Floats, target: int) -> tuple[Floats, Floats]:
        """l1 and l2 for a stack of problems, from the squares of [X y] and a column of weights."""
        n_terms = len(self.lower)
        terms = squares[:, :n_terms]
        if self.l1_ratio == 1:
            return self.l1(weight, terms), np.zeros(terms.shape)
        scale = self.ridge_scale(weight, squares[:, n_terms + target, None])
        return self.l1(weight, terms), self.ridge_weights(weight, terms) * scale

    def _variances(self, weight: float | Floats, squares: Floats) -> Floats:
        return squares / weight if self.standardize else squares**0

    def _scaled(self, prices: Floats) -> Floats:
        return prices if self.factors is None else prices * self.factors


@dataclass(slots=True)
class Solution:
    """A path of fits to one target. Coefficients outside `columns` are zero throughout."""

    alphas: Floats
    columns: Selection
    coefs: Floats  # alphas by columns
    intercepts: Floats
    gaps: Floats
    residual_squares: Floats
    rounds: Floats
    # Degrees of freedom can cost more than the path, so they wait until they are asked for.
    degrees_of_freedom: Callable[[], Floats] | None = None

    @classmethod
    def guess(cls, alphas: Floats, coefs: Floats) -> "Solution":
        """Coefficients to start from."""
        columns = np.flatnonzero(coefs)
        return cls(alphas, columns, coefs[columns][None], *np.zeros((4, 1)))

    def figures(self, point: int) -> tuple[float, float, int, float]:
        """The intercept, gap, rounds and residual squares."""
        rounds = int(self.rounds.item(point))
        return self.intercepts.item(point), self.gaps.item(point), rounds, self.residual_squares.item(point)

    def full_coefs(self, point: int, n_terms: int) -> Floats:
        coefs = np.zeros(n_terms)
        coefs[self.columns] = self.coefs[point]
        return coefs

    def part(self, points: slice | np.ndarray) -> "Solution":
        figures = (
            self.intercepts[points],
            self.gaps[points],
            self.residual_squares[points],
            self.rounds[points],
        )
        return Solution(self.alphas[points], self.columns, self.coefs[points], *figures)

    def compact(self) -> "Solution":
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

    def blend(self, other: "Solution", share: float) -> "Solution":
        """Move a share of the way to another solution on the same columns. Residual squares go stale."""
        if share == 0:
            return self
        return replace(
            self,
            coefs=(1 - share) * self.coefs + share * other.coefs,
            intercepts=(1 - share) * self.intercepts + share * other.intercepts,
            gaps=np.maximum(self.gaps, other.gaps),
        )


def join(parts: Sequence[Solution]) -> Solution:
    """Consecutive stretches of one path."""
    if len(parts) == 1:
        return parts[0]
    columns = parts[0].columns
    if not all(isinstance(part.columns, slice) for part in parts):
        columns = union(*(as_indices(part.columns, part.coefs.shape[1]) for part in parts))
    return Solution(
        np.concatenate([part.alphas for part in parts]),
        columns,
        np.vstack([part.coefs_on(columns) for part in parts]),
        np.concatenate([part.intercepts for part in parts]),
        np.concatenate([part.gaps for part in parts]),
        np.concatenate([part.residual_squares for part in parts]),
        np.concatenate([part.rounds for part in parts]),
    )
