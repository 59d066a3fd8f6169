"""All that a fit leaves behind, as plain records. Arrays over terms are in term order.

Copies of an estimator, its paths and its groups share these records, so a finished one is never changed.
In the record of a batch of groups, whatever differs between groups has a first axis that runs over them.
"""

from bisect import bisect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from fastreg._base import Floats, Indices, invalid, quoted
from fastreg._data.encoding.terms import Encoding
from fastreg._inference.clusters import Clustered
from fastreg._inference.significance import Inference
from fastreg._problem.penalty import PenaltySpec
from fastreg._solvers.solution import Solution


@dataclass(slots=True)
class TrainingInfo:
    """About the training data."""

    encoding: Encoding
    target_names: list[Any] | None
    single_target: bool
    fit_intercept: bool
    n_rows: int  # of positive weight
    n_dropped: int
    weight: float
    term_squares: Floats  # weighted sums of squares: about the mean with an intercept, else about zero
    target_squares: Floats

    @property
    def n_targets(self) -> int:
        return len(self.target_squares)

    @property
    def targets(self) -> list[Any]:
        """Their names, or else their positions."""
        return self.target_names or list(range(self.n_targets))

    @property
    def term_scales(self) -> Floats:
        """What a coefficient is multiplied by to standardise it."""
        return (self.term_squares / self.weight) ** 0.5

    def place_of(self, target: Any) -> int:
        """The position of a target, given its name or position. None will do when there is only one."""
        if target is None and self.n_targets == 1:
            return 0
        for choices in (self.targets, range(self.n_targets)):
            if target in choices:
                return choices.index(target)
        raise invalid("target", target, f"one of {quoted(self.targets)}")

    def only(self, place: int) -> TrainingInfo:
        """As if one target had been fitted alone."""
        own = slice(place, place + 1)
        names = self.target_names and self.target_names[own]
        return replace(self, target_names=names, single_target=True, target_squares=self.target_squares[own])


class ChosenPenalty(NamedTuple):
    """The settings that a fit was made with; the estimator's own may have changed since."""

    alpha: float
    relax: float
    spec: PenaltySpec

    @property
    def shown_l1_ratio(self) -> float | None:
        """In files and summaries, None marks the scale that `Ridge` gives alpha."""
        return None if self.spec.against_rss else self.spec.l1_ratio


@dataclass
class PathFit:
    """One target's fits at falling alphas: the record behind a `Path`."""

    solution: Solution  # whose columns are positions among the terms
    find_df: Callable[[], Floats]
    parameters: dict[str, Any]  # of an estimator that would fit any one of the points
    penalty: ChosenPenalty  # of every point, apart from its alpha

    @cached_property
    def df(self) -> Floats:
        return self.find_df()

    def at(self, point: int, n_terms: int) -> TargetFit:
        penalty = self.penalty._replace(alpha=self.solution.alphas.item(point))
        return TargetFit.at(self.solution, point, n_terms, penalty)

    def __getstate__(self) -> dict[str, Any]:
        # `find_df` may hold training rows; its result does not.
        return vars(self) | {"find_df": self.df.copy, "df": self.df}


@dataclass(slots=True)
class CVResult:
    """How cross-validation chose a penalty."""

    COLUMNS = ("l1_ratio", "relax", "alpha", "mse", "se", "nonzero")
    results: dict[str, Floats]  # the COLUMNS, with a value for each point tried
    best: int  # the point of least error
    within_one_se: int
    chosen: int
    n_folds: int
    path: PathFit  # at the chosen l1_ratio and relax


class Absorbed(NamedTuple):
    effects: Floats  # of the levels of each absorbed column in turn
    rank: int  # the degrees of freedom that they take, the intercept's included
    within_squares: float  # what they alone leave of the target's


