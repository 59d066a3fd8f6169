"""Numbers, arrays and parameters as strict JSON values, and back with every field checked."""

import math
from collections.abc import Collection, Mapping
from numbers import Number
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from fastreg._data.arrays import all_finite
from fastreg._data.design import Floats, Indices
from fastreg._data.encoder import Encoder
from fastreg._data.errors import quoted
from fastreg._data.memory import require_memory
from fastreg._data.parameters import Parameterised
from fastreg._data.saved_encoding import fields_of, is_number, is_scalar, list_of, read_name, require
from fastreg._models.parameters import is_integer

Configured = TypeVar("Configured", bound=Parameterised)

_NON_FINITE = ("nan", "inf", "-inf")
_SHORT_ARRAY = 16


def write_float(value: float) -> float | str:
    return float(value) if math.isfinite(value) else str(float(value))


def read_float(saved: Any) -> float:
    require(is_number(saved) or saved in _NON_FINITE, "expected a number")
    return float(saved)


def read_finite(saved: Any, least: float = -math.inf, most: float = math.inf) -> float:
    require(is_number(saved) and least <= saved <= most, "a number is out of range")
    return float(saved)


def read_count(saved: Any, least: int = 0, most: int = 2**62) -> int:
    require(type(saved) is int and least <= saved <= most, "a count or position is out of range")
    return saved


def read_flag(saved: Any) -> bool:
    require(type(saved) is bool, "expected true or false")
    return saved


def write_array(array: Floats) -> Any:
    """A flat list or, when most entries have one value, that value and the exceptions."""
    values = np.ravel(array).astype(np.float64, copy=False)
    if len(values) > _SHORT_ARRAY:
        usual = np.median(values) if np.isfinite(values).all() else 0.0
        if 2 * len(places := np.flatnonzero(values != usual)) < len(values):
            exceptions = {"places": places.tolist(), "values": _listed(values[places])}
            return {"size": len(values), "fill": write_float(usual), **exceptions}
    return _listed(values)


def _listed(values: Floats) -> list[Any]:
    return values.tolist() if np.isfinite(values).all() else list(map(write_float, values.tolist()))


def read_array(
    saved: Any, size: int | None = None, *, finite: bool = False, least: float = -math.inf
) -> Floats:
    if isinstance(saved, dict):
        length, fill, places, exceptions = fields_of(saved, "size", "fill", "places", "values")
        require(size in (None, read_count(length)), f"expected {size} numbers")
        require_memory(8.0 * length, "One of its arrays", "It may be damaged.")
        values, places = np.full(length, read_float(fill)), read_places(places, length)
        require((np.diff(places) > 0).all().item(), "positions are out of order")
        values[places] = read_array(list_of(exceptions), len(places))
    else:
        require(size in (None, len(list_of(saved))), f"expected {size} numbers")
        values = np.array(saved if set(map(type, saved)) == {float} else list(map(read_float, saved)))
    require(not (values < least).any() and (not finite or all_finite(values)), "a number is out of range")
    return values


def read_places(saved: Any, size: int) -> Indices:
    is_whole = set(map(type, list_of(saved))) <= {int}
    require(
        is_whole and min(saved, default=0) >= 0 and max(saved, default=-1) < size,
        "a position is out of range",
    )
    require(len(set(saved)) == len(saved), "a position is repeated")
    return np.array(saved, dtype=np.intp)


def write_parameters(configured: Parameterised) -> dict[str, Any]:
    return {
        name: _write_value(value, name) if _is_kept(name, value) else None
        for name, value in configured.get_params(deep=False).items()
    }


def _is_kept(name: str, value: Any) -> bool:
    """Explicit folds describe the training rows, and splitters and generators are arbitrary objects.

    They come back as None. For `cv`, that stops a refit from quietly using other folds.
    """
    if name == "cv":
        return isinstance(value, str | Number)
    return name != "random_state" or is_integer(value)


def _write_value(value: Any, name: str) -> Any:
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, np.bool_) or is_integer(value):
        return value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Number):
        number = float(value)  # type: ignore[arg-type]
        return number if math.isfinite(number) else {"float": write_float(number)}
    if isinstance(value, Encoder):
        return {"encoder": write_parameters(value)}
    if isinstance(value, pd.Series):
        value = value.to_numpy() if isinstance(value.index, pd.RangeIndex) else value.to_dict()
    if isinstance(value, np.ndarray):
        is_floats = value.ndim == 1 and value.dtype.kind == "f"
        return {"floats": write_array(value)} if is_floats else {"array": _write_value(value.tolist(), name)}
    if isinstance(value, Mapping):
        return {"dict": [[_write_value(part, name) for part in pair] for pair in value.items()]}
    if isinstance(value, Collection):
        items = [_write_value(item, name) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    raise ValueError(f"{name} holds {quoted([value])}, which cannot be saved. Use numbers, text and lists.")


def read_configured(kind: type[Configured], saved: Any) -> Configured:
    """An unfitted object. Its parameters are judged where any others are, at the next fit."""
    require(isinstance(saved, dict) and set(saved) <= set(kind._defaults()), "a parameter is unknown")
    return kind(**{name: _read_value(value) for name, value in saved.items()})


def _read_value(saved: Any) -> Any:
    match saved:
        case list():
            return list(map(_read_value, saved))
        case {"float": number}:
            return read_float(number)
        case {"encoder": parameters}:
            return read_configured(Encoder, parameters)
        case {"floats": values}:
            return read_array(values)
        case {"array": values}:
            return np.array(_read_value(values))
        case {"tuple": list(items)}:
            return tuple(map(_read_value, items))
        case {"dict": list(pairs)}:
            require(all(len(list_of(pair)) == 2 for pair in pairs), "expected a key and a value")
            return {_read_key(key): _read_value(value) for key, value in pairs}
    require(is_scalar(saved), "a parameter has an unknown form")
    return saved


def _read_key(saved: Any) -> Any:
    return read_name(fields_of(saved, "tuple")[0] if isinstance(saved, dict) else saved)
