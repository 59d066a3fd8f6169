"""Training rows that came in chunks."""

import threading
from collections.abc import Hashable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from fastreg._data.design import Floats
from fastreg._fitting.digests import Digest, RowlessProblem
from fastreg._fitting.folds import Fold, folds_from_moments
from fastreg._fitting.problem import Problem, RowsGoneError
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
        self.encoding, keys = tally.survey.encoding(request.drop_first, warns)
        self.targets, self.n_dropped, self.workers = tally.targets, tally.survey.n_dropped, workers
        self._tally, self._request, self._passes = tally, request, passes
        self._keys, self._digests = keys, tally.on_terms(keys).digests
        # Folds are solved on several threads, and one more pass serves them all.
        self._reading = threading.Lock()

    def problem(self, *, whole_gram: bool, few_terms: bool = False) -> Problem:
        (digest,), n_rows = self._digests.values(), self._tally.n_weighted_rows
        problem = Problem.from_moments(
            digest.moments, n_rows, self._request.fit_intercept, self.workers, None
        )
        return RowlessProblem.of(problem, self._triangle)

    def folds(self, *, whole_gram: bool) -> tuple[Problem, list[Fold]]:
        splitting, n_rows = self._request.splitting, self._tally.n_weighted_rows
        assert splitting is not None
        require_two_folds(len(self._digests), self._tally.survey.n_rows)
        held = {label: digest.moments for label, digest in self._digests.items()}
        whole, folds = folds_from_moments([*held.values()], n_rows, self._request.fit_intercept, self.workers)
        labels = (label for label, moments in held.items() if moments.weight > 0)
        scored = [
            replace(fold, training=partial(self._training_problem, fold, label))
            for label, fold in zip(labels, folds, strict=True)
            if splitting.fraction is None or label == HELD_OUT
        ]
        return RowlessProblem.of(whole, self._triangle), scored

    def remembered(self) -> Tally:
        return self._tally.without_last_values()

    def _training_problem(self, fold: Fold, label: Hashable) -> Problem:
        return RowlessProblem.of(fold.training(), partial(self._triangle, label))

    def _triangle(self, held_out: Hashable = None) -> Floats:
        """The QR factor of the rows outside one fold, for a problem whose moments lack the digits."""
        with self._reading:
            if any(digest.root is None and digest.moments.weight for digest in self._digests.values()):
                self._read_roots()
        kept = (digest for label, digest in self._digests.items() if label != held_out)
        return reduce(Digest.merge, kept).triangle(self._request.fit_intercept)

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
