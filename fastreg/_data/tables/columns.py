"""One column of a table: its name in terms, and its values as numbers or labels according to its dtype."""

import math
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fastreg._base import Floats, Indices, Mask, Name, quoted

type Label = str | int | float | bool | None  # None is the missing label
# "text" was only inferred to be labels. "ordered" is declared too, and the labels are in the levels' order.
type Origin = Literal["text", "declared", "ordered"]

_FEW_ROWS = 32
_TIME_CONTENTS = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")
_PADDING = " \t\r\n\u00a0\ufeff"


@dataclass(slots=True)
class Numbers:
    values: Floats  # NaN where a value is missing
    boolean: bool = False

    def missing(self) -> Mask:
        return np.isnan(self.values)

    def is_blank(self) -> bool:
        return not len(self.values) or (math.isnan(self.values[0]) and bool(self.missing().all()))

    def take(self, rows: Indices | slice) -> Numbers:
        return Numbers(self.values[rows], self.boolean)


@dataclass(slots=True)
class Labels:
    codes: Indices  # each row's position in `labels`, which are distinct but need not all occur
    labels: list[Label]
    origin: Origin

    def missing(self) -> Mask:
        return self.codes == (self.labels.index(None) if None in self.labels else -1)

    def is_blank(self) -> bool:
        return not len(self.codes) or (self.labels[self.codes[0]] is None and bool(self.missing().all()))

    def take(self, rows: Indices | slice) -> Labels:
        return Labels(self.codes[rows], self.labels, self.origin)


type Column = Numbers | Labels


def read_column(values: Any, name: Name, as_labels: bool = False) -> Column:
    """Read a NumPy or pandas array. Classifying by dtype matters: dates and digits would cast to float."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(values)
    if isinstance(dtype, pd.SparseDtype):
        return read_column(np.asarray(values), name, as_labels)
    if dtype.kind in "biuf" and not as_labels:
        return Numbers(_as_floats(values), dtype.kind == "b")
    if dtype.kind in "biufUT" or isinstance(dtype, pd.StringDtype):
        return _from_values(values, "declared" if as_labels else "text")
    return _from_objects(np.asarray(values, dtype=None if dtype.kind in "mM" else object), name, as_labels)


def read_labels(values: Any, name: Name) -> Labels:
    column = read_column(values, name, as_labels=True)
    assert isinstance(column, Labels)
    return column


def from_dictionary(array: Any) -> pd.Categorical:
    """Arrow's dictionaries may differ by chunk, and may have null or repeated entries or unsigned codes."""
    indices, entries = [np.empty(0, dtype=np.intp)], [None]
    for chunk in array.chunks:
        indices.append(chunk.indices.cast("int64").fill_null(-len(entries)).to_numpy() + len(entries))
        entries += chunk.dictionary.to_pylist()
    codes, categories = pd.factorize(np.fromiter(entries, dtype=object))
    return pd.Categorical.from_codes(codes[np.concatenate(indices)], pd.Index(categories, dtype=object))


def _as_floats(values: Any) -> Floats:
    if isinstance(values, np.ndarray):
        return values.astype(np.float64, copy=False)
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def _from_objects(values: NDArray[Any], name: Name, as_labels: bool) -> Column:
    if len(values) == 1 and type(label := values[0]) is str and label.strip():  # one row to predict
        return Labels(np.zeros(1, dtype=np.intp), [label], "declared" if as_labels else "text")
    contents = infer_dtype(values, skipna=True)
    if contents == "string" or as_labels:
        # Through pandas, because NumPy gives nanosecond times as integers.
        objects = pd.Index(values).to_numpy(dtype=object) if values.dtype.kind in "mM" else values
        try:
            return _from_values(objects, "declared" if as_labels else "text")
        except TypeError as error:
            raise ValueError(f"Column {name!r} cannot be labels ({error}). Convert it to text.") from error
    missing = pd.isna(values)
    present = values[~missing]
    contents = infer_dtype(present) if len(present) else "empty"
    if contents == "string":
        return _from_values(values, "text")
    # fillna(0) leaves whole numbers among booleans or Decimals.
    kinds = set(map(type, present))
    if contents in _TIME_CONTENTS or not all(issubclass(kind, Real | Decimal | np.bool_) for kind in kinds):
        raise _unusable(present, name, contents)
    numbers = np.full(len(values), np.nan)
    numbers[~missing] = present
    has_booleans = not kinds.isdisjoint((bool, np.bool_))
    return Numbers(numbers, has_booleans and bool(np.isin(numbers[~missing], (0, 1)).all()))


