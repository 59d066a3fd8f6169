"""Numbers, names and arrays as strict JSON values."""

import math
from typing import Any

import numpy as np

from fastreg._base import Floats, Indices, Name, all_finite, require_memory
from fastreg._results.codecs import OUT_OF_RANGE, Codec, fields_of, list_of, plain, require

_NON_FINITE = ("nan", "inf", "-inf")
_SHORT_ARRAY = 16


def is_number(value: Any) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**63)


def is_scalar(value: Any) -> bool:
    return value is None or type(value) in (str, bool, int) or is_number(value)


def _write_name(name: Name) -> Any:
    if isinstance(name, tuple) and not any(isinstance(part, tuple) for part in name):
        return list(map(_write_name, name))
    plain = name.item() if isinstance(name, np.generic) else name
    if not is_scalar(plain):
        raise ValueError(f"The column name {name!r} cannot be saved. Name the columns with text or numbers.")
    return plain


def _read_name(saved: Any) -> Name:
    is_tuple = isinstance(saved, list)
    require(all(map(is_scalar, saved if is_tuple else [saved])), "a name or label is not text or a number")
    return tuple(saved) if is_tuple else saved


def _write_array(array: Floats) -> Any:
    """A flat list or, when most entries have one value, that value and the exceptions."""
    values = np.ravel(array).astype(np.float64, copy=False)
    if len(values) > _SHORT_ARRAY:
        usual = np.median(values) if all_finite(values) else 0.0
        if 2 * len(places := np.flatnonzero(values != usual)) < len(values):
            exceptions = {"places": places.tolist(), "values": _write_numbers(values[places])}
            return {"size": len(values), "fill": NUMBER.write(usual), **exceptions}
    return _write_numbers(values)


def _write_numbers(values: Floats) -> list[Any]:
    return values.tolist() if all_finite(values) else list(map(NUMBER.write, values.tolist()))


def _read_array(saved: Any) -> Floats:
    if not isinstance(saved, dict):
        return np.array(saved if set(map(type, list_of(saved))) == {float} else list(map(NUMBER.read, saved)))
    size, fill, places, exceptions = fields_of(saved, "size", "fill", "places", "values")
    require_memory(8.0 * COUNT.read(size), "One of its arrays", "It may be damaged.")
    values = np.full(size, NUMBER.read(fill))
    places, exceptions = PLACES.read(places), _read_array(list_of(exceptions))
    require((np.diff(places, append=size) > 0).all(), "positions are out of order or range")
    require(len(exceptions) == len(places), f"expected {len(places)} numbers")
    values[places] = exceptions
    return values


def _read_places(saved: Any) -> Indices:
    is_whole = set(map(type, list_of(saved))) <= {int}
    require(is_whole and min(saved, default=0) >= 0 and max(saved, default=0) < 2**62, OUT_OF_RANGE)
    require(len(set(saved)) == len(saved), "a position is repeated")
    return np.array(saved, dtype=np.intp)


COUNT = plain(int, lambda saved: type(saved) is int and 0 <= saved <= 2**62)
FINITE = plain(float, is_number)
TEXT = plain(str, lambda saved: isinstance(saved, str), "expected text")
FLAG = plain(bool, lambda saved: type(saved) is bool, "expected true or false")
NUMBER = Codec(
    lambda value: float(value) if math.isfinite(value) else str(float(value)),
    plain(float, lambda saved: is_number(saved) or saved in _NON_FINITE, "expected a number").read,
)
NAME = Codec(_write_name, _read_name)
LABELS = Codec(list, lambda saved: _read_name(list_of(saved)))
PLACES = Codec(lambda places: np.asarray(places).tolist(), _read_places)
ARRAY = Codec(_write_array, _read_array)
