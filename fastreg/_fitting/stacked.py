"""Many small fits at once, one to each run of rows. Arrays have the runs as their first axis.

Only what the moments settle beyond doubt is solved here. Every other run is left to a plain fit, which
knows how to recover lost digits and how to say what is wrong.
"""

from dataclasses import dataclass

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.prediction import sparse_product
from fastreg._fitting.cancellation import AMPLE_SHARE
from fastreg._fitting.moments import Moments, stacked_moments
from fastreg._fitting.objective import Objective
from fastreg._fitting.ridge import WELL_CONDITIONED
from fastreg._fitting.sample import Sample
from fastreg._fitting.workers import Workers
from fastreg._kernels.lapack import solve_definite
from fastreg._kernels.loss import GramLoss
from fastreg._kernels.path import SLOPE_ROUNDING, PathSolver

MOST_TERMS = 160  # beyond this, a fit's own work dwarfs the cost of starting it
_BATCH_CELLS = 2**23  # large, because scattered rows are gathered faster when many share a cache line
_MOST_INFLATION = 1e4  # least squares by Cholesky alone keeps 11 digits
_MOST_MEAN = 1e10  # in standard deviations: beyond it, rounding may be all the variation that there is


@dataclass(slots=True)
class Stack:
    """The runs whose values are finite, and their moments."""

    runs: Indices
    moments: Moments
    n_rows: Indices
    fit_intercept: bool

    @classmethod
    def of(cls, sample: Sample, edges: Indices, fit_intercept: bool, workers: Workers) -> "Stack":
        """`workers` must not share out the runs: stacks are what threads share."""
        (moments,) = stacked_moments(sample, edges, workers)
        moments = moments if fit_intercept else moments.about_zero()
        runs = np.flatnonzero(np.isfinite(moments.squares).all(axis=1))
        return cls(runs, moments[runs], np.diff(edges)[runs], fit_intercept)

    @property
    def n_terms(self) -> int:
        return self.moments.n_terms

    def intercepts(self, target: int, coefs: Floats) -> Floats:
        means = self.moments.means
        return means[:, self.n_terms + target] - (coefs * means[:, : self.n_terms]).sum(axis=1)

    def slopes(self, target: int, coefs: Floats) -> tuple[Floats, Floats]:
        """Z.T @ residual, and residual @ residual."""
        correlations = self.moments.products[:, self.n_terms + target]
        slopes = correlations - np.einsum("gij,gj->gi", self.moments.products[:, : self.n_terms], coefs)
        explained = (coefs * (correlations + slopes)).sum(axis=1)
        return slopes, np.maximum(self.moments.squares[:, self.n_terms + target] - explained, 0)


@dataclass(slots=True)
class StackedFit:
    """For one target. Runs that are not `solved` hold no answer."""

    solved: np.ndarray
    coefs: Floats
    gaps: Floats
    rounds: Floats
    residual_squares: Floats
    # Of least squares: as in `LeastSquares`, but in stored order.
    unit_errors: Floats | None = None
    residual_quantiles: Floats | None = None


def penalised(
    stack: Stack, objective: Objective, target: int, alpha: float, relax: float, workers: Workers
) -> StackedFit:
    """The same choice between a linear solve and descent that `Solver.path` makes."""
    moments = stack.moments
    l1, l2 = objective.prices(moments.weight[:, None], moments.squares, target)
    loss = GramLoss(moments.products, moments.squares, target)
    limits = (objective.lower, objective.upper, objective.tol, objective.max_iter)
    solver = PathSolver(loss, l1, l2, *limits, workers.control)
    is_unpenalised = alpha == 0 or (objective.factors is not None and not objective.factors.any())
    if objective.is_ridge or (is_unpenalised and not objective.bounded):
        fit = _ridge(stack, objective.lower < objective.upper, target, alpha * l2)
    else:
        coefs, gaps, squares, rounds = (values[:, 0] for values in solver.solve(np.array([alpha])))
        fit = StackedFit(_are_independent(stack, objective.is_unconstrained), coefs, gaps, rounds, squares)
    if relax:
        refits, gaps, _, _ = solver.refit(np.ascontiguousarray(fit.coefs[:, None]))
        fit.coefs, fit.gaps = (1 - relax) * fit.coefs + relax * refits[:, 0], np.maximum(fit.gaps, gaps[:, 0])
        fit.residual_squares = stack.slopes(target, fit.coefs)[1]
    return fit


