"""Many small problems as one, so that the solvers can take them all in each call."""

from functools import partial

import numpy as np

from fastreg._base import Floats, Indices, Selection
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.linear_predictor import sparse_product
from fastreg._problem.forms import Context, GramProblem
from fastreg._problem.moments import stacked_moments


class ProblemBatch(GramProblem):
    """A problem for each run of a dataset's rows, edges[i]:edges[i + 1]. Row i of any coefficients is its.

    Numbers and arrays gain an axis of problems, after that of the targets if they have one. A solver
    clears `is_settled` for each problem that needs more care than its first method gives.
    """

    _dot = staticmethod(partial(np.einsum, "...gj,jg->...g"))

    def __init__(self, data: Dataset, edges: Indices, context: Context) -> None:
        """The workers must have one thread: it is whole batches that threads share."""
        (moments,) = stacked_moments(data, edges, context.workers)
        held = moments if context.fit_intercept else moments.about_zero()
        self.is_settled, self._dataset, self._edges = np.isfinite(held.squares).all(axis=1), data, edges
        # A problem with NaN is replaced by one with nothing to solve.
        for values in (moments.origin, moments.offset, moments.squares, moments.products):
            values[~self.is_settled] = 0
        moments.weight[~self.is_settled] = 1
        super().__init__(moments, np.diff(edges), context, lambda: data)

    def exact_squares(self, target: int, columns: Selection, coefs: Floats, points: list[int]) -> Floats:
        on_all_terms = np.zeros(self.term_squares.shape)
        on_all_terms[:, columns] = coefs
        return self._centred_squares(*self._residuals(target, on_all_terms))[points]

    def all_residuals(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Each problem's residuals are padded with zeros, to the length of the longest."""
        residuals, sums = map(
            np.array, zip(*map(self._residuals, range(len(coefs)), coefs, strict=True), strict=True)
        )
        return residuals, self._centred_squares(residuals, sums)

    def _residuals(self, target: int, coefs: Floats) -> tuple[Floats, Floats]:
        """The padded weighted residuals, and each problem's weighted sum of them."""
        design, arguments, sizes = self._dataset.design, self._dataset.arguments, self.n_rows
        residuals = arguments.targets[:, target] - self.means[:, self.n_terms + target].repeat(sizes)
        for term, column in enumerate(design.dense.T):
            part = self.means[:, term].repeat(sizes)
            part -= column
            part *= coefs[:, term].repeat(sizes)
            residuals += part
        if design.sparse is not None:
            own = slice(design.dense.shape[1], self.n_terms)
            residuals -= sparse_product(design.sparse, coefs[:, own], np.arange(len(sizes)).repeat(sizes))
            residuals += (self.means[:, own] * coefs[:, own]).sum(axis=1).repeat(sizes)
        roots = 1.0 if arguments.weights is None else np.sqrt(arguments.weights)
        residuals *= roots
        padded = np.zeros((len(sizes), sizes.max()))
        padded[np.arange(sizes.max()) < sizes[:, None]] = residuals
        return padded, np.add.reduceat(residuals * roots, self._edges[:-1])

    def _times_gram(self, columns: Selection, coefs: Floats) -> Floats:
        return np.einsum("gi,gij->gj", coefs, self.products[:, : self.n_terms][:, columns])
