"""The training data of one fit, whichever way it arrives."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.dataset import Dataset, prepare, reject_non_finite
from fastreg._data.design import Floats, Indices
from fastreg._data.encoder import Encoder
from fastreg._data.encoding import Encoding
from fastreg._data.partitions import source_of
from fastreg._data.sources import is_chunked
from fastreg._fitting.digests import Digest, RowlessProblem
from fastreg._fitting.folds import Fold, folds_from_moments, folds_of
from fastreg._fitting.moments import Moments, moments_of
from fastreg._fitting.problem import Problem, prefers_moments
from fastreg._fitting.sample import NonFiniteError, Sample
from fastreg._fitting.workers import Workers
from fastreg._models.fitted import Facts
from fastreg._models.parameters import is_integer
from fastreg._models.passes import Passes
from fastreg._models.splitting import Splitting, require_two_folds
from fastreg._models.tally import PlainTally, Tally, Targets

_MOST_REMEMBERED_TERMS = 1000
_MOST_TERMS_FACTORED_IN_CASE = 500
_NEGLIGIBLE_ALPHA = 1e-4


class PenaltyPlan(NamedTuple):
    """The penalties that a fit is going to try."""

    alphas: Any  # values, or the length of a grid
    mixes: Sequence[float | None]
    is_even: bool  # whether it is the same for every standardised term


@dataclass(slots=True)
class Request:
    """What an estimator wants read from X."""

    y: Any
    sample_weight: Any
    encoder: Encoder | None
    drop_first: bool
    fit_intercept: bool
    splitting: Splitting | None = None
    penalty: PenaltyPlan | None = None

    @property
    def most_factored_terms(self) -> float:
        """Up to this width, rows that cannot be read again also go into a QR factor, which takes longer."""
        if self.penalty is None:
            return np.inf
        alphas, mixes, is_even = self.penalty
        is_ridge, is_grid = not all(mixes), is_integer(alphas)
        if not is_grid and np.min(alphas) <= _NEGLIGIBLE_ALPHA * is_ridge:
            return np.inf
        # Ridge's own grid ends near zero, and an uneven penalty can be negligible for some of the terms.
        return _MOST_TERMS_FACTORED_IN_CASE if is_ridge and (is_grid or not is_even) else 0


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

    def remembered(self) -> Tally | PlainTally | None:
        """After a fit, what `partial_fit` needs to go on from these rows."""
        return None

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
        self._moments: Moments | None = None

    def problem(self, *, whole_gram: bool, few_terms: bool = False) -> Problem:
        sample, settings = self._sample, (self._request.fit_intercept, self.workers)
        try:
            if not prefers_moments(sample, whole_gram=whole_gram, few_terms=few_terms):
                return Problem.from_sample(sample, False, *settings)
            self._moments = moments_of(sample, self.workers)
            return Problem.from_moments(self._moments, sample.n_weighted_rows, *settings, lambda: sample)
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

    def remembered(self) -> PlainTally | None:
        moments, encoding, sample = self._moments, self.encoding, self._sample
        is_plain = encoding.learned is None and encoding.missing == encoding.unseen == "error"
        if moments is None or not is_plain or moments.n_terms > _MOST_REMEMBERED_TERMS:
            return None
        targets = Targets(sample.targets.shape[1], self.target_names, self.single_target)
        return PlainTally(encoding.features, targets, sample.n_weighted_rows, self.positions, Digest(moments))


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
        self.target_names, self.single_target = tally.targets.names, tally.targets.single
        self.n_dropped, self.workers = tally.survey.n_dropped, workers
        self._tally, self._request, self._passes = tally, request, passes
        self._keys, self._digests = keys, tally.on(keys).digests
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
        return RowlessProblem.of(whole, self._triangle), [
            replace(fold, training=partial(self._training_problem, fold, label))
            for label, fold in zip(labels, folds, strict=True)
            if splitting.fraction is None or label == 1
        ]

    def remembered(self) -> Tally:
        return self._tally

    def _training_problem(self, fold: Fold, label: Hashable) -> Problem:
        return RowlessProblem.of(fold.training(), partial(self._triangle, label))

    def _triangle(self, held_out: Hashable = None) -> Floats:
        with self._reading:
            if any(digest.root is None and digest.moments.weight for digest in self._digests.values()):
                self._read_roots()
        kept = (digest for label, digest in self._digests.items() if label != held_out)
        return reduce(Digest.merge, kept).triangle(self._request.fit_intercept)

    def _read_roots(self) -> None:
        if self._passes is None:
            raise ValueError(
                "The terms are so nearly dependent, or fit y so closely, that their moments lack the digits "
                "for this fit, and the earlier rows cannot be read again. Give fit a list of chunks or a "
                "function that returns them, use a larger penalty, or remove redundant columns. With "
                "partial_fit and no penalty, give it every chunk, the first included."
            )
        self._tally = self._passes.tally(most_factored_terms=np.inf)
        self._digests = self._tally.on(self._keys).digests


def read_training(X: Any, request: Request, workers: Workers) -> Training:
    if is_chunked(X):
        return _read_chunks(X, request, workers)
    dataset = prepare(
        X,
        request.y,
        encoder=request.encoder,
        drop_first=request.drop_first,
        sample_weight=request.sample_weight,
        labels=None if request.splitting is None else request.splitting.labels,
    )
    return HeldTraining(X, dataset, request, workers)


def _read_chunks(X: Any, request: Request, workers: Workers) -> StreamedTraining:
    splitting, labels = request.splitting, {}
    if splitting is not None:
        splitting.require_one_pass()
        labels = splitting.labels
    source = source_of(X, y=request.y, sample_weight=request.sample_weight, **labels)
    passes = Passes(source, request.encoder, splitting, workers)
    tally = passes.tally(0 if source.can_reread else request.most_factored_terms)
    return StreamedTraining(tally, request, workers, passes if source.can_reread else None)