def mend_squares(stack: Stack, sample: Sample, edges: Indices, target: int, fit: StackedFit) -> None:
    """Take the residual squares from the rows, if some run's moments have lost their digits."""
    squares = stack.moments.squares
    parts = (np.square(fit.coefs) * squares[:, : stack.n_terms]).sum(axis=1)
    sums = squares[:, stack.n_terms + target] + parts
    if (fit.residual_squares < AMPLE_SHARE * sums).any():
        fit.residual_squares = _measure_residuals(stack, sample, edges, target, fit.coefs)[0]


def _are_independent(stack: Stack, terms: np.ndarray) -> np.ndarray:
    """The runs in which these terms are clear of each other, so that their coefficients are unique."""
    if np.count_nonzero(terms) < 2:
        return np.ones(len(stack.runs), dtype=bool)
    systems = _systems(stack, terms & (stack.moments.squares[:, : stack.n_terms] > 0), 0.0)
    return solve_definite(systems, np.zeros((len(systems), 1, stack.n_terms))) > WELL_CONDITIONED


def _ridge(stack: Stack, allowed: np.ndarray, target: int, ridge: Floats) -> StackedFit:
    n_terms, moments = stack.n_terms, stack.moments
    squares, total = moments.squares[:, :n_terms], moments.squares[:, n_terms + target]
    free = allowed & (squares > 0)
    sides = moments.products[:, n_terms + target, None].copy()
    conditioning = solve_definite(_systems(stack, free, ridge), sides)
    coefs, norms = sides[:, 0], np.sqrt(squares)
    slopes, residual_squares = stack.slopes(target, coefs)
    magnitude = (np.abs(coefs) * norms).sum(axis=1) + np.sqrt(total)
    # A solve that leaves no pull beyond rounding has a gap of zero.
    is_optimal = np.abs(slopes - ridge * coefs) * free <= SLOPE_ROUNDING * magnitude[:, None] * norms
    solved = (conditioning > WELL_CONDITIONED) & is_optimal.all(axis=1)
    return StackedFit(solved, coefs, np.zeros(len(coefs)), np.ones(len(coefs)), residual_squares)


def _systems(stack: Stack, free: np.ndarray, ridge: Floats | float) -> Floats:
    """Z.T @ Z + diag(ridge). A term that is not free gets an empty row, which solves to zero."""
    systems, diagonal = stack.moments.products[:, : stack.n_terms].copy(), np.arange(stack.n_terms)
    systems[:, diagonal, diagonal] += ridge
    systems[:, diagonal, diagonal] *= free
    return systems


