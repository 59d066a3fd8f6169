"""The training data of one fit, whichever way it arrives."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, RowsGoneError, Workers
from fastreg._data.arguments import Arguments
from fastreg._data.dataset import Dataset
from fastreg._data.encoder import Encoder
from fastreg._data.encoding.design import to_stored_order, to_term_order
from fastreg._data.encoding.options import ALL_LEVELS, Coding
from fastreg._data.encoding.terms import Encoding
from fastreg._data.reading import read_dataset
from fastreg._data.streams.partitions import source_of
from fastreg._data.streams.sources import is_chunked
from fastreg._data.tables.table import in_memory
from fastreg._data.thinning import is_thin, thinned
from fastreg._estimators.training.passes import Passes
from fastreg._problem.batch import ProblemBatch
from fastreg._problem.centred import CentredRows
from fastreg._problem.forms import Context, GramProblem, Problem
from fastreg._problem.moments import Moments, moments_of
from fastreg._problem.penalty import PenaltySpec
from fastreg._problem.stream_state import PlainState, StreamState, SufficientStats
from fastreg._results.records import ChosenPenalty, TrainingInfo
from fastreg._selection.folds import WholeAndFolds, folds_from_moments, folds_of
from fastreg._selection.splitting import HELD_OUT, Splitting, require_two_folds
from fastreg._solvers import costs
from fastreg._solvers.costs import Method, Workload
from fastreg._solvers.form_choice import form_for
from fastreg._solvers.solution import Solution, Stopping
from fastreg._solvers.solver import BatchSolver, Solver, problem_of

_MOST_REMEMBERED_TERMS = 1000
_MANY_LEVELS = 64


@dataclass(slots=True)
class Request:
    """What an estimator wants read from X."""

    given: dict[str, Any]  # the per-row arguments, as the user gave them
    encoder: Encoder | None
    fit_intercept: bool
    coding: Coding = ALL_LEVELS
    splitting: Splitting | None = None
    penalties: tuple[Any, Sequence[float], bool] | None = None  # as `costs.most_factored_terms` takes them
    clustering: int | None = None  # the place of the clusters' column, if it is among the absorbed ones

    @property
    def most_factored_terms(self) -> float:
        return np.inf if self.penalties is None else costs.most_factored_terms(*self.penalties)

    @property
    def needs_rows(self) -> bool:
        """Whether moments cannot give the fit."""
        return bool(self.coding.absorbed) or self.given.get("clusters") is not None

    def require_one_pass(self) -> None:
        """Refuse what cannot be fitted a chunk at a time."""
        if self.needs_rows:
            option = "absorb" if self.coding.absorbed else "clusters"
            raise ValueError(
                f"{option} needs all the rows in memory at once, and not in chunks or partial_fit."
            )
        if self.splitting is not None:
            self.splitting.require_one_pass()


def read_training(X: Any, request: Request, workers: Workers) -> Training:
    if not is_chunked(X := in_memory(X)):
        return InMemory(read_dataset(X, request.given, request.encoder, request.coding), request, workers)
    request.require_one_pass()
    passes = Passes(source := source_of(X, request.given), request.encoder, request.splitting, workers)
    if source.can_reread:
        return Streamed(passes.read(0), request, workers, passes, warns=True)
    state = passes.read(request.most_factored_terms, looks_ahead=True)
    return Streamed(state, request, workers, passes=None, warns=True)


def _has_many_levels(encoding: Encoding) -> bool:
    return sum(map(len, encoding.level_blocks)) > _MANY_LEVELS


class Training(ABC):
    encoding: Encoding
    arguments: Arguments  # for the number and names of the targets
    n_dropped: int
    positions: Indices | None = None  # the term that each column of a problem holds, as in `Design`
    request: Request
    point: int | slice = 0  # the rows of a solution at one alpha that go into the record
    solver_class = Solver

    @abstractmethod
    def problem(self, workload: Workload) -> Problem:
        """All the rows."""

    @abstractmethod
    def folds(self, splitting: Splitting, workload: Workload) -> WholeAndFolds:
        """All the rows, and the folds."""

    def remembered(self) -> StreamState | PlainState | None:
        """After a fit, what `partial_fit` needs to go on from these rows."""
        return None

    def solver(self, problem: Problem, spec: PenaltySpec, stopping: Stopping) -> Solver:
        return self.solver_class.of(problem, spec.reordered(to_stored_order, self.positions), stopping)

    def chosen(self, solver: Solver, alpha: float, relax: float) -> ChosenPenalty:
        return ChosenPenalty(alpha, relax, solver.penalty.spec.reordered(to_term_order, self.positions))

    def by_term(self, solution: Solution) -> Solution:
        """With its columns named by their terms' positions."""
        positions = self.positions
        return solution if positions is None else replace(solution, columns=positions[solution.columns])

    def info(self, problem: Problem) -> TrainingInfo:
        targets = self.arguments.target_names, self.arguments.single_target
        counts = problem.n_rows, self.n_dropped, problem.weight
        squares = to_term_order(problem.term_squares, self.positions), problem.target_squares.T
        return TrainingInfo(self.encoding, *targets, problem.fit_intercept, *counts, *squares)


