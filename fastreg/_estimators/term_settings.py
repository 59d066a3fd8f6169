"""Penalty factors and bounds, from the forms that users give to a number for each term."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastreg._base.errors import counted, quoted
from fastreg._base.types import Floats, Indices
from fastreg._data.encoding.terms import Encoding
from fastreg._estimators.parameters import invalid


def term_factors(given: Any, encoding: Encoding) -> Floats:
    """An interaction of two named columns gets the larger of their factors."""
    factors = _per_term(given, "penalty_factor", encoding, 1.0, np.fmax)
    if (negative := factors < 0).any():
        raise ValueError(
            f"penalty_factor must be at least 0, and is negative for {_named(negative, encoding)}."
        )
    return factors


def term_bounds(given: Any, encoding: Encoding) -> tuple[Floats, Floats]:
    """An interaction of two named columns obeys the bounds of both. None is no bound."""
    pairs = list(given.values()) if isinstance(given, Mapping) else [given]
    if not all(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 for pair in pairs):
        raise invalid("bounds", given)
    if isinstance(given, Mapping):
        given = [{name: pair[side] for name, pair in given.items()} for side in (0, 1)]
    lower = _per_term(given[0], "bounds", encoding, -np.inf, np.fmax)
    upper = _per_term(given[1], "bounds", encoding, np.inf, np.fmin)
    if (outside := (lower > 0) | (upper < 0)).any():
        raise ValueError(
            f"Each range in bounds must contain 0, as (lower, upper), and does not for "
            f"{_named(outside, encoding)}."
        )
    return lower, upper


def _per_term(given: Any, argument: str, encoding: Encoding, default: float, combine: np.ufunc) -> Floats:
    if isinstance(given, pd.Series) and not isinstance(given.index, pd.RangeIndex):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        values = _numbers(given, argument, default)
        if values.shape not in ((), (encoding.n_terms,)):
            raise ValueError(
                f"{argument} has {counted(values.size, 'value')} in shape {values.shape}, but there are "
                f"{counted(encoding.n_terms, 'term')}. Give one for each term, or a dict by column name."
            )
        return np.full(encoding.n_terms, values)
    values = np.full(encoding.n_terms, np.nan)
    for terms, entry in _entries(given, argument, encoding):
        if (value := _numbers(entry, argument, default)).ndim:
            raise invalid(argument, given)
        values[terms] = combine(values[terms], value)
    return np.where(np.isnan(values), default, values)


def _entries(given: Mapping[Any, Any], argument: str, encoding: Encoding) -> Iterator[tuple[Indices, Any]]:
    columns, positions = set(encoding.columns), {term: place for place, term in enumerate(encoding.terms)}
    for name, entry in given.items():
        if name in positions and name not in columns:
            yield np.array([positions[name]]), entry
            continue
        try:
            yield encoding.terms_of(name), entry
        except (KeyError, ValueError) as error:
            raise ValueError(f"In {argument}: {error.args[0]}") from None


def _numbers(given: Any, argument: str, default: float) -> Floats:
    entries = np.asarray(given, dtype=None if isinstance(given, np.ndarray) else object)
    if entries.dtype == object:
        entries = np.where(np.equal(entries, np.array(None)), default, entries)
    try:
        values = entries.astype(np.float64, casting="unsafe" if entries.dtype == object else "same_kind")
    except (TypeError, ValueError):
        raise invalid(argument, given) from None
    if np.isnan(values).any():
        raise ValueError(f"{argument} holds NaN. Give a number for every term.")
    return values


def _named(chosen: np.ndarray, encoding: Encoding) -> str:
    return quoted(encoding.terms[term] for term in np.flatnonzero(chosen))
