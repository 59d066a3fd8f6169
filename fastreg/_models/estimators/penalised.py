"""What the six penalised estimators share: the objective, and the promise about its gap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.errors import ConvergenceWarning, warn
from fastreg._fitting.objective import Objective
from fastreg._models.estimators.base import Estimator
from fastreg._models.estimators.term_settings import term_bounds, term_factors
from fastreg._models.fitted import Penalty
from fastreg._models.parameters import is_integer
from fastreg._models.training.base import Training
from fastreg._models.training.request import PenaltyPlan

_MOST_ITERATIONS = 2**31 - 1  # the kernels count them in a C int


class Penalised(Estimator):
    standardize: bool
    penalty_factor: Any
    tol: float
    max_iter: int

    def _plan(self, alphas: Any, mixes: Sequence[float | None]) -> PenaltyPlan:
        return PenaltyPlan(alphas, mixes, self.standardize and self.penalty_factor is None)

    def _objective(self, training: Training, l1_ratio: float | None) -> Objective:
        encoding, bounds = training.encoding, getattr(self, "bounds", None)
        if bounds is None:
            lower, upper = _unbounded(encoding.n_terms)
        else:
            lower, upper = map(training.to_stored_order, term_bounds(bounds, encoding))
        bounded = bounds is not None and bool(np.isfinite([lower, upper]).any())
        factors = None
        if self.penalty_factor is not None:
            factors = training.to_stored_order(term_factors(self.penalty_factor, encoding))
            left_out = factors == np.inf
            factors[left_out] = lower[left_out] = upper[left_out] = 0
        tol, max_iter = float(self.tol), min(int(self.max_iter), _MOST_ITERATIONS)
        return Objective(l1_ratio, bool(self.standardize), factors, lower, upper, bounded, tol, max_iter)

    def _check_gap(self, gap: float) -> None:
        if not gap <= self.tol:
            warn(
                f"{type(self).__name__} reached a relative duality gap of {gap:.2g}, above tol={self.tol:g}. "
                "If two columns are nearly equal, replace one by their difference: rounding, not max_iter, "
                "is then the limit. Otherwise raise max_iter or tol.",
                ConvergenceWarning,
            )


def penalty_of(training: Training, objective: Objective, alpha: float, relax: float) -> Penalty:
    factors = None if objective.factors is None else training.to_term_order(objective.factors)
    return Penalty(alpha, objective.l1_ratio, relax, objective.standardize, factors)


def count_or_falling(alphas: Any) -> int | Floats:
    """The length of an automatic grid, or the given alphas from strongest to weakest."""
    return int(alphas) if is_integer(alphas) else np.sort(np.asarray(alphas, dtype=np.float64))[::-1].copy()


def _unbounded(n_terms: int) -> tuple[Floats, Floats]:
    # np.full is several times slower, which shows in a small fit.
    upper = np.empty(n_terms)
    upper.fill(np.inf)
    return -upper, upper
