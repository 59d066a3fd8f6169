"""The training problems and held-out errors of cross-validation, from moments or from rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.memory import fits_in_memory
from fastreg._fitting.cancellation import RowsGoneError, repaired, squares_from_root, squares_from_rows
from fastreg._fitting.centred import CentredDesign
from fastreg._fitting.moments import Moments, all_but_one, moments_by_set, moments_bytes, pass_cost
from fastreg._fitting.objective import Solution
from fastreg._fitting.problem import SPARE_BYTES, Problem, prefers_moments
from fastreg._fitting.sample import Sample
from fastreg._fitting.splits import Partition, Splits
from fastreg._fitting.workers import Workers
from fastreg._kernels.blas import matmul

_MERGING_COST = 300  # for each cross-product of a fold: merging it, and scoring a path against it

# The held-out mean squared error at each alpha, given the training problem, a target and its path.
Errors: TypeAlias = Callable[[Problem, int, Solution], Floats]


@dataclass(slots=True)
class Fold:
    training: Callable[[], Problem]  # made on demand: one that is held as data may copy its sparse rows
    errors: Errors
    weight: float  # of the held-out rows


def folds_of(
    sample: Sample, splits: Splits, whole_gram: bool, fit_intercept: bool, workers: Workers
) -> tuple[Problem, list[Fold]]:
    """The problem of all rows, and the folds."""
    use_moments = prefers_moments(sample, whole_gram=whole_gram, copies=4)

    def training_rows(fold: int | None) -> Sample:
        return sample if fold is None else sample.take(splits.train(fold))

    def from_moments(moments: Moments, fold: int | None) -> Problem:
        return Problem.from_moments(
            moments, sample.n_rows, fit_intercept, workers, partial(training_rows, fold)
        )

    def from_rows(fold: int | None) -> Problem:
        if (rows := training_rows(fold)).n_rows == 0:
            raise ValueError("cv leaves a fold with no training rows that count. Choose other folds.")
        return Problem.from_sample(rows, use_moments, fit_intercept, workers)

    def errors(fold: int, training: Problem, target: int, solution: Solution) -> Floats:
        return _errors_from_rows(sample.take(splits.test(fold)), training, target, solution)

    if use_moments and isinstance(splits, Partition) and _one_pass_pays(sample, len(splits)):
        held = moments_by_set(sample.take(splits.rows), splits.edges, workers)
        return folds_from_moments(held, from_moments, errors)
    folds = [
        Fold(partial(from_rows, fold), partial(errors, fold), sample.take(splits.test(fold)).weight)
        for fold in range(len(splits))
    ]
    return from_rows(None), folds


def folds_from_moments(
    held: Sequence[Moments],
    problem_of: Callable[[Moments, int | None], Problem],
    exact_errors: Callable[[int, Problem, int, Solution], Floats],
) -> tuple[Problem, list[Fold]]:
    """The same from the moments of two or more folds that share out the rows.

    `problem_of` gets the moments of the rows outside a fold, or with None, of all. `exact_errors` are a
    fold's `Errors` by a slower way, for where its moments lack the digits.
    """
    others, total = all_but_one(held)

    def training(fold: int) -> Problem:
        return problem_of(others(fold), fold)

    folds = [
        Fold(
            partial(training, fold),
            partial(_errors_from_moments, moments, partial(exact_errors, fold)),
            float(moments.weight),
        )
        for fold, moments in enumerate(held)
    ]
    return problem_of(total, None), folds


def errors_from_root(
    held: Moments, root: Floats, training: Problem, target: int, solution: Solution
) -> Floats:
    """`root` is the QR triangle of the held-out rows, about their own means."""
    spread = squares_from_root(root, held.n_terms, target, solution.columns, solution.coefs)
    return spread / held.weight + _bias(held, training, target, solution) ** 2


def _one_pass_pays(sample: Sample, n_folds: int) -> bool:
    """Whether to hold every fold's moments at once. Many sparse terms are quicker to sum than to merge."""
    n_terms = sample.design.n_terms
    n_bytes = (2 * n_folds + 4) * moments_bytes(n_terms, sample.targets.shape[1])
    if not fits_in_memory(n_bytes) or n_bytes > max(SPARE_BYTES, 10 * sample.design.dense.nbytes):
        return False
    return n_bytes < SPARE_BYTES / 16 or pass_cost(sample) > _MERGING_COST * n_terms**2


def _errors_from_moments(
    held: Moments, exact_errors: Errors, training: Problem, target: int, solution: Solution
) -> Floats:
    n_terms, columns, coefs = held.n_terms, solution.columns, solution.coefs
    weight, products, total = float(held.weight), held.products, held.squares[n_terms + target]
    unexplained = matmul(coefs, products[:n_terms][columns][:, columns])
    unexplained -= 2 * products[n_terms + target, columns]
    spread = np.maximum(total + np.einsum("ij,ij->i", unexplained, coefs), 0)
    squares = spread + weight * _bias(held, training, target, solution) ** 2

    def exactly(points: np.ndarray) -> Floats:
        return weight * exact_errors(training, target, solution.part(points))

    if not repaired(squares, total, held.squares[:n_terms][columns], coefs, exactly):
        raise RowsGoneError(
            "The terms are so nearly dependent, or fit y so closely, that one pass over the chunks lacks the "
            "digits to cross-validate them. Give fit a list of chunks or a function that returns them."
        )
    return squares / weight


def _bias(held: Moments, training: Problem, target: int, solution: Solution) -> Floats:
    """The mean of the held-out residuals."""
    drift = (held.origin - training.means) + held.offset
    return drift[held.n_terms + target] - solution.coefs.dot(drift[: held.n_terms][solution.columns])


def _errors_from_rows(held: Sample, training: Problem, target: int, solution: Solution) -> Floats:
    n_terms = training.n_terms
    design = CentredDesign.of(held, training.means[:n_terms], training.workers)
    values = (held.targets[held.rows, target] - training.means[n_terms + target]) * design.root_weights
    return squares_from_rows(design, values, solution.columns, solution.coefs) / held.weight
