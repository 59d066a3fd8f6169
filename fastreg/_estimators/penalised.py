"""What the six penalised estimators share: the penalty as users give it, paths, and the promised gap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from fastreg._base import ConvergenceWarning, Floats, Indices, counted, invalid, is_integer, quoted, warn
from fastreg._base.types import PerTerm, Standardize
from fastreg._data.encoding.terms import Encoding
from fastreg._estimators.base import Estimator
from fastreg._estimators.training.training_sets import Request, Training
from fastreg._problem.penalty import PenaltySpec
from fastreg._results.records import ChosenPenalty, PathFit
from fastreg._selection.degrees_of_freedom import degrees_of_freedom
from fastreg._solvers.solution import Solution, Stopping
from fastreg._solvers.solver import Solver

_MOST_ITERATIONS = 2**31 - 1  # the kernels count them in a C int
_FORMS = {
    "penalty_factor": "a list with a number for each term, or a dict by column or term name",
    "bounds": "a pair (lower, upper) of numbers or lists, or a dict of pairs by column or term name",
}


class Penalised(Estimator):
    _: KW_ONLY
    standardize: Standardize = True
    penalty_factor: PerTerm = None
    tol: float = 1e-8
    max_iter: int = 10_000

    _against_rss: ClassVar[bool] = False  # as in `PenaltySpec`

    def _plan(self, request: Request, alphas: Any, l1_ratios: Sequence[float]) -> Request:
        request.penalties = alphas, l1_ratios, bool(self.standardize) and self.penalty_factor is None
        return request

    def _spec(self, encoding: Encoding, l1_ratio: float) -> PenaltySpec:
        bounds, factors = getattr(self, "bounds", None), None
        standardize = self.standardize if isinstance(self.standardize, str) else bool(self.standardize)
        spec = PenaltySpec(l1_ratio, standardize, self._against_rss, is_dummy=encoding.is_dummy)
        if bounds is None and self.penalty_factor is None:
            return spec
        limits = np.array(term_bounds((None, None) if bounds is None else bounds, encoding))
        is_bounded = bool(np.isfinite(limits).any())
        if self.penalty_factor is not None:
            factors = term_factors(self.penalty_factor, encoding)
            left_out = factors == np.inf
            factors[left_out] = limits[:, left_out] = 0
        return spec._replace(factors=factors, limits=limits, is_bounded=is_bounded)

    @property
    def _stopping(self) -> Stopping:
        return Stopping(float(self.tol), min(int(self.max_iter), _MOST_ITERATIONS))

    def _path_fit(
        self, training: Training, solver: Solver, target: int, path: Solution, relax: float
    ) -> PathFit:
        """A path as it is reported: relaxed, in term order, and able to give its degrees of freedom."""
        if not solver.penalty.spec.is_ridge and solver.problem.n_terms > solver.problem.n_rows:
            path = path.compact()
        find_df, penalty = degrees_of_freedom(solver, target, path, relax), training.chosen(solver, 0, relax)
        path = training.by_term(solver.relaxed(target, path, relax))
        return PathFit(path, find_df, self._settings_at(penalty), penalty)

    def _settings_at(self, penalty: ChosenPenalty) -> dict[str, Any]:
        """The parameters of the estimator that stands for one point of a path."""
        return self._settings()

    def _check_gap(self, gap: float) -> None:
        if not gap <= self.tol:
            warn(
                f"{type(self).__name__} reached a relative duality gap of {gap:.2g}, above tol={self.tol:g}. "
                "If two columns are nearly equal, replace one by their difference: rounding, not max_iter, "
                "is then the limit. Otherwise raise max_iter or tol.",
                ConvergenceWarning,
            )


def count_or_falling(alphas: Any) -> int | Floats:
    """The length of an automatic grid, or the given alphas from strongest to weakest."""
    return int(alphas) if is_integer(alphas) else np.sort(np.asarray(alphas, dtype=np.float64))[::-1].copy()


def term_factors(given: Any, encoding: Encoding) -> Floats:
    """An interaction of two named columns gets the larger of their factors."""
    factors = _per_term(given, "penalty_factor", encoding, 1.0, np.fmax)
    if (negative := factors < 0).any():
        raise ValueError(
            f"penalty_factor must be at least 0, and is negative for {_named(negative, encoding)}."
        )
    return factors


def term_bounds(given: Any, encoding: Encoding) -> tuple[Floats, Floats]:
    """An interaction of two named columns obeys the bounds of both. None is no bound."""
    pairs = list(given.values()) if isinstance(given, Mapping) else [given]
    if not all(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 for pair in pairs):
        raise invalid("bounds", given, _FORMS["bounds"])
    if isinstance(given, Mapping):
        given = [{name: pair[side] for name, pair in given.items()} for side in (0, 1)]
    lower = _per_term(given[0], "bounds", encoding, -np.inf, np.fmax)
    upper = _per_term(given[1], "bounds", encoding, np.inf, np.fmin)
    if (outside := (lower > 0) | (upper < 0)).any():
        raise ValueError(
            f"Each range in bounds must contain 0, as (lower, upper), and does not for "
            f"{_named(outside, encoding)}."
        )
    return lower, upper


def _per_term(given: Any, argument: str, encoding: Encoding, default: float, combine: np.ufunc) -> Floats:
    if isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        values = _numbers(given, argument, default)
        if values.shape not in ((), (encoding.n_terms,)):
            raise ValueError(
                f"{argument} has {counted(values.size, 'value')} in shape {values.shape}, but there are "
                f"{counted(encoding.n_terms, 'term')}. Give one for each term, or a dict by column name."
            )
        return np.full(encoding.n_terms, values)
    values = np.full(encoding.n_terms, np.nan)
    for terms, entry in _entries(given, argument, encoding):
        if (value := _numbers(entry, argument, default)).ndim:
            raise invalid(argument, given, _FORMS[argument])
        values[terms] = combine(values[terms], value)
    return np.where(np.isnan(values), default, values)


def _entries(given: Mapping[Any, Any], argument: str, encoding: Encoding) -> Iterator[tuple[Indices, Any]]:
    columns, positions = set(encoding.columns), {term: place for place, term in enumerate(encoding.terms)}
    for name, entry in given.items():
        if name in positions and name not in columns:
            yield np.array([positions[name]]), entry
            continue
        try:
            yield encoding.terms_of(name), entry
        except (KeyError, ValueError) as error:
            raise ValueError(f"In {argument}: {error.args[0]}") from None


def _numbers(given: Any, argument: str, default: float) -> Floats:
    entries = np.asarray(given, dtype=None if isinstance(given, np.ndarray) else object)
    if entries.dtype == object:
        entries = np.where(np.equal(entries, np.array(None)), default, entries)
    try:
        values = entries.astype(np.float64, casting="unsafe" if entries.dtype == object else "same_kind")
    except TypeError, ValueError:
        raise invalid(argument, given, _FORMS[argument]) from None
    if np.isnan(values).any():
        raise ValueError(f"{argument} holds NaN. Give a number for every term.")
    return values


def _named(chosen: np.ndarray, encoding: Encoding) -> str:
    return quoted(encoding.terms[term] for term in np.flatnonzero(chosen))
