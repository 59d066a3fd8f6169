"""All that a fit leaves behind, as plain records. Arrays over terms are in term order."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fastreg._data.design import Floats
from fastreg._data.encoding import Encoding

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
class TargetFit:
    coefs: Floats
    intercept: float
    gap: float
    n_iter: int
    residual_squares: float
    penalty: Penalty | None = None
    search: Search | None = None


@dataclass(slots=True)
class Fitted:
    facts: Facts
    fits: list[TargetFit]  # one for each target
