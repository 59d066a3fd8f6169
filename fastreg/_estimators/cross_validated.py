"""Ridge, the lasso and the elastic net with the penalty chosen by cross-validation."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from operator import attrgetter
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fastreg._base import Floats
from fastreg._base.types import Bounds, Data, Folds, RowValues, Seed
from fastreg._data.streams.sources import is_chunked
from fastreg._estimators.fixed_penalty import ElasticNet, FixedPenalty, Lasso, Ridge
from fastreg._estimators.parameters import CV_PARAMETERS
from fastreg._estimators.path import Path
from fastreg._estimators.penalised import Penalised, count_or_falling
from fastreg._estimators.training.training_sets import Request, Training
from fastreg._results.records import ChosenPenalty, CVResult, Fitted, TargetFit
from fastreg._selection.cross_validation import CrossValidation, CVCurve, KFold, LeaveOneOut
from fastreg._selection.splitting import Splitting
from fastreg._solvers.costs import Workload
from fastreg._solvers.solution import count_of


class CrossValidated(Penalised):
    alphas: ArrayLike = 100
    _: KW_ONLY
    cv: Folds = 10
    select: Literal["min", "1se"] = "min"
    random_state: Seed = 0

    _parameters = CV_PARAMETERS
    _fixed_class: ClassVar[type[FixedPenalty]]

    def fit(
        self, X: Data, y: RowValues = None, sample_weight: RowValues = None, groups: RowValues = None
    ) -> Self:
        """Choose the penalty by cross-validation, and fit all the rows with it.

        Parameters
        ----------
        X, y, sample_weight
            As in `Lasso.fit`.
        groups : array-like or column name, optional
            Rows of one group are held out together.

        Returns
        -------
        self
        """
        if self._leaves_one_out and is_chunked(X):
            raise ValueError('cv="loo" needs all the rows in memory. With chunks, give cv a count of folds.')
        return self._fit(X, self._request({"y": y, "sample_weight": sample_weight, "groups": groups}))

    @property
    def alpha_(self) -> Any:
        """float, or one for each target: The chosen alpha."""
        return self._by_target(attrgetter("penalty.alpha"))

    @property
    def l1_ratio_(self) -> Any:
        """float, or one for each target: The chosen l1_ratio."""
        return self._by_target(attrgetter("penalty.spec.l1_ratio"))

    @property
    def relax_(self) -> Any:
        """float, or one for each target: The chosen relax."""
        return self._by_target(attrgetter("penalty.relax"))

    @property
    def path_(self) -> Any:
        """Path, or a list with one for each target: The path on all the rows, at the chosen l1_ratio."""
        info, paths = self._fitted.info, map(attrgetter("search.path"), self._fitted.fits)
        by_target = [Path(self._fixed_class, path, info, target) for target, path in enumerate(paths)]
        return by_target[0] if info.single_target else by_target

    @property
    def cv_results_(self) -> pd.DataFrame:
        """DataFrame: The held-out `mse` and its `se` at each point tried, with the point's settings."""
        info = self._fitted.info
        tables = [pd.DataFrame(fit.search.results) for fit in self._fitted.fits if fit.search]
        table = pd.concat(tables, keys=range(len(tables)), names=["target"]).reset_index(level=0)
        table["target"] = [info.targets[target] for target in table["target"]]
        if info.single_target:
            del table["target"]
        if not table["relax"].any():
            del table["relax"]
        return table.reset_index(drop=True)

    @property
    @abstractmethod
    def _l1_ratios(self) -> Sequence[float]: ...

    @property
    def _relaxes(self) -> list[float]:
        return _distinct(getattr(self, "relax", 0.0))

    @property
    def _leaves_one_out(self) -> bool:
        return False

    def _request(self, given: dict[str, Any]) -> Request:
        request = self._plan(super()._request(given), self.alphas, self._l1_ratios)
        if not self._leaves_one_out:
            request.splitting = Splitting.of(self.cv, given["groups"], self.random_state)
            request.given["cv"] = request.splitting.fold_labels
        elif given["groups"] is not None:
            raise ValueError(
                'cv="loo" would split the groups. To hold out one group at a time, pass them as cv.'
            )
        return request

    def _solve(self, training: Training) -> Fitted:
        specs = [self._spec(training.encoding, l1_ratio) for l1_ratio in self._l1_ratios]
        alphas, searches, fits, gaps = count_or_falling(self.alphas), list[CrossValidation](), [], []
        workload = Workload(any(spec.is_ridge for spec in specs), count_of(alphas), self._leaves_one_out)
        if (splitting := training.request.splitting) is None:
            problem = training.problem(workload)
            searches.append(LeaveOneOut(training.solver(problem, specs[0], self._stopping), alphas))
        else:
            problem, folds = training.folds(splitting, workload)
            _require_folds(len(folds), self.select)
            solvers = (training.solver(problem, spec, self._stopping) for spec in specs)
            searches += [KFold(solver, alphas, folds, self._relaxes) for solver in solvers]
        for target in range(len(problem.target_squares)):
            curves = [search.curve(target) for search in searches]
            fits.append(self._choose(training, target, searches, curves))
            gaps += [fits[-1].gap, *(curve.worst_gap for curve in curves)]
        return Fitted(training.info(problem), fits, np.max(gaps))

    def _choose(
        self, training: Training, target: int, searches: list[CrossValidation], curves: list[CVCurve]
    ) -> TargetFit:
        """The fit at the l1_ratio and relax of least error, and at the alpha that `select` asks for."""
        winner = min(range(len(curves)), key=lambda place: curves[place].mse.min())
        (row, best), within_one_se = (curve := curves[winner]).best(), curve.within_one_se()
        chosen = best if self.select == "min" else within_one_se
        path = self._path_fit(training, searches[winner].solver, target, curve.path, self._relaxes[row])
        results = _results(self._l1_ratios, self._relaxes, curves)
        # The results run through the l1_ratios, within each through the relaxes, and then down the alphas.
        start = sum(earlier.mse.size for earlier in curves[:winner]) + row * len(curve.path.alphas)
        points = start + best, start + within_one_se, start + chosen
        search = CVResult(results, *points, searches[winner].n_folds, path)
        return replace(path.at(chosen, training.encoding.n_terms), search=search)

    def _settings_at(self, penalty: ChosenPenalty) -> dict[str, Any]:
        """Those of the namesake without cross-validation."""
        own = vars(self) | {"l1_ratio": penalty.spec.l1_ratio, "relax": penalty.relax}
        own["encoder"] = copy.copy(self.encoder)
        return {name: own.get(name, default) for name, default in self._fixed_class._own_defaults.items()}


