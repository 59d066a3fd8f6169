"""Descriptions of JSON values, each of which both writes a value and reads it back with every check."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastreg._base.limits import require_memory
from fastreg._base.types import Floats, Indices, Name
from fastreg._data.tables.arrays import all_finite

_NON_FINITE = ("nan", "inf", "-inf")
_SHORT_ARRAY = 16
_OUT_OF_RANGE = "a number is out of range"


class Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]

    def where(self, is_valid: Callable[[Any], Any], fault: str = _OUT_OF_RANGE) -> "Codec":
        """With one more check on what is read."""

        def read(saved: Any) -> Any:
            require(is_valid(value := self.read(saved)), fault)
            return value

        return Codec(self.write, read)


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"The saved model is damaged: {fault}.")


def fields_of(saved: Any, *names: str) -> list[Any]:
    require(isinstance(saved, dict) and set(saved) == set(names), f"expected the fields {', '.join(names)}")
    return [saved[name] for name in names]


def list_of(saved: Any) -> list[Any]:
    require(isinstance(saved, list), f"expected a list, not {type(saved).__name__}")
    return saved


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


def plain(kind: Callable[[Any], Any], is_valid: Callable[[Any], Any], fault: str = _OUT_OF_RANGE) -> Codec:
    """A value that JSON holds as it is, once it has been converted to `kind`."""

    def read(saved: Any) -> Any:
        require(is_valid(saved), fault)
        return kind(saved)

    return Codec(kind, read)


def count(least: int = 0, most: int = 2**62) -> Codec:
    return plain(
        int,
        lambda saved: type(saved) is int and least <= saved <= most,
        "a count or position is out of range",
    )


def finite(least: float = -math.inf, most: float = math.inf) -> Codec:
    return plain(float, lambda saved: is_number(saved) and least <= saved <= most)


def optional(codec: Codec) -> Codec:
    return Codec(*(partial(_unless_none, convert) for convert in codec))


def _unless_none(convert: Callable[[Any], Any], value: Any) -> Any:
    return None if value is None else convert(value)


def listed(codec: Codec, kind: Callable[[Any], Any] = tuple) -> Codec:
    return Codec(
        lambda values: list(map(codec.write, values)), lambda saved: kind(map(codec.read, list_of(saved)))
    )


def distinct(codec: Codec, what: str) -> Codec:
    return codec.where(
        lambda values: 0 < len(values) == len(set(values)), f"the {what} are absent or repeated"
    )


def record(
    build: Callable[..., Any], derive: Callable[[Any], Any] = lambda _: {}, /, **codecs: Codec
) -> Codec:
    """An object with these fields. They are a value's attributes, apart from those that `derive` gives."""

    def write(value: Any) -> dict[str, Any]:
        derived = derive(value)
        values = (derived[name] if name in derived else getattr(value, name) for name in codecs)
        return {name: codec.write(own) for (name, codec), own in zip(codecs.items(), values, strict=True)}

    def read(saved: Any) -> Any:
        fields_of(saved, *codecs)
        return build(**{name: codec.read(saved[name]) for name, codec in codecs.items()})

    return Codec(write, read)


def _write_array(array: Floats) -> Any:
    """A flat list or, when most entries have one value, that value and the exceptions."""
    values = np.ravel(array).astype(np.float64, copy=False)
    if len(values) > _SHORT_ARRAY:
        usual = np.median(values) if np.isfinite(values).all() else 0.0
        if 2 * len(places := np.flatnonzero(values != usual)) < len(values):
            exceptions = {"places": places.tolist(), "values": _write_numbers(values[places])}
            return {"size": len(values), "fill": NUMBER.write(usual), **exceptions}
    return _write_numbers(values)


def _write_numbers(values: Floats) -> list[Any]:
    return values.tolist() if np.isfinite(values).all() else list(map(NUMBER.write, values.tolist()))


def _read_array(saved: Any) -> Floats:
    if not isinstance(saved, dict):
        return np.array(saved if set(map(type, list_of(saved))) == {float} else list(map(NUMBER.read, saved)))
    size, fill, places, exceptions = fields_of(saved, "size", "fill", "places", "values")
    require_memory(8.0 * COUNT.read(size), "One of its arrays", "It may be damaged.")
    values, places, exceptions = (
        np.full(size, NUMBER.read(fill)),
        PLACES.read(places),
        _read_array(list_of(exceptions)),
    )
    require((np.diff(places, append=size) > 0).all(), "positions are out of order or range")
    require(len(exceptions) == len(places), f"expected {len(places)} numbers")
    values[places] = exceptions
    return values


def _read_places(saved: Any) -> Indices:
    is_whole = set(map(type, list_of(saved))) <= {int}
    require(
        is_whole and min(saved, default=0) >= 0 and max(saved, default=0) < 2**62,
        "a position is out of range",
    )
    require(len(set(saved)) == len(saved), "a position is repeated")
    return np.array(saved, dtype=np.intp)


def _read_name(saved: Any) -> Name:
    is_tuple = isinstance(saved, list)
    require(all(map(is_scalar, saved if is_tuple else [saved])), "a name or label is not text or a number")
    return tuple(saved) if is_tuple else saved


COUNT, FINITE, POSITIVE = count(), finite(), finite(math.ulp(0))
FLAG = plain(bool, lambda saved: type(saved) is bool, "expected true or false")
NUMBER = Codec(
    lambda value: float(value) if math.isfinite(value) else str(float(value)),
    plain(float, lambda saved: is_number(saved) or saved in _NON_FINITE, "expected a number").read,
)
NAME = Codec(_write_name, _read_name)
LABELS = Codec(list, lambda saved: _read_name(list_of(saved)))
PLACES = Codec(lambda places: np.asarray(places).tolist(), _read_places)
ARRAY = Codec(_write_array, _read_array)
FINITE_ARRAY, SIZES = ARRAY.where(all_finite), ARRAY.where(lambda values: not (values < 0).any())
FINITE_SIZES = SIZES.where(all_finite)
