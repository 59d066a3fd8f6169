"""The training problems and held-out errors of cross-validation, from moments or from rows."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from fastreg._base import EVERYTHING, Floats, RowsGoneError
from fastreg._data.dataset import Dataset
from fastreg._data.splits import Partition, Splits
from fastreg._kernels.blas import matmul
from fastreg._problem.centred import CentredRows
from fastreg._problem.forms import Context, GramProblem, Problem, repair_squares
from fastreg._problem.moments import Moments, all_but_one, moments_by_set
from fastreg._solvers import costs
from fastreg._solvers.costs import Method, Workload
from fastreg._solvers.form_choice import form_for, prefers_one_pass
from fastreg._solvers.solution import Solution
from fastreg._solvers.solver import problem_of


class Fold(NamedTuple):
    training: Callable[[], Problem]  # made on demand, because one that is held as rows may copy them
    held_rows: Callable[[Floats], CentredRows]  # the held-out rows, about the centres that it is given
    weight: float | Floats  # of those rows
    held_moments: Moments | None = None  # the quicker way to their errors

    def errors(self, training: Problem, target: int, solution: Solution) -> Floats:
        """The held-out mean squared error at each point of a path on the training problem."""
        columns, coefs, n_terms = solution.columns, solution.coefs, training.n_terms

        def from_rows(points: list[int] | slice) -> Floats:
            return self.held_rows(training.means).residual_squares(target, columns, coefs[points])

        if (held := self.held_moments) is None:
            return from_rows(EVERYTHING) / self.weight
        drift, total = held.means_from(training.means), held.squares[n_terms + target]
        mean_residuals = drift[n_terms + target] - coefs.dot(drift[:n_terms][columns])
        unexplained = matmul(coefs, held.products[:n_terms][columns][:, columns])
        unexplained -= 2 * held.products[n_terms + target, columns]
        spread = np.maximum(total + np.einsum("ij,ij->i", unexplained, coefs), 0)
        squares = spread + self.weight * mean_residuals**2
        if not repair_squares(squares, (total, held.squares[:n_terms][columns], coefs), from_rows):
            raise RowsGoneError(
                "The terms are so nearly dependent, or fit y so closely, that one pass over the chunks lacks "
                "the digits to cross-validate them. Give fit a list of chunks or a function that returns "
                "them."
            )
        return squares / self.weight


type WholeAndFolds = tuple[Problem, list[Fold]]


def folds_of(data: Dataset, splits: Splits, workload: Workload, context: Context) -> WholeAndFolds:
    """The problem of all the rows, and the folds."""
    form = form_for(data, workload._replace(n_folds=len(splits)))

    def training_rows(fold: int | None) -> Dataset:
        return data if fold is None else data.take(splits.train(fold))

    def from_moments(moments: Moments, fold: int | None) -> Problem:
        costs.ran(Method.GRAM)
        return GramProblem(moments, data.n_rows, context, partial(training_rows, fold))

    def from_rows(fold: int | None) -> Problem:
        if (rows := training_rows(fold)).n_rows == 0:
            raise ValueError("cv leaves a fold with no training rows that count. Choose other folds.")
        return problem_of(rows, context, form)

    def held_rows(fold: int, centres: Floats) -> CentredRows:
        return CentredRows(data.take(splits.test(fold)), centres, context.workers)

    if form is Method.GRAM and isinstance(splits, Partition) and prefers_one_pass(data, len(splits)):
        held = moments_by_set(data.take(splits.rows), splits.edges, context.workers)
        return folds_from_moments(held, from_moments, held_rows)
    weights = (data.take(splits.test(fold)).weight for fold in range(len(splits)))
    whole = from_rows(None)
    folds = [Fold(partial(from_rows, at), partial(held_rows, at), own) for at, own in enumerate(weights)]
    return whole, list(map(_kept, folds)) if costs.keeps_sparse_folds(whole, len(splits)) else folds


def _kept(fold: Fold) -> Fold:
    """The same, with its problem and its held-out rows made only once."""
    training = cache(fold.training)

    @cache
    def held_rows() -> CentredRows:
        rows = fold.held_rows(training().means)
        return CentredRows(rows.data.copied(), rows.centres, rows.workers)

    return Fold(training, lambda _: held_rows(), fold.weight)


def folds_from_moments(
    held: Sequence[Moments],
    to_problem: Callable[[Moments, int | None], Problem],
    held_rows: Callable[[int, Floats], CentredRows],
) -> WholeAndFolds:
    """The same from the moments of two or more folds that share out the rows.

    `to_problem` is given the moments of the rows outside a fold, or with None, those of all the rows.
    """
    others, total = all_but_one(held)

    def training(fold: int) -> Problem:
        return to_problem(others(fold), fold)

    folds = [
        Fold(partial(training, at), partial(held_rows, at), own.weight, own) for at, own in enumerate(held)
    ]
    return to_problem(total, None), folds
