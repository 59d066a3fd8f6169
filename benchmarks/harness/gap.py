"""Everybody's relative duality gap, in plain NumPy and from the coefficients alone."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from harness.problem import Fit, Problem

BATCH = 10_000_000  # Elements in a dense intermediate.


def worst_gap(problem: Problem, fit: Fit) -> float:
    """The largest relative gap over a path's alphas, a fit's targets or a table's groups."""
    problem = replace(problem, X=problem.X.astype(float, copy=False))
    count = len(fit.alphas)
    if problem.groups is None:
        targets = np.broadcast_to(problem.y.T, (count, len(problem.y)))
        step = max(BATCH // max(problem.X.shape), 1)
        batches = [slice(start, start + step) for start in range(0, count, step)]
        parts = ((problem.X, targets[batch], batch) for batch in batches)
    else:
        groups = zip(range(count), problem.group_rows(), strict=True)
        parts = ((problem.X[rows], problem.y[None, rows], slice(group, group + 1)) for group, rows in groups)
    gaps = [
        relative_gaps(
            problem, X, y, fit.alphas[part, None], fit.coefs[part].toarray(), fit.intercepts[part, None]
        )
        for X, y, part in parts
    ]
    return float(np.nan_to_num(np.concatenate(gaps), nan=np.inf, posinf=np.inf).max(initial=0.0))


def relative_gaps(
    problem: Problem,
    X: np.ndarray | sparse.spmatrix,
    y: np.ndarray,
    alphas: np.ndarray,
    coefs: np.ndarray,
    intercepts: np.ndarray,
) -> np.ndarray:
    """Primal minus dual, over the objective of the intercept-only model, for each row of `coefs`.

    With weights w that sum to 1, the primal is sum(w r^2) / 2 + penalty(b). Any u with sum(w u) = 0 gives the
    lower bound sum(w u y) - sum(w u^2) / 2 - conjugate(X'(w u)). We take multiples of the centred residual.
    """
    weights = np.ones(X.shape[0]) if problem.weights is None else problem.weights
    l1, l2 = penalty_strengths(problem, alphas, weights.sum())
    weights = weights / weights.sum()
    residuals = y - coefs @ X.T - intercepts
    loss = residuals**2 @ weights / 2
    residuals = residuals - (residuals @ weights)[:, None]
    y = y - (y @ weights)[:, None]
    if problem.task == "least_squares":
        # The only feasible dual points are orthogonal to every column.
        centred = X - weights @ X
        gram = centred.T * weights @ centred
        residuals = residuals - np.linalg.solve(gram, (residuals * weights @ centred).T).T @ centred.T
        return (loss - residuals**2 @ weights / 2) / (y**2 @ weights / 2)

    lower, upper = problem.bounds
    primal = loss + (l1 * np.abs(coefs) + l2 * coefs**2 / 2).sum(axis=1)
    primal[((coefs < lower - 1e-12) | (coefs > upper + 1e-12)).any(axis=1)] = np.inf
    correlations = (residuals * weights) @ X
    linear, quadratic = (residuals * y) @ weights, residuals**2 @ weights / 2
    duals = [
        step * linear - step**2 * quadratic - conjugate(step[:, None] * correlations, l1, l2, lower, upper)
        for step in (np.ones(len(coefs)), feasible_step(correlations, l1, lower, upper))
    ]
    return (primal - np.maximum(*duals)) / (y**2 @ weights / 2)


def penalty_strengths(problem: Problem, alphas: np.ndarray, weight: float) -> tuple[np.ndarray, np.ndarray]:
    strengths = alphas if problem.factors is None else alphas * problem.factors
    if problem.task in ("ridge", "ridge_loo"):
        return 0 * strengths, strengths / weight
    return problem.l1_ratio * strengths, (1 - problem.l1_ratio) * strengths


def feasible_step(correlations: np.ndarray, l1: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """The largest multiple, up to 1, that keeps each correlation within l1 on its unbounded sides."""
    pull = np.maximum(correlations * np.isinf(upper), -correlations * np.isinf(lower))
    steps = np.divide(l1, pull, out=np.ones_like(pull), where=pull > l1)
    return steps.min(axis=1) * (1 - 1e-15)  # Rounding must not land outside.


def conjugate(values: np.ndarray, l1: np.ndarray, l2: np.ndarray, lower: float, upper: float) -> np.ndarray:
    """The sum over coefficients of the maximum of `value b - l1 |b| - l2 b^2 / 2` within the bounds."""
    excess = np.maximum(np.abs(values) - l1, 0)
    room = np.where(values > 0, upper, -lower)
    if not l2.any():
        return np.multiply(excess, room, out=np.zeros_like(excess), where=excess > 0).sum(axis=1)
    size = np.minimum(excess / l2, room)
    return (excess * size - l2 * size**2 / 2).sum(axis=1)