def least_squares(
    stack: Stack, sample: Sample, edges: Indices, precisions: Floats | float
) -> list[StackedFit]:
    """A fit for each target. The only aliased terms that are dealt with are constant ones."""
    n_terms, moments, n_runs = stack.n_terms, stack.moments, len(stack.runs)
    squares, means = moments.squares[:, :n_terms], moments.means[:, :n_terms]
    varies = squares > 0
    sides = moments.products.copy()
    sides[:, :n_terms] = np.eye(n_terms)
    conditioning = solve_definite(_systems(stack, varies, 0.0), sides)
    inverses, variances = sides[:, :n_terms], np.einsum("gii->gi", sides[:, :n_terms])
    spreads, inflation = np.sqrt(squares / moments.weight[:, None]), variances * squares
    rounding = precisions * np.hypot(means, spreads) * np.sqrt(n_terms * inflation)
    is_clear = (inflation <= _MOST_INFLATION) & (np.abs(means) <= _MOST_MEAN * spreads) & (rounding < spreads)
    solved = (conditioning > 0) & (is_clear | ~varies).all(axis=1) & (varies.sum(axis=1) < stack.n_rows)

    errors = np.full((n_runs, n_terms + 1), np.nan)
    errors[:, 1:][varies] = np.sqrt(variances[varies])
    if stack.fit_intercept:
        errors[:, 0] = np.sqrt(1 / moments.weight + np.einsum("gi,gij,gj->g", means, inverses, means))
    fits = []
    for target in range(sample.targets.shape[1]):
        coefs = sides[:, n_terms + target]
        residual_squares, quartiles = _measure_residuals(stack, sample, edges, target, coefs)
        figures = (np.zeros(n_runs), np.ones(n_runs), residual_squares)
        fits.append(StackedFit(solved, coefs, *figures, errors, quartiles))
    return fits


def _measure_residuals(
    stack: Stack, sample: Sample, edges: Indices, target: int, coefs: Floats
) -> tuple[Floats, Floats]:
    """From the data: the sum of squares and the quartiles of the weighted residuals."""
    sizes, starts = np.diff(edges), edges[:-1]
    means, all_coefs = np.zeros((2, len(sizes), stack.moments.squares.shape[1]))
    means[stack.runs], all_coefs[stack.runs, : stack.n_terms] = stack.moments.means, coefs
    residuals = _residuals(sample, target, sizes, means, all_coefs)
    roots = 1.0 if sample.weights is None else np.sqrt(sample.weights)
    residuals *= roots
    squares = np.add.reduceat(residuals * residuals, starts)[stack.runs]
    if stack.fit_intercept:
        # Means are rounded, which shifts all of a run's residuals alike.
        sums = np.add.reduceat(residuals * roots, starts)[stack.runs]
        squares = np.maximum(squares - sums * (sums / stack.moments.weight), 0)
    padded = np.full((len(sizes), sizes.max()), np.inf)
    padded[np.arange(sizes.max()) < sizes[:, None]] = residuals
    padded.sort()
    places = np.linspace(0, 1, 5) * (stack.n_rows[:, None] - 1)
    lower, upper = (padded[stack.runs[:, None], side(places).astype(np.intp)] for side in (np.floor, np.ceil))
    return squares, lower + places % 1 * (upper - lower)


def _residuals(sample: Sample, target: int, sizes: Indices, means: Floats, coefs: Floats) -> Floats:
    dense, sparse = sample.design.dense, sample.design.sparse
    residuals = sample.targets[:, target] - means[:, sample.design.n_terms + target].repeat(sizes)
    for term, column in enumerate(dense.T):
        part = means[:, term].repeat(sizes)
        part -= column
        part *= coefs[:, term].repeat(sizes)
        residuals += part
    if sparse is not None:
        own = slice(dense.shape[1], sample.design.n_terms)
        residuals -= sparse_product(sparse, coefs[:, own], np.arange(len(sizes)).repeat(sizes))
        residuals += (means[:, own] * coefs[:, own]).sum(axis=1).repeat(sizes)
    return residuals


def batches(sizes: Indices, n_terms: int, n_threads: int) -> list[Indices]:
    """Positions in `sizes`, in sets whose rows and moments take a bounded amount of memory.

    The runs of a set are within a factor of two in length, so that padding them costs little.
    """
    order = np.argsort(sizes, kind="stable")
    cells = np.cumsum((sizes[order] + 4 * n_terms) * (n_terms + 1))
    marks = cells // min(_BATCH_CELLS, cells[-1] // n_threads + 1) + np.frexp(sizes[order])[1]
    return np.split(order, np.flatnonzero(np.diff(marks)) + 1)
