"""Training rows that came in chunks."""

import threading
from collections.abc import Hashable, Mapping
from functools import partial, reduce

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.names import Name
from fastreg._fitting.cancellation import RowsGoneError
from fastreg._fitting.digests import Digest, RowlessProblem
from fastreg._fitting.folds import Fold, errors_from_root, folds_from_moments
from fastreg._fitting.moments import Moments
from fastreg._fitting.objective import Solution
from fastreg._fitting.problem import Problem
from fastreg._fitting.workers import Workers
from fastreg._models.training.base import Training
from fastreg._models.training.passes import Passes
from fastreg._models.training.request import Request
from fastreg._models.training.splitting import HELD_OUT, require_two_folds
from fastreg._models.training.tally import Tally


class StreamedTraining(Training):
    """Rows of which only a tally is left. `passes` can read them again, if their source allows it."""

    def __init__(
        self,
        tally: Tally,
        request: Request,
        workers: Workers,
        passes: Passes | None = None,
        warns: bool = True,
    ) -> None:
        self.encoding = tally.survey.encoding(request.drop_first, request.known_pairs_only, warns)
        keys = tally.survey.keys_of(self.encoding)
        self.targets, self.n_dropped, self.workers = tally.targets, tally.survey.left_out.n_dropped, workers
        self._tally, self._request, self._passes = tally, request, passes
        self._keys, self._digests = keys, tally.on_terms(keys).digests
        # Folds are solved on several threads, and one more pass serves them all.
        self._reading = threading.Lock()

    def problem(self, *, whole_gram: bool, few_terms: bool = False) -> Problem:
        (digest,) = self._digests.values()
        return self._problem(digest.moments, None)

    def folds(self, *, whole_gram: bool) -> tuple[Problem, list[Fold]]:
        splitting, labels = self._request.splitting, list(self._digests)
        assert splitting is not None
        require_two_folds(len(labels), self._tally.survey.n_rows)

        def problem_of(moments: Moments, fold: int | None) -> Problem:
            return self._problem(moments, None if fold is None else labels[fold])

        def exact_errors(fold: int, training: Problem, target: int, solution: Solution) -> Floats:
            held = self._digests_with_roots()[labels[fold]]
            assert held.root is not None
            return errors_from_root(held.moments, held.root, training, target, solution)

        held = [digest.moments for digest in self._digests.values()]
        whole, folds = folds_from_moments(held, problem_of, exact_errors)
        return whole, folds if splitting.fraction is None else [folds[labels.index(HELD_OUT)]]

    def column_precisions(self) -> Mapping[Name, float]:
        return self._tally.precisions

    def remembered(self) -> Tally:
        return self._tally

    def _problem(self, moments: Moments, held_out: Hashable) -> Problem:
        n_rows = self._tally.survey.n_rows
        problem = Problem.from_moments(moments, n_rows, self._request.fit_intercept, self.workers, None)
        problem.find_precisions = self.precisions
        return RowlessProblem.of(problem, partial(self._triangle, held_out))

    def _triangle(self, held_out: Hashable) -> Floats:
        """The QR factor of the rows outside one fold, for a problem whose moments lack the digits."""
        kept = (digest for label, digest in self._digests_with_roots().items() if label != held_out)
        return reduce(Digest.merge, kept).triangle(self._request.fit_intercept)

    def _digests_with_roots(self) -> dict[Hashable, Digest]:
        with self._reading:
            if not self._tally.has_roots:
                self._read_roots()
            return self._digests

    def _read_roots(self) -> None:
        if self._passes is None:
            raise RowsGoneError(
                "The terms are so nearly dependent, or fit y so closely, that their moments lack the digits "
                "for this fit, and the earlier rows cannot be read again. Give fit a list of chunks or a "
                "function that returns them, use a larger penalty, or remove redundant columns. With "
                "partial_fit and no penalty, give it every chunk, the first included."
            )
        self._tally = self._passes.tally(most_factored_terms=np.inf)
        self._digests = self._tally.on_terms(self._keys).digests