def _distinct(values: Any) -> list[float]:
    return [values] if type(values) is float else list(dict.fromkeys(map(float, np.atleast_1d(values))))


def _require_folds(n_folds: int, select: str) -> None:
    if n_folds == 0:
        raise ValueError("cv holds out no rows that count. Choose other folds.")
    if n_folds == 1 and select == "1se":
        raise ValueError(
            'select="1se" needs a standard error, and one split has none. Use two or more folds.'
        )


def _results(l1_ratios: Sequence[float], relaxes: list[float], curves: list[CVCurve]) -> dict[str, Floats]:
    blocks = []
    for l1_ratio, curve in zip(l1_ratios, curves, strict=True):
        alphas, nonzero = curve.path.alphas, (curve.path.coefs != 0).sum(axis=1)
        for relax, mse, se in zip(relaxes, curve.mse, curve.se, strict=True):
            blocks.append((np.full(len(mse), l1_ratio), np.full(len(mse), relax), alphas, mse, se, nonzero))
    columns = map(np.concatenate, zip(*blocks, strict=True))
    return dict(zip(CVResult.COLUMNS, columns, strict=True))


class RidgeCV(CrossValidated):
    """`Ridge`, with alpha chosen by k-fold or exact leave-one-out cross-validation.

    At each alpha, and on each training set, it minimises::

        sum(w * r**2) + alpha * sum(f * b**2)

    in the notation of `Ridge`. The chosen alpha has the least held-out mean squared error.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> X = np.random.RandomState(0).normal(size=(200, 5))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + np.random.RandomState(1).normal(size=200)
    >>> model = fr.RidgeCV([0.1, 1, 10, 100], cv="loo").fit(X, y)
    >>> model.alpha_
    0.1
    """

    _fixed_class, _l1_ratios, _against_rss = Ridge, (0.0,), True

    @property
    def _leaves_one_out(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "loo"


class LassoCV(CrossValidated):
    """`Lasso`, with alpha and `relax` chosen by cross-validation.

    At each alpha, and on each training set, it minimises::

        sum(w * r**2) / (2 * sum(w)) + alpha * sum(f * abs(b))

    in the notation of `Lasso`. The chosen point has the least held-out mean squared error.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> X = np.random.RandomState(0).normal(size=(200, 5))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + np.random.RandomState(1).normal(size=200)
    >>> model = fr.LassoCV(select="1se").fit(X, y)
    >>> model.summary().selected
    ['x0', 'x1']
    """

    _: KW_ONLY
    bounds: Bounds = None
    relax: ArrayLike = 0.0

    _fixed_class, _l1_ratios = Lasso, (1.0,)


class ElasticNetCV(CrossValidated):
    """`ElasticNet`, with alpha, `l1_ratio` and `relax` chosen by cross-validation.

    At each point, and on each training set, it minimises::

        sum(w * r**2) / (2 * sum(w))
        + alpha * sum(f * (l1_ratio * abs(b) + (1 - l1_ratio) * b**2 / (2 * s)))

    in the notation of `ElasticNet`. The chosen point has the least held-out mean squared error.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> X = np.random.RandomState(0).normal(size=(200, 5))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + np.random.RandomState(1).normal(size=200)
    >>> model = fr.ElasticNetCV(l1_ratio=[0, 0.5, 1]).fit(X, y)
    >>> model.l1_ratio_
    1.0
    """

    l1_ratio: ArrayLike = 0.5
    _: KW_ONLY
    alphas: ArrayLike = 100
    bounds: Bounds = None
    relax: ArrayLike = 0.0

    _fixed_class = ElasticNet

    @property
    def _l1_ratios(self) -> list[float]:
        return _distinct(self.l1_ratio)
