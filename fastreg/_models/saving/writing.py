"""Fitted models as the JSON values that docs/format.md describes. `loading` is the inverse."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.encoding import Encoding
from fastreg._data.parameters import Parameterised
from fastreg._data.saved_encoding import write_name
from fastreg._fitting.centred import as_indices
from fastreg._models.fitted import Fitted, Inference, PathFit, Penalty, Search, TargetFit
from fastreg._models.groups.keys import Keys
from fastreg._models.saving.file import write_file
from fastreg._models.saving.values import write_array, write_float, write_parameters

_MANY_TERMS = 10_000


def save_estimator(estimator: Parameterised, fitted: Fitted, path: str | os.PathLike[str]) -> None:
    write_file(_write_model(estimator, [fitted], groups=None), path)


def save_groups(
    template: Parameterised, keys: Keys, outcomes: Sequence[Fitted | str], path: str | os.PathLike[str]
) -> None:
    """Each key's outcome is its fit, or the reason that it has none."""
    groups = {
        "by": list(map(write_name, keys.names)),
        "keys": list(map(list, keys.labels)),
        "failures": [outcome if isinstance(outcome, str) else None for outcome in outcomes],
    }
    states = [outcome for outcome in outcomes if isinstance(outcome, Fitted)]
    write_file(_write_model(template, states, groups), path)


def _write_model(estimator: Parameterised, states: list[Fitted], groups: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if not type(estimator).__module__.startswith("fastreg."):
        raise TypeError(f"Only fastreg's own estimators can be saved, not the subclass {name}. Use pickle.")
    encodings: dict[Encoding, int] = {}
    fitted = [
        _write_fitted(state, encodings.setdefault(state.facts.encoding, len(encodings))) for state in states
    ]
    return {
        "estimator": name,
        "parameters": write_parameters(estimator),
        "encodings": [encoding.to_json() for encoding in encodings],
        "fitted": fitted,
        "groups": groups,
    }


def _write_fitted(fitted: Fitted, encoding: int) -> dict[str, Any]:
    facts = fitted.facts
    return {
        "encoding": encoding,
        "target_names": None if facts.target_names is None else list(map(write_name, facts.target_names)),
        "single_target": bool(facts.single_target),
        "fit_intercept": bool(facts.fit_intercept),
        "n_rows": int(facts.n_rows),
        "n_dropped": int(facts.n_dropped),
        "weight": float(facts.weight),
        "term_squares": write_array(_needed_squares(fitted)),
        "target_squares": write_array(facts.target_squares),
        "fits": [_write_fit(fit, facts.encoding.n_terms) for fit in fitted.fits],
    }


def _needed_squares(fitted: Fitted) -> Floats:
    """Squares only scale coefficients, so a large sparse model can do without those of its unused terms."""
    squares = fitted.facts.term_squares
    if len(squares) <= _MANY_TERMS:
        return squares
    used = np.any([fit.coefs != 0 for fit in fitted.fits], axis=0)
    for search in (fit.search for fit in fitted.fits if fit.search is not None):
        used[search.path.solution.columns] = True
    return squares * used


def _write_fit(fit: TargetFit, n_terms: int) -> dict[str, Any]:
    return {
        "coefs": write_array(fit.coefs),
        "intercept": float(fit.intercept),
        "gap": write_float(fit.gap),
        "n_iter": int(fit.n_iter),
        "residual_squares": write_float(fit.residual_squares),
        "penalty": fit.penalty and _write_penalty(fit.penalty),
        "search": fit.search and _write_search(fit.search, n_terms),
        "inference": fit.inference and _write_inference(fit.inference),
    }


def _write_penalty(penalty: Penalty) -> dict[str, Any]:
    return {
        "alpha": float(penalty.alpha),
        "l1_ratio": None if penalty.l1_ratio is None else float(penalty.l1_ratio),
        "relax": float(penalty.relax),
        "standardize": bool(penalty.standardize),
        "factors": None if penalty.factors is None else write_array(penalty.factors),
    }


def _write_search(search: Search, n_terms: int) -> dict[str, Any]:
    return {
        "results": {name: write_array(values) for name, values in search.results.items()},
        "best": int(search.best),
        "within_one_se": int(search.within_one_se),
        "chosen": int(search.chosen),
        "n_folds": int(search.n_folds),
        "path": _write_path(search.path, n_terms),
    }


def _write_path(path: PathFit, n_terms: int) -> dict[str, Any]:
    solution = path.solution
    return {
        "parameters": write_parameters(path.template),
        "alphas": write_array(solution.alphas),
        "terms": as_indices(solution.columns, n_terms).tolist(),
        "coefs": write_array(solution.coefs),
        "intercepts": write_array(solution.intercepts),
        "gaps": write_array(solution.gaps),
        "residual_squares": write_array(solution.residual_squares),
        "n_iter": write_array(solution.rounds),
        "df": write_array(path.df),
    }


def _write_inference(inference: Inference) -> dict[str, Any]:
    # On wide data, thousands of aliased terms have the same parents.
    by_parents: dict[tuple[int, ...], list[int]] = {}
    for term, parents in inference.aliased.items():
        by_parents.setdefault(tuple(parents), []).append(term)
    quantiles = inference.residual_quantiles
    return {
        "unit_errors": write_array(inference.unit_errors),
        "aliased": [{"terms": terms, "parents": list(parents)} for parents, terms in by_parents.items()],
        "residual_quantiles": None if quantiles is None else write_array(quantiles),
    }
