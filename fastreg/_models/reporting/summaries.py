"""From the record of a fit to its report."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fastreg._data.design import Floats
from fastreg._data.errors import quoted
from fastreg._fitting.objective import Objective
from fastreg._models.fitted import Facts, Fitted, Inference, Penalty, Search, TargetFit
from fastreg._reports.least_squares_summary import LeastSquaresSummary, coefficient_table, f_test
from fastreg._reports.penalised_summary import PenalisedSummary, Validation
from fastreg._reports.summary import Summary


def summarise(estimator: str, fitted: Fitted, confidence: Any) -> Summary:
    """`fitted` has one target."""
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {quoted([confidence])}.")
    facts, (fit,) = fitted.facts, fitted.fits
    title = f"{estimator} of {facts.target_names[0]}" if facts.target_names else estimator
    if fit.inference is not None:
        return _least_squares(title, facts, fit, fit.inference, float(confidence))
    assert fit.penalty is not None
    return _penalised(title, facts, fit, fit.penalty)


def _least_squares(
    title: str, facts: Facts, fit: TargetFit, inference: Inference, confidence: float
) -> Summary:
    names, own = ["Intercept", *facts.encoding.terms], _reported(facts)
    df_model = len(fit.coefs) - len(inference.aliased)
    df_resid = facts.n_rows - facts.fit_intercept - df_model
    variance = fit.residual_squares / df_resid if df_resid else np.nan
    estimates = np.where(np.isnan(inference.unit_errors), np.nan, np.append(fit.intercept, fit.coefs))
    errors, total = variance**0.5 * inference.unit_errors, facts.target_squares.item()
    unidentified = _unidentified(facts, inference.aliased)
    errors[unidentified] = np.nan
    explained = max(total - fit.residual_squares, 0) if df_model else 0.0
    f, f_p_value = f_test(explained, df_model, variance**0.5, df_resid)
    r2 = explained / total if total else np.nan
    return LeastSquaresSummary(
        title,
        coefficient_table(names[own], estimates[own], errors[own], df_resid, confidence),
        facts.n_rows,
        facts.n_dropped,
        r2,
        _level_terms(facts),
        adj_r2=1 - (1 - r2) * (df_resid + df_model) / df_resid if df_resid else np.nan,
        sigma=variance**0.5,
        f=f,
        f_p_value=f_p_value,
        df_model=df_model,
        df_resid=df_resid,
        confidence=confidence,
        aliased=_named_aliases(inference.aliased, names),
        unidentified=[names[term] for term in unidentified],
        residual_quantiles=_named_quantiles(inference.residual_quantiles, facts),
    )


def _unidentified(facts: Facts, aliased: dict[int, list[int]]) -> list[int]:
    """Places in [Intercept, *terms] of the terms in a dependence that cost a column only some levels."""
    families: dict[int, list[int]] = {}
    for block in facts.encoding.level_blocks:
        if len(lost := aliased.keys() & block.tolist()) < len(block):
            families |= {id(aliased[term]): aliased[term] for term in lost}
    return sorted({parent + 1 for parents in families.values() for parent in parents})


def _level_terms(facts: Facts) -> frozenset[str]:
    terms = facts.encoding.terms
    return frozenset(terms[term] for block in facts.encoding.level_blocks for term in block.tolist())


def _named_aliases(aliased: dict[int, list[int]], names: list[str]) -> dict[str, list[str]]:
    # Terms that share one list of parents, as thousands do on wide data, go on sharing it.
    lists = {id(parents): parents for parents in aliased.values()}
    named = {key: [names[parent + 1] for parent in parents] for key, parents in lists.items()}
    return {names[term + 1]: named[id(parents)] for term, parents in aliased.items()}


def _named_quantiles(quantiles: Floats | None, facts: Facts) -> "pd.Series[float] | None":
    if quantiles is None:
        return None
    name = "Residuals" if facts.weight == facts.n_rows else "Weighted residuals"
    return pd.Series(quantiles, ["Min", "1Q", "Median", "3Q", "Max"], name=name, copy=True)


def _penalised(title: str, facts: Facts, fit: TargetFit, penalty: Penalty) -> Summary:
    standardized = fit.coefs * facts.term_scales
    columns = {
        "estimate": np.append(fit.intercept, fit.coefs),
        "standardized": np.append(np.nan, standardized),
    }
    table = pd.DataFrame(columns, pd.Index(["Intercept", *facts.encoding.terms], name="term"))
    total = facts.target_squares.item()
    return PenalisedSummary(
        title,
        table.iloc[_reported(facts)],
        facts.n_rows,
        facts.n_dropped,
        1 - fit.residual_squares / total if total else np.nan,
        _level_terms(facts),
        alpha=penalty.alpha,
        l1_ratio=penalty.l1_ratio,
        relax=penalty.relax,
        standardize=penalty.standardize,
        has_factors=penalty.factors is not None,
        objective=_objective_value(facts, fit, penalty),
        gap=fit.gap,
        rmse=(fit.residual_squares / facts.weight) ** 0.5,
        cv=None if fit.search is None else _validation(fit.search),
    )


def _objective_value(facts: Facts, fit: TargetFit, penalty: Penalty) -> float:
    # Bounds and tolerances play no part in the value.
    infinite = np.full(len(fit.coefs), np.inf)
    settings = (penalty.l1_ratio, penalty.standardize, penalty.factors)
    objective = Objective(*settings, lower=-infinite, upper=infinite, bounded=False, tol=0, max_iter=0)
    l1, l2 = objective.prices(facts.weight, np.append(facts.term_squares, facts.target_squares)[None], 0)
    price = float((2 * l1 * np.abs(fit.coefs) + l2 * fit.coefs**2).sum())
    value = fit.residual_squares + penalty.alpha * price
    return value if penalty.l1_ratio is None else value / (2 * facts.weight)


def _validation(search: Search) -> Validation:
    results = pd.DataFrame(search.results)
    places = {"min": search.best} | ({"1se": search.within_one_se} if search.n_folds > 1 else {})
    points = results.iloc[list(places.values())].set_axis(list(places))
    return Validation(search.n_folds, len(results), points, "min" if search.chosen == search.best else "1se")


def _reported(facts: Facts) -> slice:
    """The part of [Intercept, *terms] that a summary lists."""
    return slice(0 if facts.fit_intercept else 1, None)
