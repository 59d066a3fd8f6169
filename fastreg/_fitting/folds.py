"""The training problems and held-out errors of cross-validation, from moments or from rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.memory import fits_in_memory
from fastreg._fitting.centred import CentredDesign, as_indices, row_blocks
from fastreg._fitting.moments import Moments, all_but_one, moments_by_set, moments_bytes, pass_cost
from fastreg._fitting.objective import Solution
from fastreg._fitting.problem import SPARE_BYTES, Problem, prefers_moments
from fastreg._fitting.sample import Sample
from fastreg._fitting.splits import Partition, Splits
from fastreg._fitting.workers import Workers
from fastreg._kernels.blas import matmul

_MERGING_COST = 300  # for each cross-product of a fold: merging it, and scoring a path against it
# Terms that cancel each other cost the moments their last digits. Both are multiples of the target's squares.
_MOST_CANCELLED = 1e8  # an error is still right to 8 digits
_MOST_CANCELLED_WITHOUT_ROWS = 1e12


@dataclass(slots=True)
class Fold:
    training: Callable[[], Problem]  # made on demand: one that is held as data may copy its sparse rows
    errors: Callable[[Problem, int, Solution], Floats]  # mean squared error at each alpha, for a target
    weight: float  # of the held-out rows


def folds_of(
    sample: Sample, splits: Splits, whole_gram: bool, fit_intercept: bool, workers: Workers
) -> tuple[Problem, list[Fold]]:
    """The problem of all rows, and the folds whose held-out rows have any weight."""
    use_moments = prefers_moments(sample, whole_gram=whole_gram, copies=4)
    if use_moments and isinstance(splits, Partition) and _one_pass_pays(sample, len(splits)):
        held = moments_by_set(sample.take(splits.rows), splits.edges, workers)
        return folds_from_moments(held, sample.n_weighted_rows, fit_intercept, workers, (sample, splits))

    def training(fold: int) -> Problem:
        rows = sample.take(splits[fold][0])
        _require_weight(rows.weight)
        return Problem.from_sample(rows, use_moments, fit_intercept, workers)

    tests = [sample.take(splits[fold][1]) for fold in range(len(splits))]
    folds = [
        Fold(partial(training, fold), partial(_errors_from_rows, test), test.weight)
        for fold, test in enumerate(tests)
    ]
    whole = Problem.from_sample(sample, use_moments, fit_intercept, workers)
    return whole, [fold for fold in folds if fold.weight > 0]


def folds_from_moments(
    held: Sequence[Moments],
    n_rows: int,
    fit_intercept: bool,
    workers: Workers,
    source: tuple[Sample, Partition] | None = None,
) -> tuple[Problem, list[Fold]]:
    """The same from the moments of two or more folds that share out the rows."""
    others, total = all_but_one(held)

    def rows(fold: int, side: int) -> Callable[[], Sample] | None:
        return None if source is None else lambda: source[0].take(source[1][fold][side])

    def training(fold: int) -> Problem:
        moments = others(fold)
        _require_weight(float(moments.weight))
        return Problem.from_moments(moments, n_rows, fit_intercept, workers, rows(fold, 0))

    folds = [
        Fold(
            partial(training, fold),
            partial(_errors_from_moments, moments, rows(fold, 1)),
            float(moments.weight),
        )
        for fold, moments in enumerate(held)
        if moments.weight > 0
    ]
    whole_rows = None if source is None else lambda: source[0]
    return Problem.from_moments(total, n_rows, fit_intercept, workers, whole_rows), folds


def _one_pass_pays(sample: Sample, n_folds: int) -> bool:
    """Whether to hold every fold's moments at once. Many sparse terms are quicker to sum than to merge."""
    n_terms = sample.design.n_terms
    n_bytes = (2 * n_folds + 4) * moments_bytes(n_terms, sample.targets.shape[1])
    if not fits_in_memory(n_bytes) or n_bytes > max(SPARE_BYTES, 10 * sample.design.dense.nbytes):
        return False
    return n_bytes < SPARE_BYTES / 16 or pass_cost(sample) > _MERGING_COST * n_terms**2


def _require_weight(weight: float) -> None:
    if weight == 0:
        raise ValueError("cv leaves a fold with no training rows of positive weight. Choose other folds.")


def _errors_from_moments(
    held: Moments, find_rows: Callable[[], Sample] | None, training: Problem, target: int, solution: Solution
) -> Floats:
    n_terms, columns, coefs = held.n_terms, solution.columns, solution.coefs
    weight, products = float(held.weight), held.products
    cancelled = np.square(coefs[-1]).dot(held.squares[:n_terms][columns]) / weight
    variance = training.squares[n_terms + target] / training.weight
    if cancelled > _MOST_CANCELLED * variance and find_rows is not None:
        return _errors_from_rows(find_rows(), training, target, solution)
    if cancelled > _MOST_CANCELLED_WITHOUT_ROWS * variance:
        raise ValueError(
            "The terms are too nearly dependent to cross-validate such small penalties on chunks. Use larger "
            "alphas, remove redundant columns, or fit the data in memory."
        )
    unexplained = matmul(coefs, products[:n_terms][columns][:, columns])
    unexplained -= 2 * products[n_terms + target, columns]
    spread = np.maximum(held.squares[n_terms + target] + np.einsum("ij,ij->i", unexplained, coefs), 0)
    drift = (held.origin - training.means) + held.offset
    bias = drift[n_terms + target] - coefs.dot(drift[:n_terms][columns])
    return spread / weight + bias * bias


def _errors_from_rows(held: Sample, training: Problem, target: int, solution: Solution) -> Floats:
    n_terms, coefs = training.n_terms, solution.coefs
    design = CentredDesign.of(held, training.means[:n_terms], training.workers)
    design = design.take(as_indices(solution.columns, n_terms))
    values = (held.targets[held.rows, target] - training.means[n_terms + target]) * design.root_weights
    sums = [
        np.square(design.combine(coefs[points]) - values).sum(axis=1)
        for points in row_blocks(len(coefs), design.n_rows, least_rows=10)
    ]
    return np.concatenate(sums) / held.weight
