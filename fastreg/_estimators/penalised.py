"""What the six penalised estimators share: the penalty, its paths, and the promise about its gap."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from fastreg._base.errors import ConvergenceWarning, warn
from fastreg._base.types import Floats, PerTerm, is_integer
from fastreg._data.encoding.terms import Encoding
from fastreg._estimators.base import Estimator
from fastreg._estimators.term_settings import term_bounds, term_factors
from fastreg._estimators.training.training_sets import Request, Training
from fastreg._problem.penalty import PenaltySpec
from fastreg._results.records import ChosenPenalty, PathFit
from fastreg._selection.degrees_of_freedom import degrees_of_freedom
from fastreg._solvers.solution import Solution, Stopping
from fastreg._solvers.solver import Solver

_MOST_ITERATIONS = 2**31 - 1  # the kernels count them in a C int


class Penalised(Estimator):
    standardize: bool
    penalty_factor: PerTerm
    tol: float
    max_iter: int

    _against_rss: ClassVar[bool] = False  # as in `PenaltySpec`

    def _plan(self, request: Request, alphas: Any, l1_ratios: Sequence[float]) -> Request:
        request.penalties = alphas, l1_ratios, self.standardize and self.penalty_factor is None
        return request

    def _spec(self, encoding: Encoding, l1_ratio: float) -> PenaltySpec:
        bounds, factors = getattr(self, "bounds", None), None
        if bounds is None and self.penalty_factor is None:
            return PenaltySpec(l1_ratio, bool(self.standardize), self._against_rss)
        limits = np.array(term_bounds((None, None) if bounds is None else bounds, encoding))
        is_bounded = bool(np.isfinite(limits).any())
        if self.penalty_factor is not None:
            factors = term_factors(self.penalty_factor, encoding)
            left_out = factors == np.inf
            factors[left_out] = limits[:, left_out] = 0
        return PenaltySpec(l1_ratio, bool(self.standardize), self._against_rss, factors, limits, is_bounded)

    @property
    def _stopping(self) -> Stopping:
        return Stopping(float(self.tol), min(int(self.max_iter), _MOST_ITERATIONS))

    def _check_gap(self, gap: float) -> None:
        if not gap <= self.tol:
            warn(
                f"{type(self).__name__} reached a relative duality gap of {gap:.2g}, above tol={self.tol:g}. "
                "If two columns are nearly equal, replace one by their difference: rounding, not max_iter, "
                "is then the limit. Otherwise raise max_iter or tol.",
                ConvergenceWarning,
            )


def path_record(
    training: Training,
    solver: Solver,
    target: int,
    path: Solution,
    penalty: ChosenPenalty,
    parameters: dict[str, Any],
) -> PathFit:
    """A path as it is reported: relaxed, in term order, and able to give its degrees of freedom."""
    if not penalty.spec.is_ridge and solver.problem.n_terms > solver.problem.n_rows:
        path = path.compact()
    find_df = degrees_of_freedom(solver, target, path, penalty.relax)
    return PathFit(
        training.by_term(solver.relaxed(target, path, penalty.relax)), find_df, parameters, penalty
    )


def count_or_falling(alphas: Any) -> int | Floats:
    """The length of an automatic grid, or the given alphas from strongest to weakest."""
    return int(alphas) if is_integer(alphas) else np.sort(np.asarray(alphas, dtype=np.float64))[::-1].copy()
