"""Ridge paths. Each method in `RIDGE_METHODS` takes the alphas that those before it left unsettled."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, cast

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, Mask, RowsGoneError, require_memory, row_blocks
from fastreg._kernels.path_solver import CLOSE_FIT_SHARE
from fastreg._problem.forms import Problem
from fastreg._problem.penalty import Penalty
from fastreg._solvers import costs
from fastreg._solvers.costs import Method
from fastreg._solvers.krylov import NormalEquations
from fastreg._solvers.ridge_system import CORRECTABLE, WELL_CONDITIONED, RidgeFits, RidgeSystem
from fastreg._solvers.solution import Solution, Stopping
from fastreg._solvers.spectra import DualSpectrum, PrimalSpectrum

_ACCURATE = 1e-10  # a larger relative gap sends a fit on to the next, more careful method
_EXACT = 1e-14  # the relative residual at which conjugate gradients are as good as Cholesky
_MOST_FOR_A_GRID = 500  # the side of a matrix whose spectrum is worth finding only to place the alphas


class RidgeSolver:
    """For all the targets of one problem, which share its factorisations."""

    def __init__(self, problem: Problem, penalty: Penalty, stopping: Stopping, for_leverages: bool) -> None:
        self.problem, self.stopping, self.scales = problem, stopping, penalty.ridge_scales
        self.system, self._for_leverages = RidgeSystem(problem, penalty), for_leverages
        self.spectrum_size = costs.spectrum_size(problem, for_leverages)  # 0 if none is planned
        self._last_solve: dict[float, tuple[Floats, float]] = {}

    def path(self, target: int, alphas: Floats) -> Solution:
        problem, system, total = self.problem, self.system, self.problem.target_squares[target]
        purpose = f"A ridge path of {len(alphas):,} alphas on {problem.n_terms:,} terms"
        require_memory(32.0 * len(alphas) * problem.n_terms, purpose, "Ask for fewer alphas.")
        path = _Path(target, total, alphas * self.scales[target], len(system.columns))
        chosen = costs.ridge_methods(problem, self.spectrum_size, len(alphas), system.weights)
        for method, solve in RIDGE_METHODS.items():
            if method in chosen and np.count_nonzero(path.is_pending):
                costs.ran(method)
                solve(self, path)
        problem.workers.advance(len(alphas))
        columns = EVERYTHING if len(system.columns) == problem.n_terms else system.columns
        intercepts, gaps = problem.intercepts(target, columns, path.coefs), 2 * path.gaps / (total or 1)
        return Solution(alphas, columns, path.coefs, intercepts, gaps, path.squares, path.n_iter)

    def alpha_range(self, target: int) -> tuple[float, float]:
        """From an alpha that shrinks every direction to almost nothing, to one that hardly shrinks any.

        With many levels, the grid must not depend on whether a spectrum happens to be at hand.
        """
        problem = self.problem
        if costs.direct_size(problem) <= _MOST_FOR_A_GRID if problem.has_many_levels else self.spectrum_size:
            # The least eigenvalues of a nearly square design are tiny by chance, and cost a fold its digits.
            values = np.sort(self.spectrum.significant_values)
            values = values[max(len(values) // 20 - abs(problem.n_rows - problem.n_terms), 0) :]
        else:
            penalised = self.system.weights > 0
            values = self.system.squares[penalised] / self.system.weights[penalised]
            # Fewer rows than terms share the trace among fewer directions.
            values = np.append(values, values.sum() / max(1, min(self.problem.n_rows, len(values))))
        values = values if values.any() else np.ones(1)
        return 1e3 * values.max() / self.scales[target], 1e-4 * values.min() / self.scales[target]

    @cached_property
    def spectrum(self) -> PrimalSpectrum | DualSpectrum:
        costs.ran(Method.REDUCTION)
        if costs.is_dual(self.problem, self.spectrum_size):
            return DualSpectrum(self.problem, self.system.columns, self.system.weights, self._for_leverages)
        return PrimalSpectrum(self.problem, self.system, self._for_leverages)

    @cached_property
    def _least_norm_dual(self) -> DualSpectrum:
        return DualSpectrum(self.problem, self.system.columns, self.system.squares, self._for_leverages)

    @cached_property
    def _equations(self) -> NormalEquations:
        return NormalEquations(self.problem, self.system.columns, self.system.weights)

    def by_spectrum(self, path: _Path) -> None:
        """One reduction serves every alpha, but loses digits at those far below its largest eigenvalue."""
        least, most = self.spectrum.values.min(initial=np.inf), self.spectrum.values.max(initial=0)
        keeps_digits = least + path.strengths > WELL_CONDITIONED / 10 * most
        if (points := path.is_pending & (path.strengths > 0) & keeps_digits).any():
            fits = self.spectrum.fits(path.target, path.strengths[points])
            path.keep(points, fits, fits.gaps <= _ACCURATE * path.total)

    def by_lanczos(self, path: _Path) -> None:
        """One Krylov basis serves every alpha. What it leaves rough is a start for conjugate gradients."""
        if len(points := np.flatnonzero(path.strengths > 0)) == 0:
            return
        (tol, max_iter, polishes), strengths = self.stopping, path.strengths[points]
        most = min(costs.trial_steps(self.problem, is_path=True), max_iter)
        enough = 0.0 if polishes else (1e-4 * tol * path.total * strengths.min()) ** 0.5
        coefs = self._equations.solve_all(path.target, strengths, (1e-2 * tol, enough), most)
        for block in row_blocks(len(coefs), max(coefs.shape[1], self.problem.n_rows), least_rows=8):
            self._keep_iterate(path, points[block], coefs[block], self._equations.steps)

    def by_trial_conjugate_gradients(self, path: _Path) -> None:
        """They stand in for Cholesky only if they are as accurate before they have cost as much."""
        most = min(costs.trial_steps(self.problem, is_path=False), self.stopping.max_iter)
        for point, strength in path.pending():
            coefs = self._equations.solve(path.target, strength, path.start(point), _EXACT, most)
            if self._equations.steps < most:
                self._keep_iterate(path, point, coefs[None], self._equations.steps)
                path.is_pending[point] &= strength == 0  # where only the gap can tell

    def by_cholesky(self, path: _Path) -> None:
        for point, strength in path.pending():
            coefs, conditioning = self._for_all_targets(strength, self._corrected_cholesky)
            if conditioning > CORRECTABLE:
                fits = self.system.checked(path.target, path.strengths[point], coefs[path.target, None])
                path.keep(point, fits)

    def by_dual_cholesky(self, path: _Path) -> None:
        for point, strength in path.pending():
            if strength > 0 or len(self.system.columns) >= self.problem.n_rows:
                dual = cast(DualSpectrum, self.spectrum) if strength > 0 else self._least_norm_dual
                duals, conditioning = self._for_all_targets(strength, dual.duals_by_cholesky)
                if conditioning > WELL_CONDITIONED:
                    fits = dual.fits(path.target, path.strengths[point], duals[path.target, None])
                    path.keep(point, fits, fits.gaps <= _ACCURATE * path.total)

    def by_svd(self, path: _Path) -> None:
        """The slowest, and right however nearly dependent the terms are."""
        system = self.system
        for point, strength in path.pending():
            singular = system.singular if strength > 0 else system.least_norm_singular
            coefs = singular.coefs(path.target, strength)
            neg_gradient, squares = system.measure(path.target, coefs[None])
            if strength == 0:  # what a float32 column's own rounding explains is no violation
                doubt = np.sqrt(squares) * self.problem.storage_rounding()[system.columns]
                neg_gradient = np.maximum(np.abs(neg_gradient) - doubt, 0)
            fits = system.checked(path.target, path.strengths[point], coefs[None], (neg_gradient, squares))
            path.keep(point, fits)

    def by_conjugate_gradients(self, path: _Path) -> None:
        """For what is too large to factor. Its answer stands, with its gap, even if that misses `tol`."""
        tol, max_iter, _ = self.stopping
        for point, strength in path.pending():
            coefs, steps = path.start(point), 0
            for accuracy in (1e-2 * tol, 1e-15):
                if path.is_pending[point]:
                    coefs = self._equations.solve(path.target, strength, coefs, accuracy, max_iter)
                    self._keep_iterate(path, point, coefs[None], steps := steps + self._equations.steps)

    def _keep_iterate(self, path: _Path, points: Indices, coefs: Floats, n_iter: int) -> None:
        measured = self._equations.neg_gradient(path.target, coefs)
        fits = self.system.checked(path.target, path.strengths[points], coefs, measured)
        # In a very close fit, tol times the target's squares would be large beside the residuals.
        enough = self.stopping.tol / 2 * np.minimum(path.total, fits.residual_squares / CLOSE_FIT_SHARE)
        path.keep(points, fits, fits.gaps <= enough, n_iter)

    def _for_all_targets(self, strength: float, solve: Callable[[float], Any]) -> tuple[Floats, float]:
        if strength not in self._last_solve:
            self._last_solve = {strength: solve(strength)}
        return self._last_solve[strength]

    def _corrected_cholesky(self, strength: float) -> tuple[Floats, float]:
        """With one step of iterative refinement from the rows, where the Gram matrix is ill-conditioned."""
        system, columns = self.system, self.system.columns
        coefs, (conditioning,) = system.by_cholesky(strength, self.problem.correlations[:, columns])
        if CORRECTABLE < conditioning <= WELL_CONDITIONED:
            try:
                neg_gradient = self.problem.rows.neg_gradient(EVERYTHING, columns, coefs)[0][:, columns]
            except RowsGoneError:  # a penalised fit then stands as it is, and least squares does not
                return coefs, conditioning if strength > 0 else 0
            coefs += system.by_cholesky(strength, neg_gradient - strength * system.weights * coefs)[0]
        return coefs, conditioning


class _Path:
    """One target's fits, as the methods fill them in."""

    def __init__(self, target: int, total: float, strengths: Floats, n_columns: int) -> None:
        self.target, self.total, self.strengths, size = target, total, strengths, len(strengths)
        self.coefs, self.gaps = np.zeros((size, n_columns)), np.zeros(size)
        self.squares, self.n_iter = np.full(size, total), np.ones(size, dtype=int)
        self.is_pending = np.full(size, total > 0 and n_columns > 0)

    def pending(self) -> Iterator[tuple[Indices, float]]:
        """Each unsettled point, as an array of one, with its strength."""
        points = np.flatnonzero(self.is_pending)[:, None]
        return ((point, self.strengths.item(point[0])) for point in points)

    def start(self, point: Indices) -> Floats:
        """A rough answer at this point if there is one, or else the answer before it.

        At strength 0, only a start from zero leads to the coefficients of least norm.
        """
        if self.strengths[point[0]] == 0 and self.n_iter[point[0]] == 1:
            return np.zeros(self.coefs.shape[1])
        return self.coefs[point[0] if self.coefs[point].any() else max(point[0] - 1, 0)]

    def keep(self, points: Indices | Mask, fits: RidgeFits, is_settled: Any = True, n_iter: int = 1) -> None:
        self.coefs[points], self.gaps[points], self.squares[points] = fits
        self.is_pending[points], self.n_iter[points] = np.logical_not(is_settled), n_iter


RIDGE_METHODS = {
    Method.LANCZOS: RidgeSolver.by_lanczos,
    Method.SPECTRUM: RidgeSolver.by_spectrum,
    Method.TRIAL_CONJUGATE_GRADIENTS: RidgeSolver.by_trial_conjugate_gradients,
    Method.CHOLESKY: RidgeSolver.by_cholesky,
    Method.DUAL_CHOLESKY: RidgeSolver.by_dual_cholesky,
    Method.SVD: RidgeSolver.by_svd,
    Method.CONJUGATE_GRADIENTS: RidgeSolver.by_conjugate_gradients,
}
