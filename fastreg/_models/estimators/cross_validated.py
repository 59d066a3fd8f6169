"""Ridge, the lasso and the elastic net with the penalty chosen by cross-validation."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fastreg._data.design import Floats
from fastreg._data.encoder import Encoder
from fastreg._data.sources import is_chunked
from fastreg._fitting.cross_validation import Curve, cross_validate
from fastreg._fitting.folds import Fold
from fastreg._fitting.objective import Objective
from fastreg._fitting.paths import Solver
from fastreg._fitting.problem import Problem
from fastreg._models.estimators.fixed_penalty import ElasticNet, FixedPenalty, Lasso, Ridge
from fastreg._models.estimators.penalised import Penalised, count_or_falling, penalty_of
from fastreg._models.fitted import SEARCH_COLUMNS, Fitted, PathFit, Penalty, Search, TargetFit
from fastreg._models.parameters import CV_PARAMETERS
from fastreg._models.path import Path
from fastreg._models.training.base import Training
from fastreg._models.training.request import Request
from fastreg._models.training.splitting import Splitting


class CrossValidated(Penalised):
    alphas: Any
    cv: Any
    select: str
    random_state: Any

    _parameters = CV_PARAMETERS
    _fixed_class: ClassVar[type[FixedPenalty]]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, and fit all rows with it. Rows with equal `groups` are held out together."""
        if self._leaves_one_out and is_chunked(X):
            raise ValueError('cv="loo" needs all the rows in memory. With chunks, give cv a count of folds.')
        return self._fit(X, self._request(y, sample_weight, groups))

    @property
    def alpha_(self) -> Any:
        return self._by_target(lambda fit: _chosen_penalty(fit).alpha)

    @property
    def l1_ratio_(self) -> Any:
        return self._by_target(lambda fit: _chosen_penalty(fit).l1_ratio or 0.0)

    @property
    def relax_(self) -> Any:
        return self._by_target(lambda fit: _chosen_penalty(fit).relax)

    @property
    def path_(self) -> Any:
        """The `Path` on all rows, at the chosen mix; for a 2-D y, a list of them."""
        facts, fits = self._fitted.facts, self._fitted.fits
        paths = [Path(_search_of(fit).path, facts, target) for target, fit in enumerate(fits)]
        return paths[0] if facts.single_target else paths

    @property
    def cv_results_(self) -> pd.DataFrame:
        """A row for each point tried. There are `relax` and `target` columns where those vary."""
        facts = self._fitted.facts
        tables = [pd.DataFrame(_search_of(fit).results) for fit in self._fitted.fits]
        table = pd.concat(tables, keys=range(len(tables)), names=["target"]).reset_index(level=0)
        table["target"] = [facts.targets[target] for target in table["target"]]
        if facts.single_target:
            del table["target"]
        if not table["relax"].any():
            del table["relax"]
        return table.reset_index(drop=True)

    @property
    def _mixes(self) -> Sequence[float | None]:
        return [None]

    @property
    def _relaxes(self) -> list[float]:
        return _distinct(getattr(self, "relax", 0.0))

    @property
    def _leaves_one_out(self) -> bool:
        return False

    def _request(self, y: Any, sample_weight: Any, groups: Any = None) -> Request:
        request = super()._request(y, sample_weight)
        request.penalty = self._plan(self.alphas, self._mixes)
        if not self._leaves_one_out:
            request.splitting = Splitting.of(self.cv, groups, self.random_state)
        elif groups is not None:
            raise ValueError(
                'cv="loo" would split the groups. To hold out one group at a time, pass them as cv.'
            )
        return request

    def _solve(self, training: Training) -> Fitted:
        objectives = [self._objective(training, mix) for mix in self._mixes]
        problem, folds = self._problem_and_folds(training, objectives)
        solvers = [Solver(problem, objective) for objective in objectives]
        n_folds = problem.n_rows if folds is None else len(folds)
        alphas, fits, gaps = count_or_falling(self.alphas), [], []
        for target in range(training.targets.count):
            curves = [cross_validate(solver, folds, target, alphas, self._relaxes) for solver in solvers]
            fits.append(self._choose(training, target, solvers, curves, n_folds))
            gaps += [fits[-1].gap, *(curve.worst_gap for curve in curves)]
        return Fitted(training.facts(problem), fits, np.max(gaps))

    def _problem_and_folds(
        self, training: Training, objectives: list[Objective]
    ) -> tuple[Problem, list[Fold] | None]:
        """Leave-one-out has a closed form, and so no folds."""
        if self._leaves_one_out:
            return training.problem(whole_gram=True), None
        problem, folds = training.folds(whole_gram=any(objective.is_ridge for objective in objectives))
        _require_folds(len(folds), self.select)
        return problem, folds

    def _choose(
        self, training: Training, target: int, solvers: list[Solver], curves: list[Curve], n_folds: int
    ) -> TargetFit:
        """The fit at the mix and relax of least error, and at the alpha that `select` asks for."""
        winner = min(range(len(curves)), key=lambda mix: curves[mix].mse.min())
        solver, curve = solvers[winner], curves[winner]
        (row, best), within_one_se = curve.best(), curve.within_one_se()
        chosen, relax = best if self.select == "min" else within_one_se, self._relaxes[row]

        penalty = penalty_of(training, solver.objective, float(curve.path.alphas[chosen]), relax)
        solution = solver.finished(target, curve.path, relax)
        path = PathFit(training.by_term(solution), penalty, self._fixed_estimator(penalty))

        results = _results(self._mixes, self._relaxes, curves)
        # The results run through the mixes, within each through the relaxes, and then down the alphas.
        start = sum(earlier.mse.size for earlier in curves[:winner]) + row * len(solution.alphas)
        search = Search(results, start + best, start + within_one_se, start + chosen, n_folds, path)
        return replace(path.at(chosen, solver.problem.n_terms), search=search)

    def _fixed_estimator(self, penalty: Penalty) -> FixedPenalty:
        """The namesake without cross-validation, with these settings."""
        chosen = {"l1_ratio": penalty.l1_ratio, "relax": penalty.relax, "encoder": copy.copy(self.encoder)}
        settings = vars(self) | chosen
        shared = self._fixed_class._own_defaults.keys() & settings.keys()
        return self._fixed_class(**{name: settings[name] for name in shared})


