"""What is kept of rows that are seen only in passing, and the problems made from it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.memory import fits_in_memory
from fastreg._fitting.dependence import Dependence
from fastreg._fitting.moments import Moments, moments_by_set, moments_of
from fastreg._fitting.problem import Problem
from fastreg._fitting.sample import Sample
from fastreg._fitting.workers import Workers
from fastreg._kernels.lapack import pivoted_cholesky, qr_triangle, solve_upper

# A column is clear of some others if they leave this share of its squares unexplained.
_CLEAR = 1e-3
_MOST_TERMS_FOR_PLAIN_QR = 32
MOST_TERMS_FACTORED_IN_CASE = 500
# Residual squares as a share of the sums that they are a difference of. Later rows may lower it a great deal.
_CLOSE_FIT = 1e-5


@dataclass(slots=True)
class Digest:
    moments: Moments
    # R with R.T @ R = [Z y].T @ [Z y], centred. It keeps the digits that the moments lose by squaring.
    root: Floats | None = None

    def merge(self, other: "Digest") -> "Digest":
        ours, theirs = self.moments, other.moments
        merged = ours.merge(theirs)
        if self.root is None or other.root is None:
            return Digest(merged)
        gap = (theirs.origin - ours.origin) + (theirs.offset - ours.offset)
        between = gap * np.sqrt(ours.weight * (theirs.weight / merged.weight))
        return Digest(merged, _joint_triangle(self.root, other.root, between))

    def arranged(self, places: Indices, n_terms: int) -> "Digest":
        """Term i moves to places[i], or is left out if that is -1. The other terms are columns of zeros."""
        moments, n_targets = self.moments, len(self.moments.squares) - len(places)
        old_terms = np.flatnonzero(places >= 0)
        old = np.append(old_terms, len(places) + np.arange(n_targets))
        new = np.append(places[old_terms], n_terms + np.arange(n_targets))

        def moved(by_column: Floats) -> Floats:
            result = np.zeros((*by_column.shape[:-1], n_terms + n_targets))
            result[..., new] = by_column[..., old]
            return result

        products = np.zeros((n_terms + n_targets, n_terms))
        products[np.ix_(new, places[old_terms])] = moments.products[np.ix_(old, old_terms)]
        origin, offset, squares = map(moved, (moments.origin, moments.offset, moments.squares))
        root = None if self.root is None else moved(self.root)
        return Digest(Moments(moments.weight, origin, offset, squares, products), root)

    def agrees_with(self, other: "Digest") -> bool:
        """Whether the moments differ by no more than the order of the rows could explain."""
        ours, theirs = self.moments, other.moments
        norms = np.sqrt(np.abs(ours.squares))
        differences_and_scales = (
            (ours.weight - theirs.weight, ours.weight),
            ((ours.means - theirs.means) * ours.weight**0.5, norms + np.abs(ours.means) * ours.weight**0.5),
            (ours.squares - theirs.squares, norms**2),
            (ours.products - theirs.products, np.outer(norms, norms[: ours.n_terms])),
        )
        return all((np.abs(difference) <= 1e-9 * scale).all() for difference, scale in differences_and_scales)

    def triangle(self, fit_intercept: bool) -> Floats:
        assert self.root is not None
        means = [] if fit_intercept else [np.sqrt(self.moments.weight) * self.moments.means]
        return _joint_triangle(self.root, *means)


@dataclass(kw_only=True)
class RowlessProblem(Problem):
    """Its rows are gone, but its source may still have a way to the QR triangle."""

    find_triangle: Callable[[], Floats]

    @classmethod
    def of(cls, problem: Problem, find_triangle: Callable[[], Floats]) -> "RowlessProblem":
        held = {field.name: getattr(problem, field.name) for field in fields(problem)}
        return cls(**held, find_triangle=find_triangle)

    @cached_property
    def triangle(self) -> Floats:
        return self.find_triangle()


def _joint_triangle(*blocks: Floats) -> Floats:
    """Digests are merged wherever their chunks are, beyond the reach of the fit's own workers."""
    stacked = np.vstack(blocks)
    with Workers(n_jobs=1) as workers:
        return workers.run_lapack(lambda: qr_triangle(stacked), 2.0 * stacked.size * min(stacked.shape))


