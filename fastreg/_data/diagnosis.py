"""Signs that a file was not read as its author meant, and the messages that name them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.arrays import MISSING_REMEDY
from fastreg._data.columns import Column, Numbers, dates_error
from fastreg._data.design import Floats
from fastreg._data.errors import counted, joined, quoted, warn
from fastreg._data.names import Name, is_headerless, title

_FEW_LABELS = 20
_SAMPLE_SIZE = 200
_FEWEST_TOTALLED_ROWS = 8

_CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪₫₦₱฿¢]|USD|EUR|GBP|CHF|INR|JPY|CNY|CAD|AUD|NZD|SGD|HKD|SEK|NOK|DKK|PLN|CZK|BRL|MXN"
    r"|ZAR|Rs\.?|kr\.?|zł|Kč)"
)
_SIGN = r"[-+\u2212\u2013]"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019_\s]*\d)?\.?(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(
    rf"""(?:['"]|=")?\(?{_SIGN}?\s?{_CURRENCY}?\s?{_SIGN}?\(?{_DIGITS}\s?(?:{_CURRENCY}|[%‰-])?\)?['"]?"""
)
_WHOLE_NUMBER = re.compile(r"[-+]?\d+")
_QUANTITY = re.compile(rf"[<>~]?\s?{_SIGN}?{_DIGITS}\s?([^\W\d]|[°/²³]){{1,8}}\.?")
_GAP = re.compile(
    r"(?i)[-?.*_\u2013\u2014]*|n[./]?[ad]\.?|nan|null|none|nil|missing|unknown|\\N|#[A-Z/0]+[!?]?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s?(?:[ap]m|Z|UTC|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?i)(?:[a-z]+day,? |[a-z]{{3}}, )?(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){{1,2}}"
    rf"|\d\d?(?:st|nd|rd|th)?[-. ]*{_MONTH}[-, ]*\d{{2,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
    rf"(?:[T, ]+{_TIME})?"
)
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00\u00ad\u200b\ufeff]")
_TOTAL = re.compile(r"(?i)\s*(?:grand |sub-?)?totals?:?\s*")
_RENAMED_COPY = re.compile(r"(.+)(?:\.1|_duplicated_0)")


class Shift(NamedTuple):
    """An empty last column beside an index that may really be the first column."""

    column: Name
    index_values: list[Any]


def shift_error(shift: Shift) -> ValueError:
    return ValueError(
        f"The last column, {shift.column!r}, is empty and the index holds values such as "
        f"{quoted(shift.index_values)}, as happens when the rows of a file end in a separator and its header "
        "does not. Read the file with index_col=False. If the columns are in their right places, drop the "
        "empty one, or name the index with rename_axis('row')."
    )


def missing_numbers_error(counts: Mapping[Name, Any]) -> ValueError:
    columns = joined([f"{name!r} ({counted(count, 'row')})" for name, count in counts.items()])
    return ValueError(
        f"X has missing numbers (NaN) in {counted(len(counts), 'column')}: {columns}. {MISSING_REMEDY}"
    )


def infinity_error(name: Name, values: Floats) -> ValueError:
    rows = counted(int(np.isinf(values).sum()), "row")
    return ValueError(f"Column {name!r} has infinity in {rows}. Replace those values or drop the rows.")


def text_error(name: Name, labels: Sequence[str], may_be_labels: bool = False) -> ValueError:
    """The error for text where numbers belong. It shows first the values that stopped the reader."""
    if any(title(label) == title(name) for label in labels):
        return ValueError(
            f"Column {name!r} has its own name among its values, so the file's header line is repeated. "
            "Remove the repeated lines and read the file again."
        )
    words = [label for label in labels if not _NUMBER.fullmatch(label.strip())]
    numbers = [label for label in labels if _NUMBER.fullmatch(label.strip())]
    numbers.sort(key=lambda label: re.fullmatch(r"-?[\d.]+", label) is not None)
    what = "numbers that arrived as text" if numbers or may_be_labels else "text where numbers are needed"
    alternative = (
        f" If they are labels, say so with Encoder(categorical=[{name!r}])." if may_be_labels else ""
    )
    return ValueError(
        f"Column {name!r} holds {what}, such as {quoted(words[:3] + numbers[:3])}. Read the file with the "
        "right decimal, thousands or na_values, or remove symbols, notes and totals and convert the column "
        f"with pd.to_numeric.{alternative}"
    )


