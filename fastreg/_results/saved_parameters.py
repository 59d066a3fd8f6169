"""An estimator's parameters as JSON values."""

import inspect
import math
from collections.abc import Collection, Mapping
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from fastreg._base import Parameterised, is_integer, quoted
from fastreg._data.encoder import Encoder
from fastreg._results.codecs import Codec, fields_of, list_of, require
from fastreg._results.saved_values import ARRAY, NAME, NUMBER, is_scalar


def _write_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: value if _is_kept(name, value) else None for name, value in parameters.items()}
    return {name: _write_value(value, name) for name, value in kept.items()}


def _read_parameters(saved: Any) -> dict[str, Any]:
    require(isinstance(saved, dict), "a parameter is unknown")
    return {name: _read_value(value) for name, value in saved.items()}


SAVED_PARAMETERS = Codec(_write_parameters, _read_parameters)


def configured[Configured: Parameterised](
    kind: type[Configured], parameters: Mapping[str, Any]
) -> Configured:
    """An unfitted object. Its parameters are judged where any others are, at the next fit."""
    require(set(parameters) <= set(inspect.signature(kind).parameters), "a parameter is unknown")
    return kind(**parameters)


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
        return number if math.isfinite(number) else {"float": NUMBER.write(number)}
    if isinstance(value, Encoder):
        return {"encoder": _write_parameters(value.get_params(deep=False))}
    if isinstance(value, pd.Series):
        value = value.to_numpy() if isinstance(value.index, pd.RangeIndex) else value.to_dict()
    if isinstance(value, np.ndarray):
        is_floats = value.ndim == 1 and value.dtype.kind == "f"
        return {"floats": ARRAY.write(value)} if is_floats else {"array": _write_value(value.tolist(), name)}
    if isinstance(value, Mapping):
        return {"dict": [[_write_value(part, name) for part in pair] for pair in value.items()]}
    if isinstance(value, Collection):
        items = [_write_value(item, name) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    raise ValueError(f"{name} holds {quoted([value])}, which cannot be saved. Use numbers, text and lists.")


def _read_value(saved: Any) -> Any:
    match saved:
        case list():
            return list(map(_read_value, saved))
        case {"float": number}:
            return NUMBER.read(number)
        case {"encoder": parameters}:
            return configured(Encoder, _read_parameters(parameters))
        case {"floats": values}:
            return ARRAY.read(values)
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
    return NAME.read(fields_of(saved, "tuple")[0] if isinstance(saved, dict) else saved)
