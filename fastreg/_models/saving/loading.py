"""Fitted models from saved files. Nothing in a file is trusted: every field's type and size is checked."""

import os
from functools import partial
from typing import Any

import numpy as np

from fastreg._data.encoding import Encoding, encoding_from_json
from fastreg._data.saved_encoding import distinct, fields_of, list_of, read_name, require
from fastreg._fitting.objective import Solution
from fastreg._models.estimators.base import Estimator
from fastreg._models.estimators.cross_validated import CrossValidated, ElasticNetCV, LassoCV, RidgeCV
from fastreg._models.estimators.fixed_penalty import ElasticNet, Lasso, Ridge
from fastreg._models.estimators.least_squares import LinearRegression
from fastreg._models.estimators.penalised import Penalised
from fastreg._models.fitted import (
    SEARCH_COLUMNS,
    Facts,
    Fitted,
    Inference,
    PathFit,
    Penalty,
    Search,
    TargetFit,
)
from fastreg._models.groups.cohorts import cohorts_of
from fastreg._models.groups.keys import Keys
from fastreg._models.groups.models import GroupedModels
from fastreg._models.saving.file import read_file
from fastreg._models.saving.values import (
    read_array,
    read_configured,
    read_count,
    read_finite,
    read_flag,
    read_float,
    read_places,
)

