"""Ridge, the lasso and the elastic net with the penalty chosen by cross-validation."""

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
from fastreg._fitting.paths import Solver
from fastreg._models.estimators.fixed_penalty import ElasticNet, FixedPenalty, Lasso, Ridge, plan_of
from fastreg._models.estimators.penalised import Penalised, count_or_falling
from fastreg._models.fitted import Facts, Fitted, Penalty, Search, TargetFit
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
        return self._fit(X, self._split_request(y, sample_weight, groups))

    @property
    def alpha_(self) -> Any:
        return self._by_target(lambda fit: _penalty_of(fit).alpha)

    @property
    def l1_ratio_(self) -> Any:
        return self._by_target(lambda fit: _penalty_of(fit).l1_ratio or 0.0)

    @property
    def relax_(self) -> Any:
        return self._by_target(lambda fit: _penalty_of(fit).relax)

    @property
    def path_(self) -> Any:
        """The `Path` on all rows, at the chosen mix; for a 2-D y, a list of them."""
        paths = [_search_of(fit).path for fit in self._fitted.fits]
        return paths[0] if self._fitted.facts.single_target else paths

    @property
    def cv_results_(self) -> pd.DataFrame:
        """A row for each point tried. There are `relax` and `target` columns where those vary."""
        facts = self._fitted.facts
        tables = [pd.DataFrame(_search_of(fit).results) for fit in self._fitted.fits]
        table = pd.concat(tables, keys=range(len(tables)), names=["target"]).reset_index(level=0)
        table["target"] = [facts.targets[target] for target in table["target"]]
        unused = ["target"] * facts.single_target + ["relax"] * (not table["relax"].any())
        return table.drop(columns=unused).reset_index(drop=True)

    @property
    def _mixes(self) -> Sequence[float | None]:
        return [None]

    @property
    def _relaxes(self) -> list[float]:
        return _distinct(getattr(self, "relax", 0.0))

    @property
    def _leaves_one_out(self) -> bool:
        return False

    def _split_request(self, y: Any, sample_weight: Any, groups: Any) -> Request:
        request = self._request(y, sample_weight)
        request.penalty = plan_of(self, self.alphas, self._mixes)
        if not self._leaves_one_out:
            request.splitting = Splitting.of(self.cv, groups, self.random_state)
        elif groups is not None:
            raise ValueError(
                'cv="loo" would split the groups. To hold out one group at a time, pass them as cv.'
            )
        return request

    def _solve(self, training: Training) -> Fitted:
        objectives = [self._objective(training, mix) for mix in self._mixes]
        folds: list[Fold] | None
        if self._leaves_one_out:
            problem, folds = training.problem(whole_gram=True), None
        else:
            problem, folds = training.folds(whole_gram=any(objective.is_ridge for objective in objectives))
            _require_folds(len(folds), self.select)
        solvers = [Solver(problem, objective) for objective in objectives]
        facts, alphas = training.facts(problem), count_or_falling(self.alphas)
        n_folds, fits, gaps = problem.n_rows if folds is None else len(folds), [], []
        for target in range(len(facts.target_squares)):
            curves = [cross_validate(solver, folds, target, alphas, self._relaxes) for solver in solvers]
            fits.append(self._choose(training, facts, target, solvers, curves, n_folds))
            gaps += [fits[-1].gap, *(curve.worst_gap for curve in curves)]
        self._check_gap(np.max(gaps))
        return Fitted(facts, fits)

    def _choose(
        self,
        training: Training,
        facts: Facts,
        target: int,
        solvers: list[Solver],
        curves: list[Curve],
        n_folds: int,
    ) -> TargetFit:
        winner = min(range(len(curves)), key=lambda mix: curves[mix].mse.min())
        solver, curve = solvers[winner], curves[winner]
        (row, best), cautious = curve.best(), curve.within_one_se()
        point, relax = best if self.select == "min" else cautious, self._relaxes[row]
        penalty = self._penalty(training, solver.objective, float(curve.path.alphas[point]), relax)
        solution = solver.finished(target, curve.path, relax)
        path = Path(solution, training.positions, facts, target, penalty, self._fixed_estimator(penalty))
        start = sum(earlier.mse.size for earlier in curves[:winner]) + row * len(solution.alphas)
        results = _results(self._mixes, self._relaxes, curves)
        search = Search(results, start + best, start + cautious, start + point, n_folds, path)
        return replace(path._fit_at(point), search=search)

    def _fixed_estimator(self, penalty: Penalty) -> FixedPenalty:
        settings = vars(self) | {"l1_ratio": penalty.l1_ratio, "relax": penalty.relax}
        return self._fixed_class(
            **{name: settings[name] for name in self._fixed_class._defaults() & settings.keys()}
        )


def _penalty_of(fit: TargetFit) -> Penalty:
    assert fit.penalty is not None
    return fit.penalty


def _search_of(fit: TargetFit) -> Search:
    assert fit.search is not None
    return fit.search


def _distinct(shares: Any) -> list[float]:
    return [shares] if type(shares) is float else list(dict.fromkeys(map(float, np.atleast_1d(shares))))


def _require_folds(n_folds: int, select: str) -> None:
    if n_folds == 0:
        raise ValueError("cv holds out no rows of positive weight. Choose other folds.")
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
    return dict(zip(("l1_ratio", "relax", "alpha", "mse", "se", "nonzero"), columns, strict=True))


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
