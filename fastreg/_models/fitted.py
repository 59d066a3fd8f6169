"""All that a fit leaves behind, as plain records. Arrays over terms are in term order.

Copies of an estimator, its paths and its groups share these records, so a finished one is never changed.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.encoding import Encoding
from fastreg._data.errors import quoted
from fastreg._fitting.objective import Solution

if TYPE_CHECKING:
    from fastreg._models.estimators.fixed_penalty import FixedPenalty

SEARCH_COLUMNS = ("l1_ratio", "relax", "alpha", "mse", "se", "nonzero")


@dataclass(slots=True)
class Facts:
    """About the training data."""

    encoding: Encoding
    target_names: list[Any] | None
    single_target: bool
    fit_intercept: bool
    n_rows: int  # of positive weight
    n_dropped: int
    weight: float
    # Weighted sums of squares: about the mean with an intercept, else about zero.
    term_squares: Floats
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
        raise ValueError(f"target must be one of {quoted(self.targets)}, not {quoted([target])}.")

    def only(self, place: int) -> "Facts":
        """As if one target had been fitted alone."""
        own = slice(place, place + 1)
        names = self.target_names and self.target_names[own]
        return replace(self, target_names=names, single_target=True, target_squares=self.target_squares[own])


@dataclass(slots=True)
class Penalty:
    """The settings that a fit was made with; the estimator's own may have changed since."""

    alpha: float
    l1_ratio: float | None  # None is Ridge
    relax: float
    standardize: bool
    factors: Floats | None


@dataclass
class PathFit:
    """One target's fits at falling alphas: the record behind a `Path`."""

    solution: Solution  # whose columns are positions among the terms
    penalty: Penalty  # of every point, apart from its alpha
    template: "FixedPenalty"  # an unfitted estimator with the path's settings

    @cached_property
    def df(self) -> Floats:
        assert self.solution.degrees_of_freedom is not None
        return self.solution.degrees_of_freedom()

    def at(self, point: int, n_terms: int) -> "TargetFit":
        solution = self.solution
        penalty = replace(self.penalty, alpha=solution.alphas.item(point))
        return TargetFit(solution.full_coefs(point, n_terms), *solution.figures(point), penalty)

    def __getstate__(self) -> dict[str, Any]:
        # The recipe for the degrees of freedom may hold training rows; its result does not.
        solution = replace(self.solution, degrees_of_freedom=partial(np.array, self.df))
        return vars(self) | {"solution": solution}


@dataclass(slots=True)
class Search:
    """How cross-validation chose a penalty."""

    results: dict[str, Floats]  # the SEARCH_COLUMNS, with a value for each point tried
    best: int  # the point of least error
    within_one_se: int
    chosen: int
    n_folds: int
    path: PathFit  # at the chosen mix and relax


@dataclass(slots=True)
class Inference:
    """What least squares knows beyond its coefficients."""

    # Standard errors if sigma were 1, Intercept first. NaN for an aliased term or an absent intercept.
    unit_errors: Floats
    # For each aliased term, the earlier terms that it is a combination of. -1 is the intercept.
    aliased: dict[int, list[int]]
    # Least, three quartiles and greatest of the weighted residuals. None when rows were not kept.
    residual_quantiles: Floats | None


@dataclass(slots=True)
class TargetFit:
    coefs: Floats
    intercept: float
    gap: float
    n_iter: int
    residual_squares: float
    penalty: Penalty | None = None
    search: Search | None = None
    inference: Inference | None = None


@dataclass(slots=True)
class Fitted:
    facts: Facts
    fits: list[TargetFit]  # one for each target
    # Of every solve behind the fits, those on folds included. It decides the warning, and is not saved.
    worst_gap: float = 0.0

    def only(self, target: Any) -> "Fitted":
        place = self.facts.place_of(target)
        return Fitted(self.facts.only(place), [self.fits[place]])


def read_only(array: Floats) -> Floats:
    """A record's array as users get it, so that an edit is an error and not a corrupted model."""
    view = array.view()
    view.flags.writeable = False
    return view