@dataclass(slots=True)
class TargetFit:
    coefs: Floats
    intercept: float
    gap: float
    residual_squares: float
    n_iter: int
    inference: Inference | None = None
    penalty: ChosenPenalty | None = None
    search: CVResult | None = None
    absorbed: Absorbed | None = None
    clustered: Clustered | None = None

    @property
    def all_coefs(self) -> Floats:
        """For the terms of `Encoding.with_absorbed`."""
        return self.coefs if self.absorbed is None else np.append(self.coefs, self.absorbed.effects)

    @classmethod
    def at(cls, solution: Solution, point: int | slice, n_terms: int, penalty: ChosenPenalty) -> Self:
        """From a solution whose columns are positions among the terms."""
        intercept, gap, squares, n_iter = [values.tolist()[point] for values in solution.figures]
        return cls(solution.full_coefs(point, n_terms), intercept, gap, squares, n_iter, None, penalty)


@dataclass(slots=True)
class Fitted:
    info: TrainingInfo
    fits: list[TargetFit]  # one for each target
    worst_gap: float = 0.0  # of every solve, those on folds too. It decides the warning, and is not saved

    def member(self, place: int) -> Fitted:
        """One group's record, from that of a batch."""

        def pick(record: Any, *names: str) -> Any:
            return replace(record, **{name: getattr(record, name)[place] for name in names})

        fits = [pick(fit, "coefs", "intercept", "gap", "residual_squares", "n_iter") for fit in self.fits]
        for fit in fits:
            fit.inference = fit.inference and Inference(*map(itemgetter(place), fit.inference))
        info = pick(self.info, "n_rows", "weight", "term_squares", "target_squares")
        return Fitted(replace(info, n_rows=int(info.n_rows), weight=float(info.weight)), fits)


def read_only(array: Floats) -> Floats:
    """A record's array as users get it, so that an edit is an error and not a corrupted model."""
    view = array.view()
    view.flags.writeable = False
    return view


class Members(NamedTuple):
    """Groups that one record covers: a single group, or some of a batch."""

    groups: Indices
    fitted: Fitted
    places: Indices | None = None  # in the batch

    def stacked(self, figure: str) -> Floats:
        """Groups by targets, and for coefficients, by terms."""
        by_target = np.array([getattr(fit, figure) for fit in self.fitted.fits])
        return by_target[None] if self.places is None else by_target.swapaxes(0, 1)[self.places]


class Cohort:
    def __init__(self, parts: list[Members]) -> None:
        self.encoding, self._parts = parts[0].fitted.info.encoding, parts
        self.groups = np.concatenate([part.groups for part in parts])
        self.all_coefs = np.concatenate([part.stacked("all_coefs") for part in parts])
        self.coefs = self.all_coefs[..., : self.encoding.n_terms]
        self.intercepts = np.concatenate([part.stacked("intercept") for part in parts])
        self._ends = list(accumulate(len(part.groups) for part in parts))

    def fitted(self, member: int) -> Fitted:
        """Made on request: for thousands of members, making every record would cost more than the fits."""
        _, fitted, places = self._parts[part := bisect(self._ends, member)]
        return fitted if places is None else fitted.member(places[member - self._ends[part]])


def cohorts_of(parts: Iterable[Members]) -> list[Cohort]:
    by_encoding: dict[Encoding, list[Members]] = {}
    for part in parts:
        by_encoding.setdefault(part.fitted.info.encoding, []).append(part)
    return list(map(Cohort, by_encoding.values()))


def all_terms(cohorts: list[Cohort]) -> list[str]:
    """Every term once. One that the widest cohort lacks comes after the term that it follows in its own."""
    # A linked list, with None at both ends.
    following: dict[str | None, str | None] = {None: None}
    for cohort in sorted(cohorts, key=lambda cohort: (-cohort.encoding.n_terms, -cohort.groups.min())):
        last = None
        for term in cohort.encoding.terms:
            if term not in following:
                following[term], following[last] = following[last], term
            last = term
    terms, after = [], following[None]
    while after is not None:
        terms.append(after)
        after = following[after]
    return terms
