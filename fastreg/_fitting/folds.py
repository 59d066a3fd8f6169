"""The training problems and held-out errors of cross-validation, from moments or from rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fastreg._data.design import Floats
from fastreg._fitting.centred import CentredDesign, as_indices, row_blocks
from fastreg._fitting.moments import Moments, all_but_one, moments_by_set, moments_of
from fastreg._fitting.objective import Solution
from fastreg._fitting.problem import Problem, prefers_moments
from fastreg._fitting.sample import Sample
from fastreg._fitting.splits import Partition, Splits
from fastreg._fitting.workers import Workers
from fastreg._kernels.blas import matmul


@dataclass(slots=True)
class Fold:
    training: Callable[[], Problem]  # made on demand: one that is held as data may copy its sparse rows
    errors: Callable[[Problem, int, Solution], Floats]  # mean squared error at each alpha, for a target
    weight: float  # of the held-out rows


def folds_of(
    sample: Sample, splits: Splits, whole_gram: bool, fit_intercept: bool, workers: Workers
) -> tuple[Problem, list[Fold]]:
    """The problem of all rows, and the folds whose held-out rows have any weight."""

    def training_rows(fold: int) -> Sample:
        return sample.take(splits[fold][0])

    many_copies = prefers_moments(sample, whole_gram=whole_gram, copies=2 * len(splits) + 4)
    if isinstance(splits, Partition) and many_copies:
        held = moments_by_set(sample.take(splits.rows), splits.edges, workers)
        n_rows = sample.n_weighted_rows
        return folds_from_moments(held, n_rows, fit_intercept, workers, sample, training_rows)

    use_moments = prefers_moments(sample, whole_gram=whole_gram, copies=4)

    def training(fold: int) -> Problem:
        rows = training_rows(fold)
        _require_weight(rows.weight)
        return Problem.from_sample(rows, use_moments, fit_intercept, workers)

    tests = [sample.take(splits[fold][1]) for fold in range(len(splits))]
    errors = _errors_by_one_pass if use_moments else _errors_from_rows
    folds = [
        Fold(partial(training, fold), partial(errors, test), test.weight) for fold, test in enumerate(tests)
    ]
    whole = Problem.from_sample(sample, use_moments, fit_intercept, workers)
    return whole, [fold for fold in folds if fold.weight > 0]


def folds_from_moments(
    held: Sequence[Moments],
    n_rows: int,
    fit_intercept: bool,
    workers: Workers,
    sample: Sample | None = None,
    training_rows: Callable[[int], Sample] | None = None,
) -> tuple[Problem, list[Fold]]:
    """The same from the moments of two or more folds that share out the rows."""
    others, total = all_but_one(held)

    def training(fold: int) -> Problem:
        moments = others(fold)
        _require_weight(float(moments.weight))
        rows = None if training_rows is None else partial(training_rows, fold)
        return Problem.from_moments(moments, n_rows, fit_intercept, workers, rows)

    folds = [
        Fold(partial(training, fold), partial(_errors_from_moments, moments), float(moments.weight))
        for fold, moments in enumerate(held)
        if moments.weight > 0
    ]
    whole_rows = None if sample is None else lambda: sample
    return Problem.from_moments(total, n_rows, fit_intercept, workers, whole_rows), folds


def _require_weight(weight: float) -> None:
    if weight == 0:
        raise ValueError("cv leaves a fold with no training rows of positive weight. Choose other folds.")


def _errors_from_moments(held: Moments, training: Problem, target: int, solution: Solution) -> Floats:
    n_terms, columns, coefs = held.n_terms, solution.columns, solution.coefs
    unexplained = matmul(coefs, held.products[:n_terms][columns][:, columns])
    unexplained -= 2 * held.products[n_terms + target, columns]
    spread = np.maximum(held.squares[n_terms + target] + np.einsum("ij,ij->i", unexplained, coefs), 0)
    drift = (held.origin - training.means) + held.offset
    bias = drift[n_terms + target] - matmul(coefs, drift[:n_terms][columns, None])[:, 0]
    return spread / held.weight + bias**2


def _errors_by_one_pass(held: Sample, training: Problem, target: int, solution: Solution) -> Floats:
    return _errors_from_moments(moments_of(held, training.workers), training, target, solution)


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
