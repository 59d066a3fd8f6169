"""Dense arrays of numbers: X, y and the weights."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastreg._base import Floats, all_finite, counted, joined, quoted
from fastreg._data.tables.diagnosis import empty_target_error

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

MISSING_REMEDY = 'Use Encoder(missing="impute") to fill in the mean, or missing="drop" to leave out the rows.'


def as_array(values: Any, argument: str) -> NDArray[Any]:
    """Any array-like as an array, with masked entries as NaN."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(values.mask, np.nan if values.dtype.kind in "biuf" else np.array(None), values.data)
    if argument == "X":
        _refuse_records(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{argument} is not rectangular: its rows must have the same length.") from error
    # NumPy turns every number in a list into text if there is one piece of text among them.
    is_listed_text = array.dtype.kind == "U" and isinstance(values, list | tuple)
    return np.array(values, dtype=object) if is_listed_text else array


def _refuse_records(X: Any) -> None:
    if isinstance(X, pd.Series):
        raise ValueError("X is a Series. Pass X.to_frame() for one column, or pd.DataFrame([X]) for one row.")
    if isinstance(X[0] if isinstance(X, list) and X else X, Mapping):
        raise TypeError(
            "X is a dict or a list of them. Pass pd.DataFrame(X), or pd.DataFrame([X]) for one row."
        )


def as_numbers(values: Any, argument: str) -> NDArray[Any]:
    """An aligned array of native float32 or float64, which is `values` itself when that already is one."""
    array = values if type(values) is np.ndarray else as_array(values, argument)
    if (array.dtype == _FLOAT64 or array.dtype == _FLOAT32) and array.flags.aligned:
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {argument} holds complex numbers.")
    if array.dtype.kind == "O":
        return _objects_as_numbers(array, argument)
    if array.dtype.kind not in "biuf":
        raise _not_numbers(argument, [str(value) for value in array.flat[:3]])
    return array.astype(np.float64)


def _objects_as_numbers(array: NDArray[Any], argument: str) -> Floats:
    # Python would read "1_000" or " 12" as a number, and NumPy a date as a count of days.
    refused = (str, bytes, np.datetime64, np.timedelta64, complex, np.complexfloating)
    if any(issubclass(kind, refused) for kind in set(map(type, array.flat))):
        raise _not_numbers(argument, [value for value in array.flat if isinstance(value, refused)][:3])
    try:
        return np.where(pd.isna(array), np.nan, array).astype(np.float64)
    except TypeError as error:
        raise TypeError(f"{argument} must hold real numbers: {error}") from error


def _not_numbers(argument: str, samples: list[Any]) -> ValueError:
    remedy = "Pass a DataFrame to have text treated as labels." if argument == "X" else "Map it to numbers."
    return ValueError(f"{argument} must hold real numbers, but has values like {quoted(samples)}. {remedy}")


def require_matrix_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"X must have rows and columns, but its shape is {shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def describe_non_finite(values: NDArray[Any]) -> str:
    counts = {"NaN (missing)": np.isnan(values).sum(), "infinity": np.isinf(values).sum()}
    return " and ".join(f"{what} in {counted(int(count), 'row')}" for what, count in counts.items() if count)


def require_finite_columns(matrix: NDArray[Any], name_of: Callable[[int], Any]) -> None:
    if all_finite(matrix):
        return
    faulty = np.flatnonzero(~np.isfinite(matrix).all(axis=0)).tolist()
    faults = joined(faulty, lambda at: f"column {name_of(at)!r} has {describe_non_finite(matrix[:, at])}")
    remedy = MISSING_REMEDY if np.isnan(matrix[:, faulty]).any() else "Replace those values or drop the rows."
    raise ValueError(f"X must be finite, but {faults}. {remedy}")


def require_finite_targets(targets: Floats, names: list[Any] | None) -> None:
    if all_finite(targets):
        return
    column = int(np.argmin(np.isfinite(targets).all(axis=0)))
    name = column if names is None else names[column]
    where = "" if names is None and targets.shape[1] == 1 else f" (column {name!r})"
    if np.isnan(targets[:, column]).all():
        raise empty_target_error(f"y{where}")
    advice = ', or fit with Encoder(missing="drop")' if np.isnan(targets[:, column]).any() else ""
    raise ValueError(f"y{where} has {describe_non_finite(targets[:, column])}. Drop those rows{advice}.")


def missing_numbers_error(counts: Mapping[Any, Any]) -> ValueError:
    columns = joined([f"{name!r} ({counted(count, 'row')})" for name, count in counts.items()])
    return ValueError(
        f"X has missing numbers (NaN) in {counted(len(counts), 'column')}: {columns}. {MISSING_REMEDY}"
    )


def infinity_error(name: Any, values: Floats) -> ValueError:
    rows = counted(int(np.isinf(values).sum()), "row")
    return ValueError(f"Column {name!r} has infinity in {rows}. Replace those values or drop the rows.")
