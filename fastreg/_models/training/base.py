"""The training data of one fit, whichever way it arrives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.encoding import Encoding
from fastreg._data.names import Name
from fastreg._fitting.folds import Fold
from fastreg._fitting.objective import Solution
from fastreg._fitting.problem import Problem
from fastreg._fitting.workers import Workers
from fastreg._models.fitted import Facts
from fastreg._models.training.tally import PlainTally, Tally, Targets


class Training(ABC):
    encoding: Encoding
    targets: Targets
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

    @abstractmethod
    def column_precisions(self) -> Mapping[Name, float]:
        """The machine epsilon of each column that was narrower than float64."""

    def precisions(self) -> Floats | float:
        """The same for each column of a problem."""
        by_column = self.column_precisions()
        return self.to_stored_order(self.encoding.term_precisions(by_column)) if by_column else 0.0

    def remembered(self) -> Tally | PlainTally | None:
        """After a fit, what `partial_fit` needs to go on from these rows."""
        return None

    def to_stored_order(self, by_term: Floats) -> Floats:
        return by_term if self.positions is None else by_term[self.positions]

    def to_term_order(self, by_column: Floats) -> Floats:
        return by_column if self.positions is None else by_column[..., np.argsort(self.positions)]

    def by_term(self, solution: Solution) -> Solution:
        """With its columns named by their terms' positions."""
        if self.positions is None:
            return solution
        return replace(solution, columns=self.positions[solution.columns])

    def facts(self, problem: Problem) -> Facts:
        n_terms = problem.n_terms
        return Facts(
            self.encoding,
            self.targets.names,
            self.targets.single,
            problem.fit_intercept,
            problem.n_rows,
            self.n_dropped,
            problem.weight,
            self.to_term_order(problem.squares[:n_terms]),
            problem.squares[n_terms:],
        )
