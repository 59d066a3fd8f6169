"""What the six penalised estimators share: the objective, and the promise about its gap."""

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


class Penalised(Estimator):
    standardize: bool
    penalty_factor: Any
    tol: float
    max_iter: int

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
        settings = (float(self.tol), min(int(self.max_iter), 2**31 - 1))
        return Objective(l1_ratio, bool(self.standardize), factors, lower, upper, bounded, *settings)

    def _penalty(self, training: Training, objective: Objective, alpha: float, relax: float) -> Penalty:
        factors = None if objective.factors is None else training.to_term_order(objective.factors)
        return Penalty(alpha, objective.l1_ratio, relax, objective.standardize, factors)

    def _check_gap(self, gap: float) -> None:
        if not gap <= self.tol:
            warn(
                f"{type(self).__name__} reached a relative duality gap of {gap:.2g}, above tol={self.tol:g}. "
                "Raise max_iter or tol. If terms are nearly dependent, remove some or penalise them more.",
                ConvergenceWarning,
            )


def count_or_falling(alphas: Any) -> int | Floats:
    return int(alphas) if is_integer(alphas) else np.sort(np.asarray(alphas, dtype=np.float64))[::-1].copy()


def _unbounded(n_terms: int) -> tuple[Floats, Floats]:
    upper = np.empty(n_terms)
    upper.fill(np.inf)
    return -upper, upper