def digests_by_set(sample: Sample, edges: Indices, with_roots: bool, workers: Workers) -> list[Digest]:
    """The digest of each run of the sample's rows, edges[i]:edges[i + 1]."""
    by_set = [moments_of(sample, workers)] if len(edges) == 2 else moments_by_set(sample, edges, workers)
    digests = [Digest(moments) for moments in by_set]
    for digest, start, stop in zip(digests, edges.tolist(), edges[1:].tolist(), strict=False):
        if with_roots:
            digest.root = _root(digest.moments, sample.take(slice(start, stop)), workers)
    return digests


def may_lose_digits(moments: Moments, n_rows: int, workers: Workers) -> bool:
    """Whether a source's first rows are fitted so closely that its errors will need a QR factor."""
    problem = Problem.from_moments(moments, n_rows, True, workers, None)
    varying = np.flatnonzero(moments.squares[: problem.n_terms])
    if n_rows <= 2 * len(varying) or len(varying) == 0:  # too few to tell
        return problem.n_terms <= MOST_TERMS_FACTORED_IN_CASE
    dependence, totals = Dependence.of(problem, varying), moments.squares[problem.n_terms :]
    coordinates = dependence.coordinates(problem.correlations[:, varying])
    sums = totals + np.square(solve_upper(dependence.triangle, coordinates)).sum(axis=0)
    is_close = totals - np.square(coordinates).sum(axis=0) < _CLOSE_FIT * sums
    return bool(is_close.any() or not dependence.is_exact.all())


def _root(moments: Moments, sample: Sample, workers: Workers) -> Floats:
    """Cholesky serves for the terms that are clear of each other, so that only the rest need a QR."""
    problem = Problem.from_moments(moments, sample.n_rows, True, workers, lambda: sample)
    n_terms, varying = problem.n_terms, np.flatnonzero(moments.squares[: problem.n_terms])
    if len(varying) <= _MOST_TERMS_FOR_PLAIN_QR:
        return problem.triangle
    norms = np.sqrt(moments.squares[varying])
    scaled = problem.gram[np.ix_(varying, varying)] / norms / norms[:, None]
    factor, order = workers.run_lapack(lambda: pivoted_cholesky(scaled, _CLEAR), len(scaled) ** 3 / 3)
    rank = len(factor)
    clear, doubtful = np.split(varying[order], [rank])
    rest = np.append(doubtful, np.arange(n_terms, len(moments.squares)))
    if not 0 < len(rest) < rank / 2 or not fits_in_memory(32.0 * len(rest) * sample.n_rows):
        return problem.triangle
    corner = factor * np.sqrt(moments.squares[clear])
    overlap, leftovers = _project_out(problem, clear, corner, doubtful)
    remainder = workers.run_lapack(lambda: qr_triangle(leftovers.T), 2.0 * leftovers.size * len(rest))
    root = np.zeros((rank + len(remainder), len(moments.squares)))
    root[:rank, clear], root[:rank, rest], root[rank:, rest] = corner, overlap, remainder
    return root


def _project_out(problem: Problem, clear: Indices, corner: Floats, others: Indices) -> tuple[Floats, Floats]:
    """For the other terms and the targets: coordinates in Z[:, clear] @ inv(corner), and what is left."""
    design = problem.design
    coefs = np.zeros((len(others) + len(problem.targets), problem.n_terms))
    coefs[np.arange(len(others)), others] = 1
    leftovers = design.combine(coefs)
    leftovers[len(others) :] = problem.targets
    coefs[:, others] = 0
    overlap = np.zeros((len(clear), len(coefs)))
    # Orthogonalising twice is enough (Kahan).
    for _ in range(2):
        step = solve_upper(corner, design.correlate(leftovers)[:, clear].T, transpose=True)
        coefs[:, clear] = solve_upper(corner, step).T
        leftovers -= design.combine(coefs)
        overlap += step
    return overlap, leftovers
