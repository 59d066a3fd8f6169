"""A least-squares loss ready to solve: held as moments where that pays, otherwise as the data itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.memory import fits_in_memory, require_memory
from fastreg._fitting.cancellation import RowsGoneError, repaired, squares_from_root, squares_from_rows
from fastreg._fitting.centred import CentredDesign, row_blocks
from fastreg._fitting.moments import Moments, moments_bytes, moments_of
from fastreg._fitting.objective import Solution
from fastreg._fitting.sample import EVERYTHING, Sample, Selection, require_finite
from fastreg._fitting.workers import Workers
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import qr_triangle
from fastreg._kernels.moments import CONSTANT_SHARE, origin_of

_ALWAYS_MOMENTS = 160  # terms
_MOMENTS_FOR_ANY_PATH = 800
_CHEAP_PRODUCTS = 1e7  # operations, about the overhead of a few working sets
_MOST_SPARSE_TERMS = (1200, 2400)  # from few stored entries, which make iterative descent cheap, to many
_MOST_SPARSE_TERMS_TO_FACTOR = 6000
_LEAST_TERMS_TO_ITERATE = 1000
_STEP_COST = 100  # of conjugate gradients for each stored entry, where factoring costs terms ** 3
_FEWEST_STEPS = 50
SPARE_BYTES = 2**29


@dataclass
class Problem:
    """The loss |y - Z b|^2 for each target y, with Z and y weighted, and centred if there is an intercept.

    Arrays over columns cover the terms, in stored order, and then the targets.
    """

    weight: float
    n_rows: int
    means: Floats  # zeros without an intercept
    squares: Floats
    correlations: Floats  # y.T @ Z
    fit_intercept: bool
    workers: Workers
    products: Floats | None = None  # Z.T @ Z above the correlations, when held as moments
    find_rows: Callable[[], Sample] | None = None  # None when the rows were seen only in passing
    # Each term's machine epsilon where its column was narrower than float64, else 0. Few fits ask.
    find_precisions: Callable[[], Floats | float] = float

    @classmethod
    def from_moments(
        cls,
        moments: Moments,
        n_rows: int,
        fit_intercept: bool,
        workers: Workers,
        find_rows: Callable[[], Sample] | None,
    ) -> "Problem":
        held = moments if fit_intercept else moments.about_zero()
        figures = (float(held.weight), n_rows, held.means, held.squares, held.products[held.n_terms :])
        return cls(*figures, fit_intercept, workers, held.products, find_rows)

    @classmethod
    def from_sample(
        cls, sample: Sample, use_moments: bool, fit_intercept: bool, workers: Workers
    ) -> "Problem":
        if use_moments:
            moments = moments_of(sample, workers)
            return cls.from_moments(moments, sample.n_rows, fit_intercept, workers, lambda: sample)
        return _summarise(sample, fit_intercept, workers)

    @property
    def n_terms(self) -> int:
        return self.correlations.shape[1]

    @property
    def gram(self) -> Floats:
        assert self.products is not None
        return self.products[: self.n_terms]

    @cached_property
    def sample(self) -> Sample:
        if self.find_rows is None:
            raise RowsGoneError(
                "The terms are too nearly dependent to fit from one pass over chunks. Use a larger penalty, "
                "remove redundant columns, or fit the data in memory."
            )
        return self.find_rows()

    @cached_property
    def design(self) -> CentredDesign:
        return CentredDesign.of(self.sample, self.means[: self.n_terms], self.workers)

    @cached_property
    def targets(self) -> Floats:
        """The centred, weighted targets, as rows."""
        return _centred_targets(self.sample, self.means[self.n_terms :], self.design)

    def as_moments(self) -> "Problem":
        problem = Problem.from_sample(self.sample, True, self.fit_intercept, self.workers)
        return replace(problem, find_precisions=self.find_precisions)

    def gram_on(self, columns: Indices) -> Floats:
        if self.products is None:
            return self.design.take(columns).gram()
        return self.gram.take(columns, 0).take(columns, 1)

    def storage_rounding(self) -> Floats:
        """For each term, the norm of what a dtype narrower than float64 may have rounded away."""
        terms = slice(self.n_terms)
        return self.find_precisions() * np.hypot(
            np.sqrt(self.squares[terms]), self.means[terms] * self.weight**0.5
        )

    def on_rows(self, rows: slice) -> "Problem":
        """The same centring on a run of the rows, so that a pass needs little memory."""
        if rows.start == 0 and rows.stop >= self.sample.n_rows:
            return self
        return replace(self, find_rows=partial(self.sample.take, rows))

    @cached_property
    def triangle(self) -> Floats:
        """R of the QR factorisation of [Z y]. Unlike the moments, it does not square the condition number."""
        n_rows, width = self.sample.n_rows, len(self.means)
        blocks = row_blocks(n_rows, width, least_rows=4 * width)
        self._require_room_to_factor(min(n_rows, blocks[0].stop + width))

        def stack(*parts: Floats) -> Floats:
            cost = 2.0 * sum(map(len, parts)) * width**2
            return self.workers.run_lapack(lambda: qr_triangle(np.vstack(parts)), cost)

        def absorb(triangle: Floats, rows: slice) -> Floats:
            return stack(triangle, self.on_rows(rows)._to_array())

        cost = 4.0 * n_rows * width**2
        shares = self.workers.map(
            lambda share: reduce(absorb, blocks[share], np.empty((0, width))),
            self.workers.split(len(blocks), cost),
            cost,
        )
        return shares[0] if len(shares) == 1 else stack(*shares)

    def root(self) -> Floats:
        """A short matrix with the cross-products of [Z y]: the triangle, unless the rows are as few."""
        if self.find_rows is None or self.sample.n_rows > len(self.means):
            return self.triangle
        self._require_room_to_factor(self.sample.n_rows)
        return self._to_array()

    def _to_array(self) -> Floats:
        return np.hstack([self.design.to_array(), self.targets.T])

    def _require_room_to_factor(self, n_rows: int) -> None:
        require_memory(
            24.0 * len(self.means) * n_rows,
            f"A QR factorisation of {self.n_terms:,} nearly dependent terms",
            "Remove redundant columns, or use a larger ridge penalty.",
        )

    def residuals(self, target: int | slice, columns: Selection, coefs: Floats) -> Floats:
        """Weighted residuals from the data, a row for each row of coefficients."""
        return self.targets[target] - self.design.take(columns).combine(coefs)

    def slopes(self, target: int, columns: Selection, coefs: Floats) -> tuple[Floats, Floats]:
        """For each row of coefficients on these columns: Z.T @ residual, and residual @ residual."""
        if self.products is None:
            residuals = self.residuals(target, columns, coefs)
            return self.design.correlate(residuals), np.square(residuals).sum(axis=1)
        slopes = self.correlations[target] - matmul(coefs, self.gram[columns])
        return slopes, self.residual_squares(target, columns, coefs, slopes[:, columns])

    def residual_squares(self, target: int, columns: Selection, coefs: Floats, slopes: Floats) -> Floats:
        """Without the rows, from the slopes on these columns."""
        explained = (coefs * (self.correlations[target, columns] + slopes)).sum(axis=1)
        return np.maximum(self.squares[self.n_terms + target] - explained, 0)

    def exact_squares(self, target: int | None, columns: Selection, coefs: Floats) -> Floats:
        """Residual squares from the rows or their QR triangle. A target of None is all zeros."""
        if self.find_rows is None:
            return squares_from_root(self.triangle, self.n_terms, target, columns, coefs)
        return squares_from_rows(self.design, 0.0 if target is None else self.targets[target], columns, coefs)

    def exact_slopes(self, target: int, coefs: Floats) -> Floats:
        """Z.T @ residual in the same way, for one coefficient of each term."""
        if self.find_rows is None:
            terms, targets = np.hsplit(self.triangle, [self.n_terms])
            return matmul(targets[:, target] - matmul(coefs[None], terms.T), terms)[0]
        return self.design.correlate(self.residuals(target, EVERYTHING, coefs[None]))[0]

    def with_exact_squares(self, target: int, solution: Solution) -> Solution:
        """Mends the solution's residual squares, in place, where moments have lost their digits."""
        columns, coefs, n_terms = solution.columns, solution.coefs, self.n_terms
        total, term_squares = self.squares.item(n_terms + target), self.squares[:n_terms][columns]
        repaired(
            solution.residual_squares,
            total,
            term_squares,
            coefs,
            lambda points: self.exact_squares(target, columns, coefs[points]),
        )
        return solution

    def magnitudes(self, target: int, columns: Selection, coefs: Floats) -> Floats:
        """For each row of coefficients, the sum of the norms that its residual is a difference of."""
        norms = np.sqrt(self.squares)
        return (np.abs(coefs) * norms[: self.n_terms][columns]).sum(axis=1) + norms[self.n_terms + target]

    def intercepts(self, target: int, columns: Selection, coefs: Floats) -> Floats:
        means = self.means[: self.n_terms][columns]
        return self.means[self.n_terms + target] - coefs.dot(means)


