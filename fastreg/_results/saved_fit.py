"""A fit's record as JSON values. Nothing in a file is trusted: every field's type and size is checked."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from fastreg._base import Floats, Indices, Name, Parameterised, all_finite, as_indices
from fastreg._base.types import FilePath
from fastreg._data.encoding.terms import Encoding
from fastreg._data.tables.columns import Label
from fastreg._inference.clusters import Clustered
from fastreg._inference.significance import Inference
from fastreg._problem.penalty import PenaltySpec
from fastreg._results.codecs import OUT_OF_RANGE, Codec, fields_of, plain, record, require
from fastreg._results.file import read_file, write_file
from fastreg._results.records import (
    Absorbed,
    ChosenPenalty,
    CVResult,
    Fitted,
    PathFit,
    TargetFit,
    TrainingInfo,
)
from fastreg._results.saved_encoding import SAVED_ENCODING
from fastreg._results.saved_parameters import SAVED_PARAMETERS, configured
from fastreg._results.saved_values import ARRAY, COUNT, FINITE, FLAG, LABELS, NAME, NUMBER, PLACES, TEXT
from fastreg._solvers.least_squares import INTERCEPT
from fastreg._solvers.solution import Solution

_MANY_TERMS = 10_000


def _penalty(alpha: float, l1_ratio: Any, relax: float, standardize: Any, factors: Any) -> ChosenPenalty:
    return ChosenPenalty(alpha, relax, PenaltySpec(l1_ratio or 0.0, standardize, l1_ratio is None, factors))


def _penalty_fields(penalty: ChosenPenalty) -> dict[str, Any]:
    return penalty.spec._asdict() | {"l1_ratio": penalty.shown_l1_ratio}


def _path(parameters: Any, alphas: Floats, terms: Indices, coefs: Floats, df: Floats, **figures: Any) -> Any:
    """A `PathFit`. Its penalty is saved with the chosen fit, and `_finish_search` fills it in."""
    require(len(alphas) and (np.diff(alphas) <= 0).all(), "a path's alphas are absent or do not fall")
    _require_sizes(len(alphas), df, *figures.values())
    _require_sizes(len(alphas) * len(terms), coefs)
    solution = Solution(alphas, terms, coefs.reshape(len(alphas), len(terms)), **figures)
    solution.n_iter = solution.n_iter.astype(int)
    return PathFit(solution, df.copy, parameters, cast(ChosenPenalty, None))


def _path_fields(path: PathFit) -> dict[str, Any]:
    solution = path.solution
    return _attributes(solution) | {"terms": as_indices(solution.columns, solution.coefs.shape[1])}


def _inference(unit_errors: Floats, aliased: Any, residual_quantiles: Floats | None) -> Inference:
    parents = {term: family["parents"] for family in aliased for term in family["terms"].tolist()}
    return Inference(unit_errors, dict(sorted(parents.items())), residual_quantiles)


def _inference_fields(inference: Inference) -> dict[str, Any]:
    # On wide data, thousands of aliased terms have the same parents.
    by_parents: dict[tuple[int, ...], list[int]] = {}
    for term, parents in inference.aliased.items():
        by_parents.setdefault(tuple(parents), []).append(term)
    return {"aliased": [{"terms": terms, "parents": parents} for parents, terms in by_parents.items()]}


def _fitted(encodings: Sequence[Encoding], encoding: int, fits: list[TargetFit], **figures: Any) -> Fitted:
    require(encoding < len(encodings), OUT_OF_RANGE)
    info = TrainingInfo(encodings[encoding], **figures)
    require(len(fits) == 1 or (len(fits) > 1 and not info.single_target), "the fits do not match the targets")
    _require_sizes(len(fits), info.target_names, info.target_squares)
    _require_sizes(n_terms := info.encoding.n_terms, info.term_squares)
    for fit in fits:
        _require_sizes(n_terms, fit.coefs, fit.penalty and fit.penalty.spec.factors)
        _require_sizes(info.encoding.with_absorbed.n_terms, fit.all_coefs)
        _require_sizes(n_terms + 1, fit.clustered and fit.clustered.errors)
        require(
            fit.inference or not (fit.absorbed or fit.clustered), "a penalised fit has effects or clusters"
        )
        if fit.penalty is not None:
            fit.penalty = fit.penalty._replace(
                spec=fit.penalty.spec._replace(is_dummy=info.encoding.is_dummy)
            )
        if fit.search is not None:
            _finish_search(fit.search, fit.penalty, n_terms)
        if (inference := fit.inference) is not None:
            _require_sizes(n_terms + 1, inference.unit_errors)
            families = {id(parents): parents for parents in inference.aliased.values()}.values()
            require(max(chain(inference.aliased, *families), default=-1) < n_terms, OUT_OF_RANGE)
            n_estimates = (
                n_terms - len(inference.aliased) + (fit.absorbed.rank if fit.absorbed else info.fit_intercept)
            )
            require(n_estimates <= info.n_rows, "there are more estimates than rows")
    return Fitted(info, fits)


def _finish_search(search: CVResult, penalty: Any, n_terms: int) -> None:
    results, search.path.penalty = search.results, penalty
    _require_sizes(size := len(results["alpha"]), *results.values())
    require(max(search.best, search.within_one_se, search.chosen) < size, OUT_OF_RANGE)
    require(np.max(as_indices(search.path.solution.columns, 0), initial=-1) < n_terms, OUT_OF_RANGE)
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


_FINITE_ARRAY, _SIZES = ARRAY.where(all_finite), ARRAY.within(0)
_FINITE_SIZES = _SIZES.where(all_finite)
_PENALTY = record(
    _penalty,
    _penalty_fields,
    alpha=FINITE.within(0),
    l1_ratio=FINITE.within(0, 1).or_null(),
    relax=FINITE.within(0, 1),
    standardize=plain(lambda value: value, lambda saved: type(saved) is bool or saved == "all"),
    factors=_SIZES.or_null(),
)
_PATH = record(
    _path,
    _path_fields,
    parameters=SAVED_PARAMETERS,
    alphas=_FINITE_SIZES,
    terms=PLACES,
    coefs=_FINITE_ARRAY,
    intercepts=_FINITE_ARRAY,
    gaps=ARRAY,
    residual_squares=_SIZES,
    n_iter=_FINITE_SIZES.within(0, 2**62),
    df=ARRAY,
)
_ERRORS = dict.fromkeys(["mse", "se"], _SIZES)
_POINTS = dict.fromkeys(["best", "within_one_se", "chosen"], COUNT)
_RESULTS = record(dict, dict, **dict.fromkeys(CVResult.COLUMNS, _FINITE_SIZES) | _ERRORS)
_SEARCH = record(CVResult, None, results=_RESULTS, **_POINTS, n_folds=COUNT.within(1), path=_PATH)
_PARENT = plain(int, lambda saved: type(saved) is int and saved >= INTERCEPT)
_QUARTILES = _FINITE_ARRAY.where(lambda values: len(values) == 5, "expected 5 values").or_null()
_FAMILIES = record(dict, dict, terms=PLACES, parents=_PARENT.listed(list)).listed()
_INFERENCE = record(
    _inference, _inference_fields, unit_errors=_SIZES, aliased=_FAMILIES, residual_quantiles=_QUARTILES
)
_FIT = record(
    TargetFit,
    coefs=_FINITE_ARRAY,
    intercept=FINITE,
    gap=NUMBER,
    n_iter=COUNT,
    residual_squares=NUMBER.within(0),
    penalty=_PENALTY.or_null(),
    search=_SEARCH.or_null(),
    inference=_INFERENCE.or_null(),
    absorbed=record(
        Absorbed, effects=_FINITE_ARRAY, rank=COUNT.within(1), within_squares=FINITE.within(0)
    ).or_null(),
    clustered=record(Clustered, n_clusters=COUNT.within(2), errors=_SIZES, f=NUMBER.within(0)).or_null(),
)


def saved_fits(encodings: Sequence[Encoding]) -> Codec:
    """For a list of records, each of which names one of these encodings by its position."""
    places = {encoding: place for place, encoding in enumerate(encodings)}
    fitted = record(
        partial(_fitted, encodings),
        partial(_fitted_fields, places),
        encoding=COUNT,
        target_names=NAME.listed(list).or_null(),
        single_target=FLAG,
        fit_intercept=FLAG,
        n_rows=COUNT.within(1),
        n_dropped=COUNT,
        weight=FINITE.within(math.ulp(0)),
        term_squares=_FINITE_SIZES,
        target_squares=_FINITE_SIZES,
        fits=_FIT.listed(list),
    )
    return fitted.listed(list)


class SavedGroups(NamedTuple):
    by: tuple[Name, ...]
    keys: Sequence[tuple[Label, ...]]
    failures: Sequence[str | None]  # for each key, None or the reason that it has no fit


_KEYS, _BY = LABELS.listed().distinct("keys"), NAME.listed().distinct("key columns")

_GROUPS = record(SavedGroups, by=_BY, keys=_KEYS, failures=TEXT.or_null().listed()).or_null()


def write_model(path: FilePath, model: Parameterised, fits: list[Fitted], groups: SavedGroups | None) -> None:
    """Write the file that docs/format.md describes."""
    name = type(model).__name__
    if not type(model).__module__.startswith("fastreg."):
        raise TypeError(f"Only fastreg's own estimators can be saved, not the subclass {name}. Use pickle.")
    encodings = list(dict.fromkeys(fitted.info.encoding for fitted in fits))
    saved = {"estimator": name, "parameters": SAVED_PARAMETERS.write(model.get_params(deep=False))}
    saved |= {"encodings": SAVED_ENCODING.listed().write(encodings), "groups": _GROUPS.write(groups)}
    write_file(saved | {"fitted": saved_fits(encodings).write(fits)}, path)


def read_model[Configured: Parameterised](
    path: FilePath, kinds: Iterable[type[Configured]]
) -> tuple[Configured, list[Fitted], SavedGroups | None]:
    """The inverse of `write_model`. The estimator is unfitted, and is one of these kinds."""
    names = ("estimator", "parameters", "encodings", "fitted", "groups")
    name, parameters, encodings, fits, groups = fields_of(read_file(path), *names)
    require(matching := [kind for kind in kinds if kind.__name__ == name], "the estimator is unknown")
    estimator = configured(matching[0], SAVED_PARAMETERS.read(parameters))
    return estimator, saved_fits(SAVED_ENCODING.listed().read(encodings)).read(fits), _GROUPS.read(groups)
