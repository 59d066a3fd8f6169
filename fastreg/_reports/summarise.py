"""From the record of a fit to its summary."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fastreg._base import invalid
from fastreg._inference.significance import coefficient_tests, fit_statistics, unidentified_terms
from fastreg._reports.least_squares_summary import LeastSquaresSummary
from fastreg._reports.penalised_summary import PenalisedSummary, Validation
from fastreg._reports.summary import Summary
from fastreg._results.records import CVResult, Fitted, TargetFit, TrainingInfo

_QUARTILES = ["Min", "1Q", "Median", "3Q", "Max"]


def summarise(estimator: str, fitted: Fitted, target: Any, confidence: float) -> Summary:
    info = fitted.info.only(place := fitted.info.place_of(target))
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise invalid("confidence", confidence, "between 0 and 1, such as 0.95")
    fit, terms = fitted.fits[place], info.encoding.terms
    figures = _least_squares(info, fit, float(confidence)) if fit.inference else _penalised(info, fit)
    table = pd.DataFrame(figures.pop("table"), pd.Index(["Intercept", *terms], name="term"))
    title = f"{estimator} of {info.target_names[0]}" if info.target_names else estimator
    figures["_levels"] = frozenset(terms[term] for block in info.encoding.level_blocks for term in block)
    kind = LeastSquaresSummary if fit.inference else PenalisedSummary
    return kind(
        title,
        table.iloc[0 if info.fit_intercept and not fit.absorbed else 1 :],
        info.n_rows,
        info.n_dropped,
        **figures,
    )


def _least_squares(info: TrainingInfo, fit: TargetFit, confidence: float) -> dict[str, Any]:
    assert fit.inference is not None
    (unit_errors, aliased, quantiles), names = fit.inference, ["Intercept", *info.encoding.terms]
    unidentified = unidentified_terms(info.encoding.level_blocks, aliased)
    total, df_model = info.target_squares.item(), len(fit.coefs) - len(aliased)
    _, n_effects, within = fit.absorbed or (None, info.fit_intercept, total)
    df = info.n_rows - info.fit_intercept, df_model, max(info.n_rows - n_effects - df_model, 0)
    statistics = fit_statistics(total, within, fit.residual_squares, df, fit.clustered)
    errors = statistics.sigma * unit_errors if fit.clustered is None else fit.clustered.errors.copy()
    errors[unidentified] = np.nan
    # Terms that share one list of parents, as thousands do on wide data, go on sharing it.
    lists = {id(parents): parents for parents in aliased.values()}
    named = {key: [names[parent + 1] for parent in parents] for key, parents in lists.items()}
    name = "Residuals" if info.weight == info.n_rows else "Weighted residuals"
    estimates = np.where(np.isnan(unit_errors), np.nan, np.append(fit.intercept, fit.coefs))
    residuals = None if quantiles is None else pd.Series(quantiles, _QUARTILES, name=name, copy=True)
    return statistics._asdict() | {
        "table": coefficient_tests(estimates, errors, statistics.df_tests, confidence),
        "confidence": confidence,
        "aliased": {names[term + 1]: named[id(parents)] for term, parents in aliased.items()},
        "unidentified": [names[term] for term in unidentified],
        "residual_quantiles": residuals,
        "absorbed": {factor.name: len(factor.levels) for factor in info.encoding.absorbed},
        "within_r2": max(1 - fit.residual_squares / within, 0) if fit.absorbed and within else np.nan,
        "n_clusters": fit.clustered and fit.clustered.n_clusters,
    }


def _penalised(info: TrainingInfo, fit: TargetFit) -> dict[str, Any]:
    assert fit.penalty is not None
    (alpha, relax, spec), total = fit.penalty, info.target_squares.item()
    penalty = spec.freeze(info.weight, info.term_squares, info.target_squares)
    objective = fit.residual_squares + 2 * alpha * penalty.value(0, fit.coefs)
    standardized = np.append(np.nan, fit.coefs * info.term_scales)
    return {
        "table": {"estimate": np.append(fit.intercept, fit.coefs), "standardized": standardized},
        "r2": 1 - fit.residual_squares / total if total else np.nan,
        "alpha": alpha,
        "l1_ratio": fit.penalty.shown_l1_ratio,
        "relax": relax,
        "standardize": spec.standardize,
        "has_factors": spec.factors is not None,
        "objective": objective if spec.against_rss else objective / (2 * info.weight),
        "gap": fit.gap,
        "rmse": (fit.residual_squares / info.weight) ** 0.5,
        "cv": None if fit.search is None else _validation(fit.search),
    }


def _validation(search: CVResult) -> Validation:
    results, rule = search.results, "min" if search.chosen == search.best else "1se"
    places = {"min": search.best} | ({"1se": search.within_one_se} if search.n_folds > 1 else {})
    points = pd.DataFrame({name: results[name][list(places.values())] for name in results}, list(places))
    return Validation(search.n_folds, len(results["alpha"]), points, rule)