def prefers_moments(sample: Sample, *, whole_gram: bool, few_terms: bool = False, copies: int = 2) -> bool:
    """Whether to form all cross-products at once, rather than work from the data.

    `whole_gram` says that every term will be in the model, as in ridge; `few_terms`, that only one
    penalised fit is wanted. `copies` is how many sets of moments would be held together.
    """
    design, n_terms = sample.design, sample.design.n_terms
    n_bytes = copies * moments_bytes(n_terms, sample.targets.shape[1])
    if not fits_in_memory(n_bytes) or n_bytes > max(SPARE_BYTES, 2 * design.dense.nbytes) * (1 + whole_gram):
        return False
    if whole_gram and few_terms and steps_before_factoring(sample):
        return False
    if whole_gram:
        affordable = n_terms - design.dense.shape[1] <= _MOST_SPARSE_TERMS_TO_FACTOR
        return affordable and n_terms <= max(sample.n_rows, 32)
    if n_terms <= _ALWAYS_MOMENTS:
        return True
    if few_terms and design.sparse is None and sample.targets.shape[1] == 1:
        return sample.n_rows * n_terms**2 <= _CHEAP_PRODUCTS
    if n_terms <= _MOMENTS_FOR_ANY_PATH:
        return True
    most_sparse = np.clip(np.sqrt(60 * sample.n_rows * sample.entries_per_row), *_MOST_SPARSE_TERMS)
    return n_terms <= 1.5 * sample.n_rows and n_terms - design.dense.shape[1] <= most_sparse


