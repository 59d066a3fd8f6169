"""Ridge paths: Cholesky for a few alphas, a spectrum for many, Krylov methods when neither fits."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.memory import fits_in_memory, require_memory
from fastreg._fitting.cancellation import RowsGoneError
from fastreg._fitting.centred import row_blocks
from fastreg._fitting.krylov import NormalEquations
from fastreg._fitting.objective import Objective, Solution
from fastreg._fitting.problem import Problem, prefers_moments, steps_before_factoring
from fastreg._fitting.sample import EVERYTHING
from fastreg._fitting.spectra import DualSpectrum, PrimalSpectrum, SingularSpectrum
from fastreg._kernels.lapack import solve_definite
from fastreg._kernels.path import CLOSE_FIT_SHARE, SLOPE_ROUNDING

# Reciprocal condition numbers. Above the first a solve is right to 8 digits; above the second, one
# correction from the data makes it so.
WELL_CONDITIONED = 1e-8
_CORRECTABLE = 1e-12
_ACCURATE = 1e-10  # a larger relative gap sends a fit on to the next, more careful method
_AS_GOOD_AS_CHOLESKY = 1e-14  # the relative residual of conjugate gradients
_MOST_CHOLESKY_ALPHAS = 4
_MOST_ELIMINATED = 100  # unpenalised terms, each of which costs Lanczos a product and a dense row
_MOST_SPARSE_DUAL_ROWS = 3000
_SPECTRUM_BYTES = 48.0  # for each entry of the cross-products

Fits = tuple[Floats, Floats, Floats]  # for each alpha: coefficients, absolute gap, residual squares


def spectrum_fits(size: int) -> bool:
    return fits_in_memory(_SPECTRUM_BYTES * size**2)


class RidgeSolver:
    """For all the targets of one problem. `strengths` are alphas on the scale of the sum of squares."""

    def __init__(self, problem: Problem, objective: Objective, *, exact_spectrum: bool = False) -> None:
        self.problem, self.objective, self.exact_spectrum = problem, objective, exact_spectrum
        squares = problem.squares[: problem.n_terms]
        self._columns = np.flatnonzero((squares > 0) & (objective.lower < objective.upper))
        self._squares = squares[self._columns]
        self._weights = objective.ridge_weights(problem.weight, squares)[self._columns]
        self._solved: dict[float, tuple[Floats, float]] = {}
        self._iterative = problem.products is None and not exact_spectrum and not self._dual_is_affordable()

    def scale(self, target: int) -> float:
        """Strength divided by alpha."""
        problem = self.problem
        return float(self.objective.ridge_scale(problem.weight, problem.squares[problem.n_terms + target]))

    def alpha_range(self, target: int) -> tuple[float, float]:
        """From an alpha that shrinks every direction to almost nothing, to one that hardly shrinks any."""
        if self._iterative:
            penalised = self._weights > 0
            trace = (self._squares[penalised] / self._weights[penalised]).sum()
            values = np.array([trace / max(1, min(self.problem.n_rows, int(penalised.sum())))])
        else:
            values = self.spectrum.significant_values
        if not values.any():
            values = np.ones(1)
        return 1e3 * values.max() / self.scale(target), 1e-4 * values.min() / self.scale(target)

    @cached_property
    def spectrum(self) -> PrimalSpectrum | DualSpectrum:
        if self.problem.products is not None:
            return PrimalSpectrum(self.problem, self._columns, self._weights, self.exact_spectrum)
        return self._dual_spectrum(self._weights)

    def _dual_spectrum(self, weights: Floats) -> DualSpectrum:
        n_rows = self.problem.design.n_rows
        purpose = f"The cross-products of {n_rows:,} rows"
        require_memory(_SPECTRUM_BYTES * n_rows**2, purpose, "Use k-fold cross-validation.")
        return DualSpectrum(self.problem, self._columns, weights, self.exact_spectrum)

    @property
    def spectrum_size(self) -> int:
        """The side of the matrix that a path reduces, or 0 if it iterates."""
        if self._iterative:
            return 0
        return self.problem.design.n_rows if self.problem.products is None else len(self._columns)

    def degrees_of_freedom(self, target: int, alphas: Floats) -> Floats:
        if self._iterative:
            return np.full(len(alphas), np.nan)
        values = self.spectrum.significant_values
        return self.spectrum.n_free + (values / (values + alphas[:, None] * self.scale(target))).sum(axis=1)

    def leave_one_out(self, target: int, alphas: Floats) -> Floats:
        return self.spectrum.leave_one_out(target, alphas * self.scale(target))

    def path(self, target: int, alphas: Floats) -> Solution:
        problem, strengths = self.problem, alphas * self.scale(target)
        require_memory(
            32.0 * len(alphas) * problem.n_terms,
            f"A ridge path of {len(alphas):,} alphas on {problem.n_terms:,} terms",
            "Ask for fewer alphas.",
        )
        total = problem.squares[problem.n_terms + target]
        coefs, gaps = np.zeros((len(alphas), len(self._columns))), np.zeros(len(alphas))
        squares, rounds = np.full(len(alphas), total), np.ones(len(alphas))
        if total > 0 and len(self._columns):
            easy = self._suits_spectrum(strengths)
            rough = easy.copy()
            if easy.any():
                coefs[easy], gaps[easy], squares[easy] = self._by_spectrum(target, strengths[easy])
                rounds[easy] = self._equations.steps if self._iterative else 1
                easy &= gaps <= (self._enough(total, squares) if self._iterative else _ACCURATE * total)
            for point in np.flatnonzero(~easy).tolist():
                if self._iterative:
                    start = coefs[point if rough[point] else max(point - 1, 0)]
                    fit, rounds[point] = self._by_conjugate_gradients(target, strengths[point], start)
                else:
                    fit = self._directly(target, strengths[point])
                coefs[point], gaps[point], squares[point] = (figure[0] for figure in fit)
            gaps /= total / 2
        problem.workers.advance(len(alphas))
        columns = EVERYTHING if len(self._columns) == problem.n_terms else self._columns
        intercepts = problem.intercepts(target, columns, coefs)
        return Solution(alphas, columns, coefs, intercepts, gaps, squares, rounds)

    def _enough(self, total: float, residual_squares: Floats) -> Floats:
        """The gap at which iteration stops. A dominant term would make tol large beside the residuals."""
        return self.objective.tol / 2 * np.minimum(total, residual_squares / CLOSE_FIT_SHARE)

    def _dual_is_affordable(self) -> bool:
        design = self.problem.design
        is_small = design.n_rows <= max(_MOST_SPARSE_DUAL_ROWS, design.n_dense)
        return is_small and spectrum_fits(design.n_rows)

    def _suits_spectrum(self, strengths: Floats) -> np.ndarray:
        if len(strengths) <= _MOST_CHOLESKY_ALPHAS or not self._weights.any():
            return np.zeros(len(strengths), dtype=bool)
        if self._iterative:
            return (strengths > 0) & ((self._weights == 0).sum() <= _MOST_ELIMINATED)
        values = self.spectrum.values
        least, most = values.min(initial=np.inf), values.max(initial=0)
        return (strengths > 0) & (least + strengths > WELL_CONDITIONED / 10 * most)

    def _by_spectrum(self, target: int, strengths: Floats) -> Fits:
        if self._iterative:
            return self._by_lanczos(target, strengths)
        if isinstance(self.spectrum, DualSpectrum):
            return self.spectrum.fits(target, strengths, self.spectrum.duals(target, strengths))
        return self._judged(target, strengths, self.spectrum.coefs(target, strengths))

    def _directly(self, target: int, strength: float) -> Fits:
        if self.problem.products is None:
            return self._by_dual_cholesky(target, strength) or self._by_svd(target, strength)
        coefs = self._by_cholesky(target, strength)
        if coefs is None:
            return self._by_svd(target, strength)
        if self.problem.find_rows is None and self._solved[strength][1] <= WELL_CONDITIONED:
            # No rows could correct it. The moments' answer stands only if the source has no QR factor.
            with suppress(RowsGoneError):
                return self._by_svd(target, strength)
        return self._judged(target, np.array([strength]), coefs[None])

    def _by_svd(self, target: int, strength: float) -> Fits:
        if strength > 0:
            return self._judged(target, np.array([strength]), self._singular.coefs(target, strength)[None])
        coefs, stored = self._singular_unpenalised.coefs(target, 0), self.problem.storage_rounding()
        return self._judged(target, np.zeros(1), coefs[None], stored[self._columns])

    def _by_dual_cholesky(self, target: int, strength: float) -> Fits | None:
        problem = self.problem
        if strength == 0 and len(self._columns) < problem.design.n_rows:
            return None
        spectrum = self.spectrum if strength > 0 else self._dual_unpenalised
        assert isinstance(spectrum, DualSpectrum)
        if strength not in self._solved:
            self._solved = {strength: spectrum.duals_by_cholesky(strength)}
        duals, conditioning = self._solved[strength]
        if conditioning <= WELL_CONDITIONED:
            return None
        fit = spectrum.fits(target, np.array([strength]), duals[target, None])
        return fit if fit[1][0] <= _ACCURATE * problem.squares[problem.n_terms + target] else None

    def _by_cholesky(self, target: int, strength: float) -> Floats | None:
        """None when the moments cannot give the answer."""
        problem = self.problem
        if strength not in self._solved:
            coefs, conditioning = self._solve(strength, problem.correlations[:, self._columns])
            if _CORRECTABLE < conditioning <= WELL_CONDITIONED and problem.find_rows is not None:
                residuals = problem.residuals(EVERYTHING, self._columns, coefs)
                slopes = problem.design.correlate(residuals)[:, self._columns]
                coefs += self._solve(strength, slopes - strength * self._weights * coefs)[0]
            self._solved = {strength: (coefs, conditioning)}
        coefs, conditioning = self._solved[strength]
        uncorrected = problem.find_rows is None and strength == 0
        return coefs[target] if conditioning > (WELL_CONDITIONED if uncorrected else _CORRECTABLE) else None

    def _solve(self, strength: float, sides: Floats) -> tuple[Floats, float]:
        system = self.problem.gram_on(self._columns)
        system[np.diag_indices(len(system))] += strength * self._weights
        sides, run = np.array(sides, order="C"), self.problem.workers.run_lapack
        return sides, run(lambda: solve_definite(system[None], sides[None]), len(system) ** 3 / 3)[0]

    @cached_property
    def _singular(self) -> SingularSpectrum:
        return SingularSpectrum(self.problem, self._columns, self._weights)

    @cached_property
    def _singular_unpenalised(self) -> SingularSpectrum:
        # At alpha 0 the weights only choose among equally good fits; these make the choice free of units.
        return SingularSpectrum(self.problem, self._columns, self._squares, self.problem.storage_rounding())

    @cached_property
    def _dual_unpenalised(self) -> DualSpectrum:
        return self._dual_spectrum(self._squares)

    @cached_property
    def _equations(self) -> NormalEquations:
        return NormalEquations(self.problem, self._columns, self._weights)

    def _by_lanczos(self, target: int, strengths: Floats) -> Fits:
        coefs = self._equations.solve_all(
            target, strengths, 1e-2 * self.objective.tol, self.objective.max_iter
        )
        gaps, squares = np.empty((2, len(coefs)))
        for points in row_blocks(len(coefs), max(coefs.shape[1], self.problem.n_rows), least_rows=8):
            _, gaps[points], squares[points] = self._judged(target, strengths[points], coefs[points])
        return coefs, gaps, squares

    def _by_conjugate_gradients(self, target: int, strength: float, start: Floats) -> tuple[Fits, int]:
        problem, steps = self.problem, 0
        patience = steps_before_factoring(problem.sample)
        if patience and prefers_moments(problem.sample, whole_gram=True):
            return self._iterate_or_factor(target, strength, start, min(patience, self.objective.max_iter))
        for accuracy in (1e-2 * self.objective.tol, 1e-15):
            start = self._equations.solve(target, strength, start, accuracy, self.objective.max_iter)
            steps += self._equations.steps
            fit = self._judged(target, np.array([strength]), start[None])
            if fit[1] <= self._enough(problem.squares[problem.n_terms + target], fit[2]):
                break
        return fit, steps

    def _iterate_or_factor(self, target: int, strength: float, start: Floats, most: int) -> tuple[Fits, int]:
        """Iteration stands in for Cholesky only if it is soon as accurate."""
        if strength > 0:
            coefs = self._equations.solve(target, strength, start, _AS_GOOD_AS_CHOLESKY, most)
            if self._equations.steps < most:
                return self._judged(target, np.array([strength]), coefs[None]), self._equations.steps
        return RidgeSolver(self.problem.as_moments(), self.objective)._directly(target, strength), 1

    def _judged(self, target: int, strengths: Floats, coefs: Floats, rounding: Floats | None = None) -> Fits:
        """With the residual as the dual point, the gap is sum(pull^2 / ridge) / 2.

        `rounding` is a norm within which each term is itself in doubt.
        """
        problem, norms = self.problem, np.sqrt(self._squares)
        if self._iterative:
            slopes, squares = self._equations.slopes(target, coefs)
        else:
            slopes, squares = problem.slopes(target, self._columns, coefs)
            slopes = slopes[:, self._columns]
        ridge = strengths[:, None] * self._weights
        magnitude = problem.magnitudes(target, self._columns, coefs)
        pulls = np.abs(slopes - ridge * coefs) - SLOPE_ROUNDING * np.outer(magnitude, norms)
        if rounding is not None:
            pulls -= np.sqrt(squares)[:, None] * rounding
        with np.errstate(divide="ignore", over="ignore"):
            gaps = np.divide(pulls**2, ridge, out=np.zeros(ridge.shape), where=pulls > 0).sum(axis=1)
        # The dual point zero bounds the gap by the objective itself.
        return coefs, np.minimum(gaps, squares + (ridge * coefs**2).sum(axis=1)) / 2, squares
