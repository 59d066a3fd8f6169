"""Estimators and grouped models from saved files."""

import os
from typing import Any

import numpy as np

from fastreg._base.types import FilePath
from fastreg._data.groups import Keys
from fastreg._estimators.base import Estimator
from fastreg._estimators.cross_validated import CrossValidated, ElasticNetCV, LassoCV, RidgeCV
from fastreg._estimators.fixed_penalty import ElasticNet, Lasso, Ridge
from fastreg._estimators.grouped_models import GroupedModels
from fastreg._estimators.linear_regression import LinearRegression
from fastreg._estimators.penalised import Penalised
from fastreg._results.codecs import require
from fastreg._results.records import Fitted, Members, TargetFit, cohorts_of
from fastreg._results.saved_fit import SavedGroups, read_model
from fastreg._results.saved_parameters import configured

_KINDS = (LinearRegression, Ridge, Lasso, ElasticNet, RidgeCV, LassoCV, ElasticNetCV)


def load(path: FilePath) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    The fitted estimator, or `GroupedModels`

    Raises
    ------
    ValueError
        If the file is cut short, edited or from a newer release.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> fr.Ridge(alpha=0.5).fit(table, "sales").save("model.json")
    >>> fr.load("model.json")
    Ridge(alpha=0.5)
    """
    try:
        estimator, records, groups = read_model(path, _KINDS)
        for fit in (fit for fitted in records for fit in fitted.fits):
            _require_fit_of(estimator, fit)
        if groups is not None:
            return _grouped_models(estimator, records, groups)
        require(len(records) == 1, "expected one fitted model")
        return estimator._holding(records[0])
    except (ValueError, RecursionError, MemoryError) as error:
        raise ValueError(f"Cannot load {os.fspath(path)!r}. {error}") from None


def _require_fit_of(estimator: Estimator, fit: TargetFit) -> None:
    is_penalised = isinstance(estimator, Penalised)
    present = [part is not None for part in (fit.penalty, fit.search, fit.inference)]
    expected = [is_penalised, isinstance(estimator, CrossValidated), not is_penalised]
    require(present == expected, f"a fit is not that of a {type(estimator).__name__}")
    if isinstance(estimator, CrossValidated) and fit.search is not None:
        configured(estimator._fixed_class, fit.search.path.parameters)


def _grouped_models(estimator: Estimator, records: list[Fitted], groups: SavedGroups) -> GroupedModels:
    require(all(len(key) == len(groups.by) for key in groups.keys), "a key has the wrong length")
    require(len(groups.failures) == len(groups.keys), "expected an outcome for each key")
    fitted = np.flatnonzero([reason is None for reason in groups.failures])
    require(0 < len(fitted) == len(records), "the fitted models do not match the keys")
    shared = {(tuple(own.info.targets), own.info.single_target) for own in records}
    require(len(shared) == 1, "the groups have different targets")
    failures = {group: reason for group, reason in enumerate(groups.failures) if reason is not None}
    cohorts = cohorts_of(map(Members, fitted[:, None], records, strict=True))
    return GroupedModels(estimator, Keys(groups.by, list(groups.keys)), cohorts, failures)
