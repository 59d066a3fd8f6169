"""All that a fit leaves behind, as plain records. Arrays over terms are in term order."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from fastreg._data.design import Floats
from fastreg._data.encoding import Encoding
from fastreg._data.errors import quoted

if TYPE_CHECKING:
    from fastreg._models.path import Path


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
    def targets(self) -> list[Any]:
        return self.target_names or list(range(len(self.target_squares)))

    def place_of(self, target: Any) -> int:
        """The position of a target, given its name or position. None will do when there is only one."""
        if target is None and len(self.targets) == 1:
            return 0
        for choices in (self.targets, range(len(self.targets))):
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


@dataclass(slots=True)
class Search:
    """How cross-validation chose a penalty."""

    results: dict[str, Floats]  # l1_ratio, relax, alpha, mse, se and nonzero, for each point tried
    best: int  # the point of least error
    within_one_se: int
    chosen: int
    n_folds: int
    path: "Path"  # at the chosen mix and relax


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

    def only(self, target: Any) -> "Fitted":
        place = self.facts.place_of(target)
        return Fitted(self.facts.only(place), [self.fits[place]])
