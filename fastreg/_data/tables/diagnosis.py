"""Every guess that a file was not read as its author meant. Those about values are made on a whole table."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastreg._base import Name, joined, quoted, suggestion, warn
from fastreg._data.tables.columns import Column, Numbers, dates_error, title

# For each text column, the rows that have each label.
type LabelCounts = Mapping[Name, Mapping[str, int]]

_FEW_LABELS = 20
_SAMPLE_SIZE = 200
_MOST_UNITS = 3
_FEWEST_TOTALLED_VALUES = 12
_BOOLEANS = {"true", "false"}
_HEADERLESS = re.compile(r"(Unnamed: \d+(\.\d+)?|_duplicated_\d+|__index_level_\d+__)?")
_SEPARATORS = ";\t|,"

_CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪₫₦₱฿¢]|USD|EUR|GBP|CHF|INR|JPY|CNY|CAD|AUD|NZD|SGD|HKD|SEK|NOK|DKK|PLN|CZK|BRL|MXN"
    r"|ZAR|Rs\.?|kr\.?|zł|Kč)"
)
_SIGN = r"[-+\u2212\u2013]"
_DIGITS = r"[.,]?\d(?:[\d.,'\u2019_\s]*\d)?\.?(?:[eE][-+]?\d+)?"
_AMOUNT = rf"\(?{_SIGN}?\s?{_CURRENCY}?\s?{_SIGN}?\(?{_DIGITS}\s?"
_NUMBER = re.compile(rf"""(?:['"]|=")?{_AMOUNT}(?:{_CURRENCY}|[%‰-])?\)?['"]?""")
_QUANTITY = re.compile(rf"[<>~≈≤≥]?\s?{_AMOUNT}(?P<unit>(?:[^\d_-]\D{{0,19}}(?:(?<=[mtn^])[23])?)?)")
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


def check_text(columns: LabelCounts) -> None:
    """Refuse text columns whose labels are really something else."""
    numbers = {name: sorted(counts) for name, counts in columns.items() if _holds_numbers(name, counts)}
    if numbers:
        advice = f" If they are labels, say so with Encoder(categorical={list(numbers)!r})."
        raise ValueError(describe_text(numbers) + advice)


def describe_text(columns: Mapping[Name, Sequence[str]]) -> str:
    """What is wrong with text where numbers belong. It shows first the values that stopped the reader."""
    reports = []
    for name, labels in columns.items():
        if title(name) in map(title, labels):
            return (
                f"Column {name!r} has its own name among its values, so the file's header line is repeated. "
                "Remove the repeated lines and read the file again."
            )
        shown = quoted(sorted(labels, key=lambda label: re.fullmatch(r"-?[\d.]+", label) is not None)[:4])
        if not any(re.search(r"\d", label) for label in labels):
            return f"Column {name!r} holds text, such as {shown}, and not numbers. Map it to numbers."
        reports.append(f"Column {name!r} holds numbers that arrived as text, such as {shown}.")
    return (
        f"{' '.join(reports)} Read the file with the right decimal, thousands or na_values, or remove "
        "symbols, units, notes and totals and convert the text with pd.to_numeric."
    )


def _holds_numbers(name: Name, counts: Mapping[str, int]) -> bool:
    """Text that is neither labels nor numbers is refused at once."""
    sample = sorted(counts)[:: len(counts) // _SAMPLE_SIZE + 1]
    for separator in ";\t|":
        if separator in str(name) and sample and all(separator in label for label in sample):
            raise ValueError(
                f"Column {quoted([name])} is several columns in one. Read the file with sep={separator!r}."
            )
    words = {label.lower() for label in sample}
    are_padded = not words <= _BOOLEANS and {word.strip() for word in words} <= _BOOLEANS
    if are_padded or words & {" true", " false"}:
        raise ValueError(
            f"Column {name!r} has spaces around its booleans. Read the file with skipinitialspace=True, or "
            "strip and convert the column."
        )
    values = {label.strip(): counts[label] for label in sample if not _GAP.fullmatch(label.strip())}
    if len(dates := list(filter(_DATE.fullmatch, values))) > len(values) / 2:
        raise dates_error(name, dates[:2])
    numbers = list(filter(_NUMBER.fullmatch, values))
    if len(counts) > _FEW_LABELS or len(counts) > max(5, sum(counts.values()) / 2):
        units = Counter(match["unit"] for match in map(_QUANTITY.fullmatch, values) if match)
        n_quantities = sum(count for _, count in units.most_common(_MOST_UNITS))
        return len(numbers) > len(values) / 2 or n_quantities > 0.9 * len(values)
    # A few numbers can well be labels. A stray note among them is rare; a real label, such as "m.2", is not.
    is_formatted = not all(re.fullmatch(r"[-+]?\d+", number) for number in numbers)
    n_rows = sum(values.values())
    if is_formatted and n_rows - sum(map(values.__getitem__, numbers)) <= max(n_rows > 10, n_rows / 100):
        return True
    has_gaps = any(_GAP.fullmatch(label.strip()) for label in sample)
    return bool(numbers) and (title(name) in values or (has_gaps and len(numbers) == len(values)))


def warn_of_identifiers(columns: LabelCounts) -> None:
    names = [name for name, own in columns.items() if len(own) >= max(_FEW_LABELS, 0.9 * sum(own.values()))]
    if names:
        warn(
            f"Nearly every row has its own label in {quoted(names)}, a likely identifier, which cannot help "
            f"to predict new rows. Leave it out with Encoder(exclude={names!r})."
        )


def warn_of_spellings(columns: LabelCounts) -> None:
    reports = []
    for name, labels in columns.items():
        if len(set(map(_essence, labels))) == len(labels):
            continue
        spellings: dict[str, list[str]] = {}
        for label in labels:
            spellings.setdefault(_essence(label), []).append(label)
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
    if not (label.isascii() and label.isprintable()):
        label = unicodedata.normalize("NFKC", _INVISIBLE.sub("", label))
    return " ".join(label.casefold().split()).rstrip(".")


def explain_missing_column(wanted: Name, names: Sequence[Name]) -> str:
    for name in names:
        for separator in _SEPARATORS:
            if title(wanted) in [title(part).strip('"') for part in str(name).split(separator)]:
                return f"The header {quoted([name])} was not split: read the file with sep={separator!r}."
    hint = suggestion(wanted, names)
    if len(names) == 1 or sum(map(is_headerless, names)) >= len(names) / 2:
        hint += " If the file has lines above its header, read it with skiprows."
    return hint


def empty_target_error(target: str) -> ValueError:
    return ValueError(
        f"{target} is NaN (missing) in every row. If the rows of its file end in a separator, read it with "
        "index_col=False."
    )


def is_headerless(name: Name) -> bool:
    """Whether this is the name that a reader gives to a column, or Arrow to a pandas index, that had none."""
    return isinstance(name, str) and _HEADERLESS.fullmatch(title(name)) is not None


def check_headerless(name: Name, read: Callable[[], Column]) -> None:
    """A column without a header is left out if it is empty or numbers the rows. Anything else is refused."""
    # Arrow's name for an unnamed index outlives the metadata that says what it is.
    if str(name).startswith("__index_level_"):
        return
    column, is_first = read(), not re.search(r"Unnamed: [1-9]", str(name))
    is_whole = isinstance(column, Numbers) and not (np.floor(column.values) < column.values).any()
    if column.is_blank() or (is_first and is_whole):
        return
    raise ValueError(
        f"Column {name!r} has values but no header. If it holds row names, read the file with index_col=0; "
        "if the file has lines above its header, use skiprows. Otherwise rename the column, or leave it out "
        f"with Encoder(exclude=[{name!r}])."
    )


def shifted_column(names: Sequence[Name], blank: Container[Name], index: pd.Index[Any] | None) -> Name:
    """The last column, if it is empty beside an index that may really be the first column. Else None."""
    return names[-1] if names and names[-1] in blank and _looks_like_data(index) else None


def _looks_like_data(index: pd.Index[Any] | None) -> bool:
    """Whether an unnamed index is not what filtering, shuffling or joining leaves of row numbers."""
    if index is None or index.names != [None] or index.dtype.kind in "mM" or len(index) < 2:
        return False
    if index.dtype.kind not in "iu" or index.min() < 0:
        return True
    # Identifiers that count from 1, or counts and flags.
    is_repetitive = 4 * index.nunique() <= len(index) and np.mean(np.diff(index) > 0) <= 0.5
    return bool(is_repetitive) or index.equals(pd.RangeIndex(1, len(index) + 1))


def warn_of_shift(last_column: Name) -> None:
    warn(
        f"The last column, {last_column!r}, is empty and the index looks like data, as happens when the rows "
        "of a file end in a separator and its header does not. If so, every column is in the wrong place: "
        "read the file with index_col=False. If not, drop the empty column."
    )


def check_totals(names: Sequence[Name], blocks: Sequence[NDArray[Any]]) -> None:
    """Refuse a last row that is, in most number columns, the sum of more values than chance allows."""
    if len(blocks[0]) < 3:
        return
    first, last = (np.concatenate([block[row] for block in blocks]) for row in (0, -1))
    n_needed = max(1, np.count_nonzero(~np.isnan(last)) / 2)
    # A total dwarfs every row above it, so the first row alone clears most tables.
    if len(suspects := np.flatnonzero(np.abs(last) > 2 * np.fmax(np.abs(first), 0))) < n_needed:
        return
    columns, totalled = [column for block in blocks for column in block.T], {}
    for place in suspects.tolist():
        above, total = columns[place][:-1], float(last[place])
        dwarfs = abs(total) > 2 * np.nanmax(np.abs(above), initial=0)
        if dwarfs and math.isclose(np.nansum(above, dtype=float), total, rel_tol=1e-4):
            totalled[names[place]] = len(pd.unique(above))
    if len(totalled) >= n_needed and sum(totalled.values()) >= _FEWEST_TOTALLED_VALUES:
        raise ValueError(
            f"The last row is the sum of the rows above it in {quoted(totalled)}, so it looks like a totals "
            "row. Drop it, for example with table.iloc[:-1]. If it is a real row, move it away from the end."
        )