def steps_before_factoring(sample: Sample) -> int:
    """The steps of conjugate gradients that cost as much as one ridge by Cholesky; 0 if too few to try."""
    n_terms = sample.design.n_terms
    if not _LEAST_TERMS_TO_ITERATE < n_terms <= sample.n_rows / 5 or sample.targets.shape[1] > 1:
        return 0
    steps = int(n_terms**3 / (_STEP_COST * sample.n_rows * (1 + sample.entries_per_row)))
    return steps if steps >= _FEWEST_STEPS else 0


def _centred_targets(sample: Sample, means: Floats, design: CentredDesign) -> Floats:
    return np.ascontiguousarray((sample.targets[sample.rows] - means).T * design.root_weights)


def _summarise(sample: Sample, fit_intercept: bool, workers: Workers) -> Problem:
    """Means, squares and correlations from one pass over the data, without any cross-products."""
    n_terms, n_dense, weight = sample.design.n_terms, sample.design.dense.shape[1], sample.weight
    origin = np.zeros(n_terms + sample.targets.shape[1])
    if fit_intercept:
        origin[:n_dense] = origin_of(sample.design.dense, sample.rows, sample.weights)
        origin[n_terms:] = origin_of(sample.targets, sample.rows, sample.weights)
    design = CentredDesign.of(sample, origin[:n_terms], workers)
    targets = _centred_targets(sample, origin[n_terms:], design)
    raw = np.concatenate([np.zeros(n_terms), np.einsum("ij,ij->i", targets, targets)])
    products = design.correlate(np.vstack([targets, design.root_weights]), dense_squares=raw)
    if design.sparse is not None:
        raw[n_dense:n_terms] = design.sparse.power(2).sum(axis=0)
    require_finite(raw)

    sums = np.concatenate([products[-1], (targets * design.root_weights).sum(axis=1)]) * fit_intercept
    offset = sums / weight
    squares = raw - sums * offset
    squares[squares <= CONSTANT_SHARE * raw] = 0
    correlations = products[:-1] - np.outer(sums[n_terms:], offset[:n_terms])
    figures = (weight, sample.n_rows, origin + offset, squares, correlations)
    problem = Problem(*figures, fit_intercept, workers, None, lambda: sample)
    problem.design = replace(design, centres=problem.means[:n_terms])
    return problem
