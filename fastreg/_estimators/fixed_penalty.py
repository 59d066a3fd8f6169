"""Ridge, the lasso and the elastic net, at a given penalty or along a path of them."""

from abc import abstractmethod
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastreg._base import Floats, Workers, counted
from fastreg._base.types import Bounds, Data, RowValues
from fastreg._data.encoding.design import to_stored_order
from fastreg._estimators.incremental import Incremental
from fastreg._estimators.parameters import check
from fastreg._estimators.path import Path
from fastreg._estimators.penalised import Penalised, count_or_falling
from fastreg._estimators.training.training_sets import Request, Training, read_training
from fastreg._results.records import Fitted, TargetFit
from fastreg._solvers.costs import Workload
from fastreg._solvers.solution import Solution, count_of
from fastreg._solvers.solver import Solver


class FixedPenalty(Penalised, Incremental):
    alpha: ArrayLike = 1.0

    def path(
        self, X: Data, y: RowValues = None, alphas: ArrayLike = 100, sample_weight: RowValues = None
    ) -> Any:
        """Fit at many alphas, each from the last. The estimator itself is not changed.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        alphas : int or array-like, default=100
            The alphas, or the length of a grid that is made from the data.

        Returns
        -------
        Path, or for a two-dimensional y, a list with one for each target
        """
        check("alphas", alphas)
        wanted, request = count_or_falling(alphas), self._request({"y": y, "sample_weight": sample_weight})
        with Workers(self.n_jobs, self.progress) as workers:
            training = read_training(X, self._plan(request, wanted, [self._l1_ratio]), workers)
            solver, fits = self._solver(training, n_alphas := count_of(wanted)), []
            info = training.info(solver.problem)
            solver.require_room(n_alphas, info.n_targets)
            workers.begin_stage(info.n_targets * n_alphas, "alphas")
            for target in range(info.n_targets):
                grid = solver.grid(target, wanted) if isinstance(wanted, int) else wanted
                path = solver.path(target, grid)
                fits.append(self._path_fit(training, solver, target, path, self._relax))
        self._check_gap(_worst([fit.solution.gaps.max() for fit in fits]))
        paths = [Path(type(self), fit, info, target) for target, fit in enumerate(fits)]
        return paths[0] if info.single_target else paths

    @property
    @abstractmethod
    def _l1_ratio(self) -> float: ...

    @property
    def _relax(self) -> float:
        return float(getattr(self, "relax", 0))

    def _request(self, given: dict[str, Any]) -> Request:
        return self._plan(super()._request(given), [self.alpha], [self._l1_ratio])

    def _solver(self, training: Training, n_alphas: int) -> Solver:
        spec = self._spec(training.encoding, self._l1_ratio)
        return training.solver(training.problem(Workload(spec.is_ridge, n_alphas)), spec, self._stopping)

    def _solve(self, training: Training) -> Fitted:
        alphas, relax, fits = self._alphas(training.arguments.targets.shape[1]), self._relax, []
        solver = self._solver(training, n_alphas=1)
        for target, alpha in enumerate(alphas):
            grid, penalty = np.array([alpha]), training.chosen(solver, alpha, relax)
            solution = solver.path(target, grid, self._earlier_solution(training, target, grid))
            solution = training.by_term(solver.relaxed(target, solution, relax))
            fits.append(TargetFit.at(solution, training.point, solver.problem.n_terms, penalty))
        return Fitted(training.info(solver.problem), fits, _worst([fit.gap for fit in fits]))

    def _alphas(self, n_targets: int) -> list[float]:
        alpha: Any = self.alpha
        if isinstance(alpha, float) or np.ndim(alpha) == 0:
            return [float(alpha)] * n_targets
        if len(alpha) != n_targets:
            raise ValueError(
                f"alpha has {counted(len(alpha), 'value')}, but y has {counted(n_targets, 'target')}. "
                "To try several alphas, use path() or a CV estimator."
            )
        return list(map(float, alpha))

    def _earlier_solution(self, training: Training, target: int, alphas: Floats) -> Solution | None:
        if self._state is None or not getattr(self, "warm_start", False) or target >= len(self._state.fits):
            return None
        coefs = self._state.fits[target].coefs
        if len(coefs) != training.encoding.n_terms:
            return None
        return Solution.guess(alphas, to_stored_order(coefs, training.positions))


def _worst(gaps: list[float]) -> float:
    # Unlike max, np.max keeps a NaN; but it is slow for one number.
    return gaps[0] if len(gaps) == 1 else np.max(gaps)


class Ridge(FixedPenalty):
    """Least squares with a penalty on squared coefficients.

    Minimises::

        sum(w * r**2) + alpha * sum(f * b**2)

    where ``r`` are the residuals, ``w`` the weights, ``f`` the penalty factors, and ``b`` the coefficients,
    each times the scale that `standardize` gives its term.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> model = fr.Ridge(alpha=0.5).fit(table, "sales")
    >>> model.coefficients.round(2).to_dict()
    {'Intercept': 22.41, 'price': -1.83, 'store[a]': -1.84, 'store[b]': 1.84}
    """

    _l1_ratio, _against_rss, _solves_batches = 0.0, True, True


class _Selecting(FixedPenalty):
    """The parameters that only a penalty with an l1 part has."""

    _: KW_ONLY
    bounds: Bounds = None
    relax: float = 0.0
    warm_start: bool = False


class Lasso(_Selecting):
    """Least squares with a penalty on absolute coefficients, which sets many of them to zero.

    Minimises::

        sum(w * r**2) / (2 * sum(w)) + alpha * sum(f * abs(b))

    where ``r`` are the residuals, ``w`` the weights, ``f`` the penalty factors, and ``b`` the coefficients,
    each times the scale that `standardize` gives its term.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> X = np.random.RandomState(0).normal(size=(200, 5))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + np.random.RandomState(1).normal(size=200)
    >>> fr.Lasso(alpha=0.3).fit(X, y).coef_.round(2).tolist()
    [2.77, -1.68, 0.0, 0.0, 0.0]
    """

    _l1_ratio, _solves_batches = 1.0, True


class ElasticNet(_Selecting):
    """A mix of the lasso and ridge penalties, which keeps correlated terms together.

    Minimises::

        sum(w * r**2) / (2 * sum(w))
        + alpha * sum(f * (l1_ratio * abs(b) + (1 - l1_ratio) * b**2 / (2 * s)))

    where ``r`` are the residuals, ``w`` the weights, ``f`` the penalty factors, and ``b`` the coefficients,
    each times the scale that `standardize` gives its term. ``s`` is the standard deviation of y, as in
    glmnet, or 1 if `standardize` is False.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> X = np.random.RandomState(0).normal(size=(200, 5))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + np.random.RandomState(1).normal(size=200)
    >>> fr.ElasticNet(alpha=0.5, l1_ratio=0.5).fit(X, y).coef_.round(2).tolist()
    [2.65, -1.64, 0.0, 0.0, 0.0]
    """

    _solves_batches = True
    l1_ratio: float = 0.5

    @property
    def _l1_ratio(self) -> float:
        return float(self.l1_ratio)
