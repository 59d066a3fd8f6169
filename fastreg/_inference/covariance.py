"""What least squares knows beyond its coefficients. The same code serves one fit and a batch of them."""

from typing import Any, NamedTuple

import numpy as np

from fastreg._base.types import Floats
from fastreg._problem.forms import Problem
from fastreg._solvers.least_squares import LeastSquares

_QUARTILES = np.linspace(0, 1, 5)


class Inference(NamedTuple):
    # Standard errors if sigma were 1, Intercept first. NaN for an aliased term or an absent intercept.
    unit_errors: Floats
    # For each aliased term, the earlier terms that it is a combination of. -1 is the intercept.
    aliased: dict[int, list[int]]
    # Least, three quartiles and greatest of the weighted residuals. None after a stream.
    residual_quantiles: Floats | None


def infer(problem: Problem, fit: LeastSquares) -> list[Inference]:
    """For each target."""
    inverse, scaled, kept = fit.factor, fit.factor.scaled, fit.factor.kept
    errors = np.full((*scaled.norms.shape[:-1], problem.n_terms + 1), np.nan)
    errors[..., kept + 1] = np.sqrt(inverse.inflation) / scaled.norms[..., kept]
    errors[..., 1:][~scaled.varies] = np.nan
    if problem.fit_intercept:
        errors[..., 0] = np.sqrt(1 / problem.weight + np.square(inverse.intercept_row()).sum(axis=-1))
    quartiles = (
        [None] * len(fit.coefs) if fit.residuals is None else _quartiles(fit.residuals, problem.n_rows)
    )
    return [Inference(errors, fit.aliased, own) for own in quartiles]


def _quartiles(residuals: Floats, n_rows: Any) -> Floats:
    """Of the first `n_rows` along the last axis, which it reorders. np.quantile would slow a small fit."""
    last = np.asarray(n_rows)[..., None] - 1
    below = (places := _QUARTILES * last).astype(np.intp)
    neighbours = np.concatenate([below, np.minimum(below + 1, last)], axis=-1)
    if neighbours.ndim == 1:
        residuals.partition(neighbours)
        values = residuals.take(neighbours, -1)
    else:
        residuals[:, np.arange(residuals.shape[-1]) > last] = np.inf
        residuals.sort()
        values = np.take_along_axis(residuals, neighbours[None], -1)
    return values[..., :5] + (places - below) * (values[..., 5:] - values[..., :5])