def _chosen_penalty(fit: TargetFit) -> Penalty:
    assert fit.penalty is not None
    return fit.penalty


def _search_of(fit: TargetFit) -> Search:
    assert fit.search is not None
    return fit.search


def _distinct(shares: Any) -> list[float]:
    return [shares] if type(shares) is float else list(dict.fromkeys(map(float, np.atleast_1d(shares))))


def _require_folds(n_folds: int, select: str) -> None:
    if n_folds == 0:
        raise ValueError("cv holds out no rows that count. Choose other folds.")
    if n_folds == 1 and select == "1se":
        raise ValueError(
            'select="1se" needs a standard error, and one split has none. Use two or more folds.'
        )


def _results(mixes: Sequence[float | None], relaxes: list[float], curves: list[Curve]) -> dict[str, Floats]:
    blocks = []
    for mix, curve in zip(mixes, curves, strict=True):
        alphas, nonzero = curve.path.alphas, (curve.path.coefs != 0).sum(axis=1)
        for relax, mse, se in zip(relaxes, curve.mse, curve.se, strict=True):
            blocks.append((np.full(len(mse), mix or 0.0), np.full(len(mse), relax), alphas, mse, se, nonzero))
    columns = map(np.concatenate, zip(*blocks, strict=True))
    return dict(zip(SEARCH_COLUMNS, columns, strict=True))


class RidgeCV(CrossValidated):
    """`Ridge`, with alpha chosen by k-fold or exact leave-one-out cross-validation."""

    _fixed_class = Ridge

    def __init__(
        self,
        alphas: Any = 100,
        *,
        cv: Any = 10,
        select: str = "min",
        random_state: Any = 0,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        tol: float = 1e-8,
        max_iter: int = 10_000,
        encoder: Encoder | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._store(locals())

    @property
    def _leaves_one_out(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "loo"


class LassoCV(CrossValidated):
    """`Lasso`, with alpha and `relax` chosen by cross-validation."""

    _fixed_class = Lasso

    def __init__(
        self,
        alphas: Any = 100,
        *,
        cv: Any = 10,
        select: str = "min",
        random_state: Any = 0,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        bounds: Any = None,
        relax: Any = 0.0,
        tol: float = 1e-8,
        max_iter: int = 10_000,
        encoder: Encoder | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._store(locals())

    @property
    def _mixes(self) -> list[float]:
        return [1.0]


class ElasticNetCV(CrossValidated):
    """`ElasticNet`, with alpha, `l1_ratio` and `relax` chosen by cross-validation."""

    l1_ratio: Any

    _fixed_class = ElasticNet

    def __init__(
        self,
        l1_ratio: Any = 0.5,
        *,
        alphas: Any = 100,
        cv: Any = 10,
        select: str = "min",
        random_state: Any = 0,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        bounds: Any = None,
        relax: Any = 0.0,
        tol: float = 1e-8,
        max_iter: int = 10_000,
        encoder: Encoder | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._store(locals())

    @property
    def _mixes(self) -> list[float]:
        return _distinct(self.l1_ratio)
