"""The squared error in its two forms, a Gram matrix or the rows themselves, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import EVERYTHING, Floats, RowsGoneError, Selection, Workers
from fastreg._data.dataset import Dataset
from fastreg._kernels.accumulator import CONSTANT_SHARE, origin_of
from fastreg._kernels.blas import matmul
from fastreg._kernels.checks import points_below
from fastreg._problem.centred import CentredRows
from fastreg._problem.moments import Moments

# Residual squares from a Gram matrix are a difference of much larger sums. Above these shares of the
# sums, they have about eight good digits, and about four.
AMPLE_SHARE, _LEAST_SHARE = 1e-8, 1e-12


class Context(NamedTuple):
    """What all the problems of one fit share."""

    fit_intercept: bool
    workers: Workers
    # Each term's machine epsilon where its column was narrower than float64, else 0. Few fits ask.
    find_precisions: Callable[[], Floats | float] = float
    has_all_rows: bool = True  # False for a stream, whose rows are slow to get, and only a centred triangle
    has_many_levels: bool = False  # or as many columns that are nearly all zeros


class Problem(ABC):
    """|y - Z b|^2 for each target y, where Z and y are weighted, and centred if there is an intercept.

    `means` and `squares` cover the terms, in stored order, and then the targets. `correlations` is y.T @ Z.
    Methods take coefficients as rows, on some `columns` of Z, and give a result for each row.
    """

    _dot: Any = staticmethod(np.ndarray.dot)  # of rows of coefficients with one number for each term

    def __init__(
        self, weight: Any, n_rows: Any, means: Floats, squares: Floats, correlations: Floats, context: Context
    ) -> None:
        self.weight, self.n_rows, self.correlations = weight, n_rows, correlations
        self.means, self.squares, self.n_terms = means, squares, correlations.shape[-1]
        self.term_squares, self.target_squares = squares[..., : self.n_terms], squares.T[self.n_terms :]
        self.fit_intercept, self.workers, self._context = context.fit_intercept, context.workers, context
        self.has_all_rows, self.has_many_levels = context.has_all_rows, context.has_many_levels

    @cached_property
    def rows(self) -> CentredRows:
        """For what needs more digits than cross-products have. A subclass makes them, or assigns them."""
        raise NotImplementedError

    @abstractmethod
    def gram_on(self, columns: Selection) -> Floats:
        """Z[:, columns].T @ Z[:, columns]. It is a copy, unless `columns` is a slice."""

    @abstractmethod
    def neg_gradient(self, target: int, columns: Selection, coefs: Floats) -> tuple[Floats, Floats]:
        """Z.T @ residual over all the terms, and residual @ residual."""

    @cached_property
    def products(self) -> Floats:
        """[Z y].T @ Z"""
        return np.vstack([self.gram_on(EVERYTHING), self.correlations])

    def detached(self) -> Callable[[Workers], Problem]:
        """A way to make this problem again after the fit, whatever has become of the caller's arrays."""
        own, fit_intercept = self.rows.data.copied(), self.fit_intercept
        return lambda workers: RowProblem(own, Context(fit_intercept, workers))

    def residual_squares(self, target: int, columns: Selection, coefs: Floats, on_columns: Floats) -> Floats:
        """Without the rows, from the negative gradient `on_columns`."""
        explained = (coefs * (self.correlations[target][..., columns] + on_columns)).sum(axis=1)
        return np.maximum(self.target_squares[target] - explained, 0)

    def exact_squares(self, target: int, columns: Selection, coefs: Floats, points: list[int]) -> Floats:
        """The residual squares of some rows of `coefs`, to full precision."""
        return self.rows.residual_squares(target, columns, coefs[points])

    def all_residuals(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Given a row of coefficients for each target: the weighted residuals, and their squares' sum."""
        residuals, sums, end = np.empty((len(coefs), self.n_rows)), np.zeros(len(coefs)), 0
        for block in self.rows.blocks():
            own = block.residuals(EVERYTHING, EVERYTHING, coefs)
            sums += np.einsum("ij,j->i", own, block.design.root_weights)
            residuals[:, end : (end := end + own.shape[1])] = own
        return residuals, self._centred_squares(residuals, sums)

    def _centred_squares(self, residuals: Floats, weighted_sums: Floats) -> Floats:
        """Means are rounded, which shifts all residuals alike: by 1e-7, if a mean is 1e9."""
        shift = weighted_sums * (weighted_sums / self.weight) * self.fit_intercept
        return np.maximum(np.einsum("...i,...i->...", residuals, residuals) - shift, 0)

    def intercepts(self, target: int | slice, columns: Selection, coefs: np.ndarray) -> Floats:
        means = self.means.T  # by column, even in a batch
        return means[self.n_terms :][target] - self._dot(coefs, means[: self.n_terms][columns])

    def magnitudes(self, target: int, columns: Selection, coefs: Floats) -> Floats:
        """The sum of the norms that a residual is a difference of. Its rounding is in proportion."""
        norms = np.sqrt(self.term_squares[..., columns])
        return (np.abs(coefs) * norms).sum(axis=1) + np.sqrt(self.target_squares[target])

    def storage_rounding(self) -> Floats:
        """For each term, the norm of what a dtype narrower than float64 may have rounded away."""
        mean_norms = (self.means.T[: self.n_terms] * self.weight**0.5).T
        return self._context.find_precisions() * np.hypot(np.sqrt(self.term_squares), mean_norms)


class GramProblem(Problem):
    """Held as moments, so that no later step depends on the number of rows. It suits tall data."""

    def __init__(
        self, moments: Moments, n_rows: Any, context: Context, find_rows: Callable[[], Dataset]
    ) -> None:
        """For a stream, `find_rows` gives their QR triangle, or raises `RowsGoneError`."""
        held = moments if context.fit_intercept else moments.about_zero()
        self.moments, self.products, self._find_rows = moments, held.products, find_rows
        correlations = held.products.swapaxes(0, -2)[held.n_terms :]
        weight = held.weight if held.weight.ndim else float(held.weight)
        super().__init__(weight, n_rows, held.means, held.squares, correlations, context)

    @cached_property
    def rows(self) -> CentredRows:
        return CentredRows(self._find_rows(), self.means * self.has_all_rows, self.workers)

    def gram_on(self, columns: Selection) -> Floats:
        gram = self.products[..., : self.n_terms, :]
        return gram if isinstance(columns, slice) else gram.take(columns, -2).take(columns, -1)

    def neg_gradient(self, target: int, columns: Selection, coefs: Floats) -> tuple[Floats, Floats]:
        neg_gradient = self.correlations[target] - self._times_gram(columns, coefs)
        return neg_gradient, self.residual_squares(target, columns, coefs, neg_gradient[:, columns])

    def _times_gram(self, columns: Selection, coefs: Floats) -> Floats:
        return matmul(coefs, self.products[: self.n_terms][columns])


class RowProblem(Problem):
    """Held as the data itself, without cross-products between terms. It suits wide data."""

    def __init__(self, data: Dataset, context: Context) -> None:
        n_terms, n_dense, weight = data.design.n_terms, data.design.dense.shape[1], data.weight
        origin = np.zeros(n_terms + data.n_targets)
        if context.fit_intercept:
            origin[:n_dense] = origin_of(data.design.dense, data.rows, data.arguments.weights)
            origin[n_terms:] = origin_of(data.arguments.targets, data.rows, data.arguments.weights)
        # One pass about the origin gives the sums, the squares and the correlations.
        self.rows = CentredRows(data, origin, context.workers)
        design, targets = self.rows.design, self.rows.targets()
        raw = np.concatenate([np.zeros(n_terms), np.einsum("ij,ij->i", targets, targets)])
        products = design.correlate(np.vstack([targets, design.root_weights]), dense_squares=raw)
        if design.sparse is not None:
            raw[n_dense:n_terms] = design.sparse.power(2).sum(axis=0)
        data.require_finite(raw)

        sums = np.append(products[-1], (targets * design.root_weights).sum(axis=1)) * context.fit_intercept
        offset = sums / weight
        squares = raw - sums * offset
        squares[squares <= CONSTANT_SHARE * raw] = 0
        correlations = products[:-1] - np.outer(sums[n_terms:], offset[:n_terms])
        origin += offset  # which centres `rows` and its design at the means
        super().__init__(weight, data.n_rows, origin, squares, correlations, context)

    def gram_on(self, columns: Selection) -> Floats:
        return self.rows.design.take(columns).gram()

    def neg_gradient(self, target: int, columns: Selection, coefs: Floats) -> tuple[Floats, Floats]:
        return self.rows.neg_gradient(target, columns, coefs)


def repair_squares(residual_squares: Floats, sums: Sequence[Floats], exactly: Callable[..., Floats]) -> bool:
    """Recompute in place the residual squares that lost their digits. False if some could only be NaN.

    `sums` are the squares of the target and of the terms, and the coefficients. `exactly` is given points.
    """
    try:
        if short := points_below(AMPLE_SHARE, residual_squares, *sums):
            residual_squares[short] = exactly(short)
    except RowsGoneError:
        residual_squares[lost := points_below(_LEAST_SHARE, residual_squares, *sums)] = np.nan
        return not lost
    return True
