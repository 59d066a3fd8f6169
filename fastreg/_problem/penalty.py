"""The penalty: as the user specifies it, and frozen into numbers for one training set."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import Floats, Indices, Mask
from fastreg._base.types import Standardize

_UNBOUNDED = np.array([[-np.inf], [np.inf]])
# That of a balanced dummy. Scaled by its own variance, a rare level could nearly memorise its rows.
_DUMMY_VARIANCE = 0.25


class PenaltySpec(NamedTuple):
    """Everything about a penalty but alpha and the data. Arrays run over the terms."""

    l1_ratio: float
    standardize: Standardize
    # Whether alpha is set against the residual sum of squares, as in `Ridge`, and not half their mean.
    against_rss: bool = False
    factors: Floats | None = None
    limits: Floats | None = None  # a row of lower and one of upper bounds. Both are 0 for a term left out
    is_bounded: bool = False  # whether there are limits beyond those of the terms that are left out
    is_dummy: Mask | None = None  # None if no term is

    @property
    def is_ridge(self) -> bool:
        """Whether the solution is one linear solve at every alpha."""
        return self.l1_ratio == 0 and not self.is_bounded

    def reordered(self, reorder: Callable[[Any, Any], Any], positions: Indices | None) -> PenaltySpec:
        """By `to_stored_order` or `to_term_order`."""
        if positions is None:
            return self
        arrays = self.factors, self.limits, self.is_dummy
        factors, limits, is_dummy = (None if own is None else reorder(own, positions) for own in arrays)
        return self._replace(factors=factors, limits=limits, is_dummy=is_dummy)

    def freeze(self, weight: Any, term_squares: Floats, target_squares: Floats) -> Penalty:
        """Fix the scales from a training set's total weight and sums of squares, as a `Problem` has them."""
        per_row = weight if term_squares.ndim == 1 else weight[:, None]
        ridge_weights = term_squares / per_row if self.standardize else term_squares**0
        if self.standardize is True and self.is_dummy is not None:
            ridge_weights[..., self.is_dummy] = _DUMMY_VARIANCE
        l1 = np.sqrt(ridge_weights) * (self.l1_ratio * per_row)
        if self.factors is not None:
            l1, ridge_weights = l1 * self.factors, ridge_weights * self.factors
        if self.against_rss or self.l1_ratio == 1:
            scales = (np.ones if self.against_rss else np.zeros)(target_squares.shape)
        else:
            # As in glmnet, the target is standardised too. A constant one has no scale, and needs none.
            spreads = np.sqrt(target_squares / weight + (target_squares == 0)) ** bool(self.standardize)
            scales = (1 - self.l1_ratio) * weight / spreads
        limits = _UNBOUNDED.repeat(term_squares.shape[-1], 1) if self.limits is None else self.limits
        return Penalty(self, l1, ridge_weights, scales, limits[0], limits[1])


class Penalty(NamedTuple):
    """alpha * sum(l1 * |b| + l2 * b^2 / 2) for lower <= b <= upper, added to half the residual squares.

    The solvers take it as given, and never scale it by the problem that they are solving. So a problem
    can be reweighted, as a Newton step does, without changing the objective.
    """

    spec: PenaltySpec
    l1: Floats
    ridge_weights: Floats  # l2, apart from a factor for each target, so that targets can share a spectrum
    ridge_scales: Floats
    lower: Floats
    upper: Floats

    def l2(self, target: int) -> Floats:
        return (self.ridge_weights.T * self.ridge_scales[target]).T

    def movable(self, term_squares: Floats) -> Mask:
        """The terms that vary, and are not left out."""
        return (term_squares > 0) & (self.lower < self.upper)

    @property
    def is_unconstrained(self) -> Mask:
        """The terms that have neither a penalty factor above 0 nor a bound."""
        return (self.spec.factors == 0) & (self.lower == -np.inf) & (self.upper == np.inf)

    def value(self, target: int, coefs: Floats) -> float:
        """At alpha 1."""
        return float((self.l1 * np.abs(coefs) + self.l2(target) * coefs**2 / 2).sum())


def is_active(coefs: Floats, lower: Floats, upper: Floats) -> Mask:
    """Whether each coefficient is neither zero nor at a bound."""
    return (coefs != 0) & (lower < coefs) & (coefs < upper)
