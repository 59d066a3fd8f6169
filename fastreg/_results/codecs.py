"""Descriptions of JSON values, each of which both writes a value and reads it back with every check."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

OUT_OF_RANGE = "a number or position is out of range"


class Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]

    def where(self, is_valid: Callable[[Any], Any], fault: str = OUT_OF_RANGE) -> Codec:
        """With one more check on what is read."""

        def read(saved: Any) -> Any:
            require(is_valid(value := self.read(saved)), fault)
            return value

        return Codec(self.write, read)

    def within(self, least: float, most: float = math.inf) -> Codec:
        """For a number or an array. NaN passes."""
        return self.where(lambda values: not np.count_nonzero((values < least) | (values > most)))

    def or_null(self) -> Codec:
        return Codec(*(lambda value, step=step: None if value is None else step(value) for step in self))

    def listed(self, kind: Callable[[Any], Any] = tuple) -> Codec:
        return Codec(lambda own: list(map(self.write, own)), lambda own: kind(map(self.read, list_of(own))))

    def distinct(self, what: str) -> Codec:
        return self.where(lambda own: 0 < len(own) == len(set(own)), f"the {what} are absent or repeated")


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"The saved model is damaged: {fault}.")


def fields_of(saved: Any, *names: str) -> list[Any]:
    require(isinstance(saved, dict) and set(saved) == set(names), f"expected the fields {', '.join(names)}")
    return [saved[name] for name in names]


def list_of(saved: Any) -> list[Any]:
    require(isinstance(saved, list), f"expected a list, not {type(saved).__name__}")
    return saved


def plain(kind: Callable[[Any], Any], is_valid: Callable[[Any], Any], fault: str = OUT_OF_RANGE) -> Codec:
    """A value that JSON holds as it is, once it has been converted to `kind`."""

    def read(saved: Any) -> Any:
        require(is_valid(saved), fault)
        return kind(saved)

    return Codec(kind, read)


def record(build: Callable[..., Any], derive: Callable[[Any], Any] | None = None, **codecs: Codec) -> Codec:
    """An object with these fields. They are a value's attributes, apart from those that `derive` gives."""

    def write(value: Any) -> dict[str, Any]:
        derived = derive(value) if derive else {}
        values = (derived[name] if name in derived else getattr(value, name) for name in codecs)
        return {name: codec.write(own) for (name, codec), own in zip(codecs.items(), values, strict=True)}

    def read(saved: Any) -> Any:
        fields_of(saved, *codecs)
        return build(**{name: codec.read(saved[name]) for name, codec in codecs.items()})

    return Codec(write, read)
