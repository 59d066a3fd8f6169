"""The training data of one fit, whichever way it arrives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._data.dataset import Dataset, prepare, reject_non_finite
from fastreg._data.design import Floats, Indices
from fastreg._data.encoder import Encoder
from fastreg._data.encoding import Encoding
from fastreg._fitting.folds import Fold, folds_of
from fastreg._fitting.problem import Problem, prefers_moments
from fastreg._fitting.sample import NonFiniteError, Sample
from fastreg._fitting.workers import Workers
from fastreg._models.fitted import Facts
from fastreg._models.splitting import Splitting


@dataclass(slots=True)
class Request:
    """What an estimator wants read from X."""

    y: Any
    sample_weight: Any
    encoder: Encoder | None
    drop_first: bool
    fit_intercept: bool
    splitting: Splitting | None = None


class Training(ABC):
    encoding: Encoding
    target_names: list[Any] | None
    single_target: bool
    n_dropped: int
    workers: Workers
    # The term that each column of a problem holds. None when they are in term order.
    positions: Indices | None = None

    @abstractmethod
    def problem(self, *, whole_gram: bool, few_terms: bool = False) -> Problem:
        """All the rows. The hints are those of `prefers_moments`."""

    @abstractmethod
    def folds(self, *, whole_gram: bool) -> tuple[Problem, list[Fold]]:
        """All the rows, and the folds of the request's splitting."""

    def to_stored_order(self, by_term: Floats) -> Floats:
        return by_term if self.positions is None else by_term[self.positions]

    def to_term_order(self, by_column: Floats) -> Floats:
        return by_column if self.positions is None else by_column[..., np.argsort(self.positions)]

    def facts(self, problem: Problem) -> Facts:
        n_terms = problem.n_terms
        return Facts(
            self.encoding,
            self.target_names,
            self.single_target,
            problem.fit_intercept,
            problem.n_rows,
            self.n_dropped,
            problem.weight,
            self.to_term_order(problem.squares[:n_terms]),
            problem.squares[n_terms:],
        )


class HeldTraining(Training):
    """Rows that are in memory."""

    def __init__(self, X: Any, dataset: Dataset, request: Request, workers: Workers) -> None:
        self.encoding, self.positions = dataset.encoding, dataset.design.positions
        self.target_names, self.single_target = dataset.target_names, dataset.single_target
        self.n_dropped, self.workers = dataset.n_dropped, workers
        self._X, self._dataset, self._request = X, dataset, request
        self._sample = Sample(dataset.design, dataset.targets, dataset.weights)

    def problem(self, *, whole_gram: bool, few_terms: bool = False) -> Problem:
        use_moments = prefers_moments(self._sample, whole_gram=whole_gram, few_terms=few_terms)
        try:
            return Problem.from_sample(self._sample, use_moments, self._request.fit_intercept, self.workers)
        except NonFiniteError:
            pass
        reject_non_finite(self._dataset.design, self.encoding)

    def folds(self, *, whole_gram: bool) -> tuple[Problem, list[Fold]]:
        assert self._request.splitting is not None
        splits = self._request.splitting.splits(self._X, self._dataset)
        try:
            return folds_of(self._sample, splits, whole_gram, self._request.fit_intercept, self.workers)
        except NonFiniteError:
            pass
        reject_non_finite(self._dataset.design, self.encoding)


def read_training(X: Any, request: Request, workers: Workers) -> Training:
    dataset = prepare(
        X,
        request.y,
        encoder=request.encoder,
        drop_first=request.drop_first,
        sample_weight=request.sample_weight,
        labels=None if request.splitting is None else request.splitting.labels,
    )
    return HeldTraining(X, dataset, request, workers)