class InMemory(Training):
    def __init__(self, data: Dataset, request: Request, workers: Workers) -> None:
        if self._thins:
            data.design = thinned(data.design, workers)
        self.encoding, self.arguments, self.positions = data.encoding, data.arguments, data.design.positions
        self.n_dropped, self.request, self.data = data.provenance.left_out.n_dropped, request, data
        is_sparse = data.design.sparse is not None
        has_many_levels = is_sparse and (_has_many_levels(data.encoding) or is_thin(data.design))
        self._context = Context(request.fit_intercept, workers, data.precisions, True, has_many_levels)
        self._problem: Problem | None = None

    _thins = True

    def problem(self, workload: Workload) -> Problem:
        self._problem = problem_of(self.data, self._context, form_for(self.data, workload))
        return self._problem

    def rows_problem(self) -> Problem:
        """Without any cross-products between terms."""
        return problem_of(self.data, self._context, Method.ROWS)

    def folds(self, splitting: Splitting, workload: Workload) -> WholeAndFolds:
        return folds_of(self.data, splitting.splits(self.data), workload, self._context)

    def remembered(self) -> PlainState | None:
        moments, encoding = getattr(self._problem, "moments", None), self.encoding
        is_plain = encoding.learned is None and encoding.missing == encoding.unseen == "error"
        if not is_plain or self.request.needs_rows or encoding.n_terms > _MOST_REMEMBERED_TERMS:
            return None
        if moments is None:
            if self.data.design.sparse is None:
                return None
            moments = moments_of(self.data, self._context.workers)
        targets = self.arguments.target_names, self.arguments.single_target
        return PlainState(encoding.features, targets, self.data.n_rows, self.positions, moments)


class Batched(InMemory):
    """Many groups at once. An estimator fits them by its usual code, and gets the record of a batch."""

    point, solver_class = EVERYTHING, BatchSolver
    _thins = False  # a batch is dense

    def __init__(self, data: Dataset, sizes: Indices, request: Request, workers: Workers) -> None:
        super().__init__(data, request, workers)
        self.batch = ProblemBatch(data, np.append(0, sizes.cumsum()), self._context)

    def problem(self, workload: Workload) -> Problem:
        return self.batch


class Streamed(Training):
    """Rows of which only statistics are left. `passes` can read them again, if their source allows it."""

    def __init__(
        self, state: StreamState, request: Request, workers: Workers, passes: Passes | None, warns: bool
    ) -> None:
        self.encoding, self.request = state.columns.encoding(request.coding, warns), request
        self.arguments, self.n_dropped = state.arguments, state.columns.left_out.n_dropped
        self._state, self._passes, self._keys = state, passes, state.columns.keys_of(self.encoding)
        self._folds = state.on_terms(self._keys).folds
        precisions = partial(self.encoding.term_precisions, state.precisions) if state.precisions else float
        self._context = Context(
            request.fit_intercept, workers, precisions, False, _has_many_levels(self.encoding)
        )
        self._reading = threading.Lock()  # folds are solved on several threads, and one more pass serves all

    def problem(self, workload: Workload) -> Problem:
        (stats,) = self._folds.values()
        return self._problem(stats.moments, None)

    def folds(self, splitting: Splitting, workload: Workload) -> WholeAndFolds:
        require_two_folds(len(self._folds), self._state.columns.n_rows)

        def held_rows(fold: int, centres: Floats) -> CentredRows:
            rows = self._with_roots()[fold].as_rows(centres)
            return CentredRows(rows, np.zeros(len(centres)), self._context.workers)

        held = [stats.moments for stats in self._folds.values()]
        whole, folds = folds_from_moments(held, self._problem, held_rows)
        return whole, folds if splitting.fraction is None else [folds[list(self._folds).index(HELD_OUT)]]

    def remembered(self) -> StreamState:
        return self._state

    def _problem(self, moments: Moments, held_out: int | None) -> Problem:
        def find_rows() -> Dataset:
            kept = (stats for fold, stats in enumerate(self._with_roots()) if fold != held_out)
            centres = None if self._context.fit_intercept else np.zeros(len(moments.squares))
            return reduce(SufficientStats.merge, kept).as_rows(centres)

        return GramProblem(moments, self._state.columns.n_rows, self._context, find_rows)

    def _with_roots(self) -> list[SufficientStats]:
        """Each fold's statistics with its QR factor, for a problem whose moments lack the digits."""
        with self._reading:
            if not self._state.has_roots:
                if self._passes is None:
                    raise RowsGoneError(
                        "The terms are so nearly dependent, or fit y so closely, that their moments lack the "
                        "digits for this fit, and the earlier rows cannot be read again. Give fit a list of "
                        "chunks or a function that returns them, use a larger penalty, or remove redundant "
                        "columns. With partial_fit and no penalty, give it every chunk, the first included."
                    )
                self._state = self._passes.read(most_factored_terms=np.inf)
                folds = self._state.on_terms(self._keys).folds
                self._folds = {label: folds[label] for label in self._folds}
            return list(self._folds.values())