_CLASSES: dict[str, type[Estimator]] = {
    kind.__name__: kind
    for kind in (LinearRegression, Ridge, Lasso, ElasticNet, RidgeCV, LassoCV, ElasticNetCV)
}


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator or `GroupedModels` that `save` wrote. Loading runs no code from the file.

    A file that is cut short, edited or from a newer release raises ValueError.
    """
    try:
        return _read_model(read_file(path))
    except (ValueError, RecursionError, MemoryError) as error:
        raise ValueError(f"Cannot load {os.fspath(path)!r}. {error}") from None


def _read_model(saved: Any) -> Estimator | GroupedModels:
    name, parameters, encodings, fitted, groups = fields_of(
        saved, "estimator", "parameters", "encodings", "fitted", "groups"
    )
    require(isinstance(name, str) and name in _CLASSES, "the estimator is unknown")
    estimator = read_configured(_CLASSES[name], parameters)
    encodings = list(map(encoding_from_json, list_of(encodings)))
    states = [_read_fitted(state, encodings, estimator) for state in list_of(fitted)]
    if groups is not None:
        return _read_groups(groups, states, estimator)
    require(len(states) == 1, "expected one fitted model")
    return estimator._holding(states[0])


def _read_groups(saved: Any, states: list[Fitted], estimator: Estimator) -> GroupedModels:
    by, keys, reasons = fields_of(saved, "by", "keys", "failures")
    names = distinct(list(map(read_name, list_of(by))), "key columns")
    require(all(len(list_of(key)) == len(names) for key in list_of(keys)), "a key has the wrong length")
    labels: Any = distinct(list(map(read_name, keys)), "keys")
    require(len(list_of(reasons)) == len(labels), "expected an outcome for each key")
    require(all(isinstance(reason, str | None) for reason in reasons), "a failure's reason is not text")
    fitted = [group for group, reason in enumerate(reasons) if reason is None]
    require(0 < len(fitted) == len(states), "the fitted models do not match the keys")
    shared = {(tuple(state.facts.targets), state.facts.single_target) for state in states}
    require(len(shared) == 1, "the groups have different targets")
    failures = {group: reason for group, reason in enumerate(reasons) if reason is not None}
    cohorts = cohorts_of(dict(zip(fitted, states, strict=True)))
    return GroupedModels(estimator, Keys(names, list(labels)), cohorts, failures)


def _read_fitted(saved: Any, encodings: list[Encoding], estimator: Estimator) -> Fitted:
    fields_of(
        saved,
        *("encoding", "target_names", "single_target", "fit_intercept", "n_rows", "n_dropped", "weight"),
        *("term_squares", "target_squares", "fits"),
    )
    encoding = encodings[read_count(saved["encoding"], most=len(encodings) - 1)]
    n_targets, single_target = len(list_of(saved["fits"])), read_flag(saved["single_target"])
    require(n_targets == 1 or (n_targets > 1 and not single_target), "the fits do not match the targets")
    names = saved["target_names"]
    require(names is None or len(list_of(names)) == n_targets, "expected a name for each target")
    facts = Facts(
        encoding,
        names and list(map(read_name, names)),
        single_target,
        read_flag(saved["fit_intercept"]),
        read_count(saved["n_rows"], least=1),
        read_count(saved["n_dropped"]),
        read_finite(saved["weight"], least=np.nextafter(0, 1)),
        read_array(saved["term_squares"], encoding.n_terms, finite=True, least=0),
        read_array(saved["target_squares"], n_targets, finite=True, least=0),
    )
    return Fitted(facts, [_read_fit(fit, facts, estimator) for fit in saved["fits"]])


def _read_fit(saved: Any, facts: Facts, estimator: Estimator) -> TargetFit:
    coefs, intercept, gap, n_iter, squares, penalty, search, inference = fields_of(
        saved, "coefs", "intercept", "gap", "n_iter", "residual_squares", "penalty", "search", "inference"
    )
    n_terms, is_penalised = facts.encoding.n_terms, isinstance(estimator, Penalised)
    expected = [is_penalised, isinstance(estimator, CrossValidated), not is_penalised]
    present = [part is not None for part in (penalty, search, inference)]
    require(present == expected, f"a fit is not that of a {type(estimator).__name__}")
    coefs = read_array(coefs, n_terms, finite=True)
    squares = read_array([squares], least=0).item()
    fit = TargetFit(coefs, read_finite(intercept), read_float(gap), read_count(n_iter), squares)
    if not is_penalised:
        fit.inference = _read_inference(inference, facts)
        return fit
    fit.penalty = _read_penalty(penalty, n_terms)
    if isinstance(estimator, CrossValidated):
        fit.search = _read_search(search, n_terms, fit.penalty, estimator)
    return fit


def _read_penalty(saved: Any, n_terms: int) -> Penalty:
    alpha, l1_ratio, relax, standardize, factors = fields_of(
        saved, "alpha", "l1_ratio", "relax", "standardize", "factors"
    )
    return Penalty(
        read_finite(alpha, 0),
        None if l1_ratio is None else read_finite(l1_ratio, 0, 1),
        read_finite(relax, 0, 1),
        read_flag(standardize),
        None if factors is None else read_array(factors, n_terms, least=0),
    )


def _read_search(saved: Any, n_terms: int, penalty: Penalty, estimator: CrossValidated) -> Search:
    results, *points, n_folds, path = fields_of(
        saved, "results", "best", "within_one_se", "chosen", "n_folds", "path"
    )
    size = len(read_array(fields_of(results, *SEARCH_COLUMNS)[0]))
    results = {
        name: read_array(results[name], size, finite=name not in ("mse", "se"), least=0)
        for name in SEARCH_COLUMNS
    }
    require(results["nonzero"].max(initial=0) <= n_terms, "a count of terms is out of range")
    results["nonzero"] = results["nonzero"].astype(np.intp)
    best, within_one_se, chosen = (read_count(point, most=size - 1) for point in points)
    solution = _read_solution(path, n_terms)
    template = read_configured(estimator._fixed_class, path["parameters"])
    path = PathFit(solution, penalty, template)
    return Search(results, best, within_one_se, chosen, read_count(n_folds, least=1), path)


def _read_solution(saved: Any, n_terms: int) -> Solution:
    _, alphas, terms, coefs, intercepts, gaps, squares, rounds, df = fields_of(
        saved,
        "parameters",
        "alphas",
        "terms",
        "coefs",
        "intercepts",
        "gaps",
        "residual_squares",
        "n_iter",
        "df",
    )
    alphas, terms = read_array(alphas, finite=True, least=0), read_places(terms, n_terms)
    size = len(alphas)
    require(size > 0 and (np.diff(alphas) <= 0).all().item(), "a path's alphas are absent or do not fall")
    return Solution(
        alphas,
        terms,
        read_array(coefs, size * len(terms), finite=True).reshape(size, len(terms)),
        read_array(intercepts, size, finite=True),
        read_array(gaps, size),
        read_array(squares, size, least=0),
        read_array(rounds, size, finite=True, least=0),
        partial(np.array, read_array(df, size)),
    )


def _read_inference(saved: Any, facts: Facts) -> Inference:
    n_terms = facts.encoding.n_terms
    errors, families, quantiles = fields_of(saved, "unit_errors", "aliased", "residual_quantiles")
    aliased: dict[int, list[int]] = {}
    for family in list_of(families):
        terms, parents = fields_of(family, "terms", "parents")
        parents = [read_count(parent, least=-1, most=n_terms - 1) for parent in list_of(parents)]
        aliased |= dict.fromkeys(read_places(terms, n_terms).tolist(), parents)
    require(
        n_terms - len(aliased) + facts.fit_intercept <= facts.n_rows, "there are more estimates than rows"
    )
    quantiles = None if quantiles is None else read_array(quantiles, 5, finite=True)
    return Inference(read_array(errors, n_terms + 1, least=0), dict(sorted(aliased.items())), quantiles)
