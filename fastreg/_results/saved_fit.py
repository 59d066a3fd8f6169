"""A fit's record as JSON values. Nothing in a file is trusted: every field's type and size is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from fastreg._base.indexing import as_indices
from fastreg._base.types import Floats, Indices
from fastreg._data.encoding.terms import Encoding
from fastreg._inference.covariance import Inference
from fastreg._problem.penalty import PenaltySpec
from fastreg._results.codecs import (
    ARRAY,
    COUNT,
    FINITE,
    FINITE_ARRAY,
    FINITE_SIZES,
    FLAG,
    NAME,
    NUMBER,
    PLACES,
    POSITIVE,
    SIZES,
    Codec,
    count,
    finite,
    listed,
    optional,
    record,
    require,
)
from fastreg._results.records import (
    CV_COLUMNS,
    ChosenPenalty,
    CVResult,
    Fitted,
    PathFit,
    TargetFit,
    TrainingInfo,
)
from fastreg._results.saved_parameters import SAVED_PARAMETERS
from fastreg._solvers.solution import Solution

_MANY_TERMS = 10_000


def _penalty(
    alpha: float, l1_ratio: float | None, relax: float, standardize: bool, factors: Any
) -> ChosenPenalty:
    return ChosenPenalty(alpha, relax, PenaltySpec(l1_ratio or 0.0, standardize, l1_ratio is None, factors))


def _penalty_fields(penalty: ChosenPenalty) -> dict[str, Any]:
    return penalty.spec._asdict() | {"l1_ratio": penalty.shown_l1_ratio}


def _path(
    parameters: dict[str, Any], alphas: Floats, terms: Indices, coefs: Floats, df: Floats, **figures: Floats
) -> Any:
    """A `PathFit` that still lacks its penalty, which is saved with the chosen fit."""
    require(len(alphas) and (np.diff(alphas) <= 0).all(), "a path's alphas are absent or do not fall")
    _require_sizes(len(alphas), df, *figures.values())
    _require_sizes(len(alphas) * len(terms), coefs)
    solution = Solution(alphas, terms, coefs.reshape(len(alphas), len(terms)), **figures)
    return partial(PathFit, solution, df.copy, parameters)


def _path_fields(path: PathFit) -> dict[str, Any]:
    return _attributes(path.solution) | {
        "terms": as_indices(path.solution.columns, path.solution.coefs.shape[1])
    }


def _inference(unit_errors: Floats, aliased: Any, residual_quantiles: Floats | None) -> Inference:
    _require_sizes(5, residual_quantiles)
    parents = {term: family["parents"] for family in aliased for term in family["terms"].tolist()}
    return Inference(unit_errors, dict(sorted(parents.items())), residual_quantiles)


def _inference_fields(inference: Inference) -> dict[str, Any]:
    # On wide data, thousands of aliased terms have the same parents.
    by_parents: dict[tuple[int, ...], list[int]] = {}
    for term, parents in inference.aliased.items():
        by_parents.setdefault(tuple(parents), []).append(term)
    return {"aliased": [{"terms": terms, "parents": parents} for parents, terms in by_parents.items()]}


def _fitted(encodings: Sequence[Encoding], encoding: int, fits: list[TargetFit], **figures: Any) -> Fitted:
    require(encoding < len(encodings), "a count or position is out of range")
    info = TrainingInfo(encodings[encoding], **figures)
    require(len(fits) == 1 or (len(fits) > 1 and not info.single_target), "the fits do not match the targets")
    _require_sizes(len(fits), info.target_names, info.target_squares)
    _require_sizes(n_terms := info.encoding.n_terms, info.term_squares)
    for fit in fits:
        _require_sizes(n_terms, fit.coefs, fit.penalty and fit.penalty.spec.factors)
        if fit.search is not None:
            _finish_search(fit.search, fit.penalty, n_terms)
        if (inference := fit.inference) is not None:
            _require_sizes(n_terms + 1, inference.unit_errors)
            families = {id(parents): parents for parents in inference.aliased.values()}.values()
            require(
                max(chain(inference.aliased, *families), default=-1) < n_terms, "a position is out of range"
            )
            n_estimates = n_terms - len(inference.aliased) + info.fit_intercept
            require(n_estimates <= info.n_rows, "there are more estimates than rows")
    return Fitted(info, fits)


def _finish_search(search: Any, penalty: ChosenPenalty | None, n_terms: int) -> None:
    results, search.path = search.results, search.path(penalty)
    _require_sizes(size := len(results["alpha"]), *results.values())
    require(max(search.best, search.within_one_se, search.chosen) < size, "a position is out of range")
    require(search.path.solution.columns.max(initial=-1) < n_terms, "a position is out of range")
    require(results["nonzero"].max() <= n_terms, "a count of terms is out of range")
    results["nonzero"] = results["nonzero"].astype(np.intp)


def _fitted_fields(encodings: Mapping[Encoding, int], fitted: Fitted) -> dict[str, Any]:
    """Squares only scale coefficients, so a large sparse model can do without those of its unused terms."""
    if len(squares := fitted.info.term_squares) > _MANY_TERMS:
        used = np.any([fit.coefs != 0 for fit in fitted.fits], axis=0)
        for search in (fit.search for fit in fitted.fits if fit.search is not None):
            used[search.path.solution.columns] = True
        squares = squares * used
    return _attributes(fitted.info) | {"encoding": encodings[fitted.info.encoding], "term_squares": squares}


def _attributes(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _require_sizes(size: int, *arrays: Any) -> None:
    require(all(array is None or len(array) == size for array in arrays), f"expected {size} values")


_PENALTY = record(
    _penalty,
    _penalty_fields,
    alpha=finite(0),
    l1_ratio=optional(finite(0, 1)),
    relax=finite(0, 1),
    standardize=FLAG,
    factors=optional(SIZES),
)
_PATH = record(
    _path,
    _path_fields,
    parameters=SAVED_PARAMETERS,
    alphas=FINITE_SIZES,
    terms=PLACES,
    coefs=FINITE_ARRAY,
    intercepts=FINITE_ARRAY,
    gaps=ARRAY,
    residual_squares=SIZES,
    n_iter=FINITE_SIZES,
    df=ARRAY,
)
_RESULTS = record(dict, dict, **dict.fromkeys(CV_COLUMNS, FINITE_SIZES) | {"mse": SIZES, "se": SIZES})
_SEARCH = record(
    CVResult, results=_RESULTS, best=COUNT, within_one_se=COUNT, chosen=COUNT, n_folds=count(1), path=_PATH
)
_FAMILIES = listed(record(dict, dict, terms=PLACES, parents=listed(count(-1), list)))
_INFERENCE = record(
    _inference,
    _inference_fields,
    unit_errors=SIZES,
    aliased=_FAMILIES,
    residual_quantiles=optional(FINITE_ARRAY),
)
_FIT = record(
    TargetFit,
    coefs=FINITE_ARRAY,
    intercept=FINITE,
    gap=NUMBER,
    n_iter=COUNT,
    residual_squares=NUMBER.where(lambda squares: not squares < 0),
    penalty=optional(_PENALTY),
    search=optional(_SEARCH),
    inference=optional(_INFERENCE),
)


def saved_fits(encodings: Sequence[Encoding]) -> Codec:
    """For a list of records, each of which names one of these encodings by its position."""
    places = {encoding: place for place, encoding in enumerate(encodings)}
    fitted = record(
        partial(_fitted, encodings),
        partial(_fitted_fields, places),
        encoding=COUNT,
        target_names=optional(listed(NAME, list)),
        single_target=FLAG,
        fit_intercept=FLAG,
        n_rows=count(1),
        n_dropped=COUNT,
        weight=POSITIVE,
        term_squares=FINITE_SIZES,
        target_squares=FINITE_SIZES,
        fits=listed(_FIT, list),
    )
    return listed(fitted, list)
