"""What an estimator tells the readers of its training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.encoder import Encoder
from fastreg._fitting.digests import MOST_TERMS_FACTORED_IN_CASE
from fastreg._models.parameters import is_integer
from fastreg._models.training.splitting import Splitting

_NEGLIGIBLE_RIDGE_ALPHA = 1e-4


class PenaltyPlan(NamedTuple):
    """The penalties that a fit is going to try."""

    alphas: Any  # values, or the length of a grid
    mixes: Sequence[float | None]
    is_even: bool  # whether it is the same for every standardised term


@dataclass(slots=True)
class Request:
    """What an estimator wants read from X."""

    y: Any
    sample_weight: Any
    encoder: Encoder | None
    drop_first: bool
    fit_intercept: bool
    splitting: Splitting | None = None
    penalty: PenaltyPlan | None = None

    @property
    def known_pairs_only(self) -> bool:
        """Without a penalty, nothing settles the prediction for a pair of labels that never occurred."""
        return self.penalty is None

    @property
    def most_factored_terms(self) -> float:
        """Up to this width, rows that cannot be read again also go into a QR factor, which takes longer."""
        if self.penalty is None:
            return np.inf
        alphas, mixes, is_even = self.penalty
        is_ridge, is_grid = not all(mixes), is_integer(alphas)
        negligible = _NEGLIGIBLE_RIDGE_ALPHA if is_ridge else 0
        if not is_grid and np.min(alphas) <= negligible:
            return np.inf
        # Ridge's own grid ends near zero, and an uneven penalty can be negligible for some of the terms.
        return MOST_TERMS_FACTORED_IN_CASE if is_ridge and (is_grid or not is_even) else 0