def check_text(name: Name, counts: Mapping[str, int]) -> None:
    """Refuse a text column, given the row count of each label, if its labels are really something else."""
    labels = sorted(counts)
    if not labels:
        return
    sample = [label.strip() for label in labels[:: -(-len(labels) // _SAMPLE_SIZE)]]
    for separator in ";\t|":
        if separator in str(name) and all(separator in label for label in sample):
            raise ValueError(
                f"Column {quoted([name])} is several columns in one. Read the file with sep={separator!r}."
            )
    if {label.lower() for label in sample} <= {"true", "false"} and labels != sample:
        raise ValueError(
            f"Column {name!r} holds booleans with spaces around them: {quoted(labels)}. Read the file with "
            "skipinitialspace=True, or strip and convert the column."
        )
    values = [label for label in sample if not _GAP.fullmatch(label)]
    if len(dates := list(filter(_DATE.fullmatch, values))) > len(values) / 2:
        raise dates_error(name, dates[:2])
    if _are_numbers(name, values, len(values) < len(sample), len(labels), sum(counts.values())):
        raise text_error(name, labels, may_be_labels=True)
    if totals := [label for label in labels if counts[label] == 1 and _TOTAL.fullmatch(label)]:
        raise ValueError(
            f"Column {name!r} has one row labelled {totals[0]!r}, which looks like a totals row. Drop that "
            f"row, or keep it as a label with Encoder(categorical=[{name!r}])."
        )


def _are_numbers(name: Name, values: list[str], has_gaps: bool, n_labels: int, n_rows: int) -> bool:
    many = n_labels > _FEW_LABELS or n_labels > max(5, n_rows / 2)
    numbers = list(filter(_NUMBER.fullmatch, values))
    if many and len(numbers) <= len(values) / 2:
        quantities = list(filter(_QUANTITY.fullmatch, values))
        units = {re.sub(r".*\d\s?", "", quantity) for quantity in quantities}
        return len(units) <= 3 and len(quantities) + len(numbers) > 0.9 * len(values) > 0
    if not numbers or len(numbers) < len(values) / 2:
        return False
    is_formatted = not all(map(_WHOLE_NUMBER.fullmatch, numbers))
    return many or is_formatted or (has_gaps and len(numbers) == len(values)) or title(name) in values


def warn_of_identifiers(counts_by_column: Mapping[Name, Mapping[str, int]]) -> None:
    names = [
        name
        for name, counts in counts_by_column.items()
        if len(counts) >= max(_FEW_LABELS, 0.9 * sum(counts.values()))
    ]
    if names:
        warn(
            f"Nearly every row has its own label in {quoted(names)}, a likely identifier, which cannot help "
            f"to predict new rows. Leave it out with Encoder(exclude={names!r})."
        )


def warn_of_spellings(labels_by_column: Mapping[Name, Sequence[str]]) -> None:
    reports = []
    for name, labels in labels_by_column.items():
        spellings: dict[str, list[str]] = {}
        for label in labels:
            spellings.setdefault(_essence(label), []).append(label)
        if len(spellings) < len(labels):
            groups = sorted(" / ".join(map(repr, sorted(group))) for group in spellings.values() if group[1:])
            reports.append(f"in column {name!r}, {joined(groups)}")
    if reports:
        warn(
            f"Some labels differ only in letter case, spaces or a final dot: {'; '.join(reports)}. They "
            "are separate levels. Merge them, for example with .str.strip().str.lower(), or keep them "
            "apart by naming the column in Encoder(categorical=...)."
        )


def _essence(label: str) -> str:
    """What is left of a label without the differences that a reader does not see as differences."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", label)).casefold().split()).rstrip(".")


def check_copied_names(names: Sequence[Name], excluded: Sequence[Name]) -> None:
    """CSV readers hide a duplicate header by calling the second 'price' 'price.1'."""
    earlier: set[Name] = set()
    for name in names:
        if name in excluded:
            continue
        earlier.add(name)
        match = isinstance(name, str) and name.endswith((".1", "_0")) and _RENAMED_COPY.fullmatch(name)
        if not match or match[1] not in earlier or f"{match[1]}.0" in earlier:
            continue
        if not is_headerless(name) and not _NUMBER.fullmatch(match[0]):
            raise ValueError(
                f"Columns {match[1]!r} and {name!r} look like a duplicate column name in the file. Rename "
                f"{name!r}, or leave it out with Encoder(exclude=[{name!r}])."
            )


def check_headerless(name: Name, column: Column) -> None:
    """A column without a header is left out if it is empty or numbers the rows. Anything else is refused."""
    if column.is_blank() or str(name).startswith("__index_level_"):
        return
    if isinstance(column, Numbers) and not re.search(r"Unnamed: [1-9]", str(name)):
        values = column.values[~column.missing()]
        if (values == np.round(values)).all() and len(np.unique(values)) == len(values):
            return
    raise ValueError(
        f"Column {name!r} has values but no header. If it holds row names, read the file with index_col=0; "
        "if the file has lines above its header, use skiprows. Otherwise rename the column, or leave it out "
        f"with Encoder(exclude=[{name!r}])."
    )


def check_totals(names: Sequence[Name], sums: Floats, last_values: Floats, n_rows: int) -> None:
    """Refuse a table whose last row is, in most number columns, the sum of the rows above."""
    if n_rows < _FEWEST_TOTALLED_ROWS:
        return
    with np.errstate(all="ignore"):
        is_total = (np.abs(sums / last_values - 2) < 1e-4) & (np.abs(last_values) > 1)
    if np.count_nonzero(is_total) >= max(2, np.count_nonzero(np.isfinite(last_values)) / 2):
        columns = quoted(names[column] for column in np.flatnonzero(is_total).tolist())
        raise ValueError(
            f"The last row is the sum of the rows above it in columns {columns}, so it looks like a totals "
            "row. Drop it, for example with table.iloc[:-1]. If it is a real row, move it away from the end."
        )
