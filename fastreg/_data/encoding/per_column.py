"""What some rows say about one column, in a form that merges with what other rows say."""

import math
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from fastreg._base import Floats, Indices, Name, all_finite, counted
from fastreg._data.encoding.effects import Factor, Number
from fastreg._data.encoding.options import Options
from fastreg._data.encoding.polynomials import Points
from fastreg._data.tables.arrays import infinity_error
from fastreg._data.tables.columns import Label, Labels, Numbers


@dataclass(frozen=True)
class NumberSummary:
    boolean: bool
    degree: int = 1
    n_missing: int = 0
    missing_weight: float = 0.0
    weight: float = 0.0  # of the values that are present. Only imputing needs it, and their mean
    mean: float = 0.0
    points: Points | None = None  # only polynomials need them

    @property
    def kind(self) -> str:
        return "booleans" if self.boolean else "numbers"

    def with_gaps(self, n_rows: int, weight: float) -> NumberSummary:
        return replace(self, n_missing=self.n_missing + n_rows, missing_weight=self.missing_weight + weight)

    def merge(self, other: NumberSummary) -> NumberSummary:
        weight = self.weight + other.weight
        mean = self.mean + (other.mean - self.mean) * (other.weight / weight) if weight else 0.0
        points = self.points and other.points and self.points.merge(other.points)
        merged = replace(self.with_gaps(other.n_missing, other.missing_weight), weight=weight, mean=mean)
        return replace(merged, boolean=self.boolean and other.boolean, points=points).compressed()

    def compressed(self) -> NumberSummary:
        return self if self.points is None else replace(self, points=self.points.compressed(self.degree))

    def variable(self, name: Name, options: Options) -> Number:
        fill = self.mean if options.missing == "impute" else None
        if (points := self.points) is None:
            return Number(name, fill=fill)
        if (n_distinct := len(points.values)) <= self.degree:
            highest = max(n_distinct - 1, 1)
            raise ValueError(
                f"Column {name!r} has {counted(n_distinct, 'distinct value')}, too few for degree "
                f"{self.degree}. Set degrees by column: Encoder(degree={{{name!r}: {highest}}})."
            )
        if options.basis == "raw":
            return Number(name, self.degree, fill=fill)
        if self.missing_weight:
            points = points.merge(Points(np.array([self.mean]), np.array([self.missing_weight])))
        recurrence, accurate_degree = points.recurrence(self.degree)
        if accurate_degree < self.degree:
            raise ValueError(
                f"Column {name!r} has outliers so far out that a polynomial of degree {self.degree} cannot "
                f"be computed accurately at them. Use degree {max(accurate_degree, 1)} or less, or "
                "transform the column, for example with a logarithm."
            )
        return Number(name, self.degree, recurrence, fill)


@dataclass(frozen=True)
class LabelSummary:
    labels: list[Label]  # those that occur
    row_counts: Indices  # of each
    weights: Floats
    kind: str | None  # "text", "labels that are not text", or None if the column has no values
    declared: bool = True  # whether the dtype or the user says that these are labels
    order: tuple[Label, ...] | None = None

    @classmethod
    def of_gaps(cls, n_rows: int, weight: float) -> LabelSummary:
        count = min(n_rows, 1)
        return cls([None] * count, np.full(count, n_rows), np.full(count, weight), None)

    @property
    def counts(self) -> dict[Label, int]:
        return dict(zip(self.labels, self.row_counts.tolist(), strict=True))

    def with_gaps(self, n_rows: int, weight: float) -> LabelSummary:
        return self.merge(replace(self.of_gaps(n_rows, weight), order=self.order))

    def merge(self, other: LabelSummary) -> LabelSummary:
        places = dict(zip(self.labels, range(len(self.labels)), strict=True))
        theirs = [places.setdefault(label, len(places)) for label in other.labels]
        room = 0, len(places) - len(self.labels)
        counts, weights = np.pad(self.row_counts, room), np.pad(self.weights, room)
        counts[theirs] += other.row_counts
        weights[theirs] += other.weights
        order = self.order if self.order == other.order else None
        return LabelSummary(list(places), counts, weights, self.kind, self.declared and other.declared, order)

    def compressed(self) -> LabelSummary:
        return self

    def variable(self, name: Name, options: Options, drop_first: bool) -> Factor:
        present: list[Any] = [label for label in self.labels if label is not None]
        if self.order is None:
            is_mixed = len(set(map(type, present))) > 1
            present.sort(key=(lambda label: (isinstance(label, str), label)) if is_mixed else None)
        else:
            present = list(filter(set(present).__contains__, self.order))
        levels = (*present, None) if len(present) < len(self.labels) else tuple(present)
        shares = None
        if options.unseen == "average":
            by_label = dict(zip(self.labels, (self.weights / math.fsum(self.weights)).tolist(), strict=True))
            shares = tuple(map(by_label.__getitem__, levels))
        return Factor(name, levels, 0 if drop_first else None, shares)


type ColumnSummary = NumberSummary | LabelSummary


def summarise_numbers(name: Name, column: Numbers, weights: Floats | None, options: Options) -> NumberSummary:
    values, n_missing, missing_weight = column.values, 0, 0.0
    if not all_finite(values):
        if np.isinf(values).any():
            raise infinity_error(name, values)
        missing = column.missing()
        n_missing = int(missing.sum())
        missing_weight = float(n_missing if weights is None else weights[missing].sum())
        values, weights = values[~missing], None if weights is None else weights[~missing]
    weight = mean = 0.0
    if options.missing == "impute" and (weight := float(len(values) if weights is None else weights.sum())):
        # Measured from one of the values, so that a constant column is filled with exactly that constant.
        origin = values[0 if weights is None else np.argmax(weights)]
        mean = float(origin + np.average(values - origin, weights=weights))
    degree = 1 if column.boolean else options.degree_of(name)
    points = Points.gather(values, weights) if degree > 1 else None
    return NumberSummary(column.boolean, degree, n_missing, missing_weight, weight, mean, points)


def summarise_labels(column: Labels, weights: Floats | None) -> LabelSummary:
    counts = np.bincount(column.codes, minlength=len(column.labels))
    totals = counts if weights is None else np.bincount(column.codes, weights, len(column.labels))
    occurs = counts > 0
    return LabelSummary(
        list(compress(column.labels, occurs.tolist())),
        counts[occurs],
        totals[occurs].astype(np.float64),
        "text" if str in set(map(type, column.labels)) else "labels that are not text",
        column.origin != "text",
        tuple(label for label in column.labels if label is not None) if column.origin == "ordered" else None,
    )


def require_same_kind(name: Name, first: ColumnSummary, second: ColumnSummary) -> None:
    # Booleans have no powers, and are otherwise numbers.
    if isinstance(first, NumberSummary) and isinstance(second, NumberSummary):
        is_same = first.degree == second.degree
    else:
        is_same = first.kind == second.kind or not (first.kind and second.kind)
    if not is_same:
        raise ValueError(
            f"Column {name!r} holds {first.kind} in one chunk and {second.kind} in another. Read it with one "
            f"type throughout: dtype={{{name!r}: str}} for labels, or na_values for marks among numbers."
        )


def merged(name: Name, first: ColumnSummary, second: ColumnSummary) -> ColumnSummary:
    require_same_kind(name, first, second)
    for blank, other in ((first, second), (second, first)):
        if isinstance(blank, LabelSummary) and blank.kind is None:
            return other.with_gaps(int(blank.row_counts.sum()), float(blank.weights.sum()))
    return first.merge(second)  # type: ignore[arg-type]