def _unusable(values: NDArray[Any], name: Name, contents: str) -> ValueError:
    if contents in _TIME_CONTENTS:
        return dates_error(name, [str(value) for value in values[:2]])
    if contents == "complex":
        return ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    one_of_each = {type(value): value for value in values[::-1]}
    return ValueError(
        f"Column {name!r} holds {'mixed' if len(one_of_each) > 1 else 'unsupported'} objects, such as "
        f"{quoted(one_of_each.values())}. Convert it to numbers (pd.to_numeric) or to text (astype(str)), "
        f"or leave it out with Encoder(exclude=[{name!r}])."
    )


def dates_error(name: Name, samples: list[str]) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or times, such as {quoted(samples)}. Derive numbers or labels from it "
        f"(days elapsed, month, weekday), leave it out with Encoder(exclude=[{name!r}]), or keep its "
        f"values as labels with Encoder(categorical=[{name!r}])."
    )


def _from_categorical(values: pd.Categorical) -> Labels:
    return _tidied(values.codes.astype(np.intp), values.categories.tolist(), "ordered")


def lone_category(values: pd.Categorical) -> Labels:
    """The label of one row, without a pass over thousands of categories. Their order is lost."""
    code = values.codes[0]
    return _tidied(np.zeros(1, dtype=np.intp), [values.categories[code] if code >= 0 else np.nan], "declared")


def _from_values(values: Any, origin: Origin) -> Labels:
    if len(values) > _FEW_ROWS:
        kind = values.dtype.kind
        # Levels end up sorted, and NumPy sorts a million numbers far sooner than Python would.
        codes, distinct = pd.factorize(values.astype(object) if kind == "T" else values, sort=kind in "iuf")
        return _tidied(codes, distinct.tolist(), origin)
    seen: dict[Any, int] = {}
    few = [-1 if pd.isna(value) is True else seen.setdefault(value, len(seen)) for value in values.tolist()]
    return _tidied(np.array(few, dtype=np.intp), list(seen), origin)


def _tidied(codes: Indices, distinct: list[Any], origin: Origin) -> Labels:
    """Turn pandas' code -1 and blank text into the missing label, and all others into plain values."""
    if set(map(type, distinct)) == {int} and codes.min(initial=0) >= 0:
        return Labels(codes, distinct, origin)
    labels = [value if type(value) is str and value.strip() else _plain_label(value) for value in distinct]
    if origin == "text" and None in labels and _are_digits(labels):
        # Cells of spaces made the reader take these numbers for text. Hiding the spaces would hide that.
        labels = [str(value) or None for value in distinct]
    if len(codes) and codes.min() < 0:
        labels.append(None)
        codes = np.where(codes < 0, len(labels) - 1, codes)
    return merged_labels(codes, labels, origin)


def merged_labels(codes: Indices, labels: list[Label], origin: Origin) -> Labels:
    """With one code for labels that are equal."""
    if len(set(labels)) == len(labels):
        return Labels(codes, labels, origin)
    merged: dict[Label, int] = {}
    places = np.array([merged.setdefault(label, len(merged)) for label in labels], dtype=np.intp)
    return Labels(places[codes], list(merged), origin)


def _are_digits(labels: list[Label]) -> bool:
    return "".join(str(label).strip(" +-") for label in labels if label is not None).isdecimal()


def _plain_label(value: Any) -> Label:
    """A label that JSON can hold. 20.0 is 20, because one gap turns a column of integers into floats."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    if type(value) in (int, bool):
        return value
    return str(value) if str(value).strip() else None


def title(name: Name, named: bool = True) -> str:
    """A column's name as it appears in terms. An array's columns are x0, x1 and so on."""
    return str(name).strip(_PADDING) if named else f"x{name}"


def is_tuple_name(given: Any, names: Container[Any]) -> bool:
    """Whether this is a tuple that names a column under a MultiIndex, and not one of values."""
    return isinstance(given, tuple) and all(isinstance(part, Hashable) for part in given) and given in names


def made_unique(texts: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    taken, result = set(reserved), []
    for text in texts:
        candidate, copy = text, 1
        while candidate in taken:
            copy += 1
            candidate = f"{text} ({copy})"
        taken.add(candidate)
        result.append(candidate)
    return result
