"""Training rows that are in memory."""

from collections.abc import Mapping
from typing import Any

from fastreg._data.dataset import Dataset, reject_non_finite
from fastreg._data.names import Name
from fastreg._data.table import precisions_of
from fastreg._fitting.digests import Digest
from fastreg._fitting.folds import Fold, folds_of
from fastreg._fitting.moments import Moments, moments_of
from fastreg._fitting.problem import Problem, prefers_moments
from fastreg._fitting.sample import NonFiniteError
from fastreg._fitting.workers import Workers
from fastreg._models.training.base import Training
from fastreg._models.training.request import Request
from fastreg._models.training.tally import PlainTally, Targets, sample_of

_MOST_REMEMBERED_TERMS = 1000


class HeldTraining(Training):
    def __init__(self, X: Any, dataset: Dataset, request: Request, workers: Workers) -> None:
        self.encoding, self.positions = dataset.encoding, dataset.design.positions
        self.targets, self.n_dropped, self.workers = Targets.of(dataset), dataset.n_dropped, workers
        self._X, self._dataset, self._request = X, dataset, request
        self._sample = sample_of(dataset)
        self._moments: Moments | None = None

    def problem(self, *, whole_gram: bool, few_terms: bool = False) -> Problem:
        sample, fit_intercept, workers = self._sample, self._request.fit_intercept, self.workers
        try:
            if prefers_moments(sample, whole_gram=whole_gram, few_terms=few_terms):
                self._moments = moments = moments_of(sample, workers)
                problem = Problem.from_moments(moments, sample.n_rows, fit_intercept, workers, lambda: sample)
            else:
                problem = Problem.from_sample(sample, False, fit_intercept, workers)
            problem.find_precisions = self.precisions
            return problem
        except NonFiniteError:
            pass  # reported below, by column and without this error as its context
        reject_non_finite(self._dataset)

    def folds(self, *, whole_gram: bool) -> tuple[Problem, list[Fold]]:
        assert self._request.splitting is not None
        splits = self._request.splitting.splits(self._X, self._dataset)
        try:
            return folds_of(self._sample, splits, whole_gram, self._request.fit_intercept, self.workers)
        except NonFiniteError:
            pass  # reported below, by column and without this error as its context
        reject_non_finite(self._dataset)

    def column_precisions(self) -> Mapping[Name, float]:
        return precisions_of(self._X)

    def remembered(self) -> PlainTally | None:
        moments, encoding = self._moments, self.encoding
        is_plain = encoding.learned is None and encoding.missing == encoding.unseen == "error"
        if moments is None or not is_plain or moments.n_terms > _MOST_REMEMBERED_TERMS:
            return None
        n_rows = self._sample.n_rows
        return PlainTally(encoding.features, self.targets, n_rows, self.positions, Digest(moments))
