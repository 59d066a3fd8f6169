"""Learning an encoding from what a table, or any number of its chunks, says about the columns."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fastreg._data import diagnosis
from fastreg._data.arrays import require_rows
from fastreg._data.columns import Column, Label, Labels, Numbers
from fastreg._data.design import Floats
from fastreg._data.effects import Effect, effect_of, occurring_pairs
from fastreg._data.encoding import Encoding
from fastreg._data.errors import quoted
from fastreg._data.names import Name
from fastreg._data.options import DEFAULT_OPTIONS, Options
from fastreg._data.sample import Sample
from fastreg._data.summaries import (
    LabelSummary,
    NumberSummary,
    Summary,
    blank_summary,
    merge_summaries,
    require_same_kind,
    summarise_labels,
    summarise_numbers,
)
from fastreg._data.variables import Factor, Number, Variable

_MANY_LABELS = 200


@dataclass(frozen=True)
class Survey:
    features: Sequence[Name]
    n_rows: int
    has_weight: bool
    # None for a matrix, whose columns are used as they are.
    summaries: dict[Name, Summary] | None = None
    options: Options = DEFAULT_OPTIONS
    n_dropped: int = 0
    # For each interaction of two label columns, the pairs of labels that occur.
    pairs: dict[tuple[Name, Name], set[tuple[Label, Label]]] = field(default_factory=dict)
    # For each number column and target, its sum and the largest value that ended a chunk.
    totals: dict[Name, tuple[float, float]] = field(default_factory=dict)
    # Whether rows were dropped for gaps in columns that may prove to be wholly empty.
    dropped_for_blanks: bool = False
    # A sign of shifted columns, which counts if its column proves to be wholly empty.
    shift: diagnosis.Shift | None = None

    def merge(self, other: "Survey") -> "Survey":
        self.require_same_columns(other)
        summaries = self.summaries and {
            name: merge_summaries(name, summary, (other.summaries or {})[name])
            for name, summary in self.summaries.items()
        }
        totals = dict(self.totals)
        for name, (total, last) in other.totals.items():
            known_total, known_last = totals.get(name, (0.0, math.nan))
            totals[name] = (
                known_total + total,
                last if math.isnan(known_last) else max(known_last, last, key=abs),
            )
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            has_weight=self.has_weight or other.has_weight,
            summaries=summaries,
            n_dropped=self.n_dropped + other.n_dropped,
            pairs={
                names: self.pairs.get(names, set()) | other.pairs.get(names, set())
                for names in self.pairs | other.pairs
            },
            totals=totals,
            dropped_for_blanks=self.dropped_for_blanks or other.dropped_for_blanks,
            shift=self.shift or other.shift,
        )

    def require_same_columns(self, other: "Survey") -> None:
        ours, theirs = self.features, other.features
        if type(ours) is not type(theirs) or (self.summaries is None) != (other.summaries is None):
            raise ValueError("Some chunks are tables and some are arrays. Give every chunk in the same form.")
        if isinstance(ours, range) and ours != theirs:
            raise ValueError(
                f"X has {len(theirs)} features, but fastreg is expecting {len(ours)} features as input. "
                "Every chunk must have the same columns."
            )
        if ours != theirs and (odd := set(ours) ^ set(theirs)):
            raise ValueError(
                f"Every chunk must have the same columns, but some lack {quoted(sorted(odd, key=str))}."
            )
        if self.options != other.options:
            raise ValueError("The Encoder's parameters changed between chunks. Start the fit again.")

    def agrees_with(self, other: "Survey") -> bool:
        """Whether these look like two readings of the same rows, in any order."""
        self.require_same_columns(other)
        if (self.n_rows, self.n_dropped, self._label_counts()) != (
            other.n_rows,
            other.n_dropped,
            other._label_counts(),
        ):
            return False
        # A sum can cancel to nothing, so one of the values gives the scale of its rounding.
        return self.totals.keys() == other.totals.keys() and all(
            math.isclose(total, other.totals[name][0], rel_tol=1e-10, abs_tol=1e-13 * self.n_rows * abs(last))
            for name, (total, last) in self.totals.items()
        )

    def _label_counts(self) -> dict[tuple[Name, Label], int]:
        return {
            (name, label): count
            for name, summary in (self.summaries or {}).items()
            if isinstance(summary, LabelSummary)
            for label, (count, _) in summary.tallies.items()
        }

    def of_other_numbers(self, features: Sequence[Name], n_rows: int) -> "Survey":
        """The survey of rows that were all finite numbers, in a form that merges with this one."""
        if isinstance(features, range):
            return Survey(features, n_rows, True)
        kinds = {name: summary.kind for name, summary in (self.summaries or {}).items()}
        summaries: dict[Name, Summary] = {
            name: NumberSummary(kinds.get(name) == "booleans", 1, 0, 0.0, 0.0, 0.0, None) for name in features
        }
        unknown = dict.fromkeys(self.totals, (math.nan, math.nan))
        return Survey(features, n_rows, True, summaries, totals=unknown)

    def compressed(self) -> "Survey":
        """The same survey in a size that does not grow with the number of rows."""
        summaries = self.summaries and {
            name: summary.compressed() for name, summary in self.summaries.items()
        }
        return replace(self, summaries=summaries)

    def encoding(self, drop_first: bool = False, warns: bool = True) -> tuple[Encoding, Sequence[Hashable]]:
        """The encoding of all the rows, and the identity of each of its terms."""
        encoding = self.learn(drop_first, warns)
        return encoding, range(encoding.n_terms) if self.summaries is None else encoding.keys()

    def learn(self, drop_first: bool, warns: bool = True) -> Encoding:
        blank = [name for name, summary in (self.summaries or {}).items() if summary.kind is None]
        if self.shift and self.shift.column in blank and self.n_rows + self.n_dropped > 1:
            raise diagnosis.shift_error(self.shift)
        if blank and self.dropped_for_blanks:
            raise ValueError(
                f'No chunk has a value in {quoted(blank)}, so missing="drop" left out every row. '
                f"Use Encoder(exclude={blank!r})."
            )
        require_rows(self.n_rows, self.has_weight, self.n_dropped)
        if self.summaries is None:
            return Encoding(self.features)
        summaries = {name: summary for name, summary in self.summaries.items() if name not in blank}
        self._diagnose(summaries)
        variables = {
            name: summary.variable(name, self.options)
            if isinstance(summary, NumberSummary)
            else summary.variable(name, self.options, drop_first)
            for name, summary in summaries.items()
        }
        if warns:
            self._warn(summaries)
        if isinstance(self.features, range):
            return self._encode(self.features, variables)
        return self._encode(tuple(name for name in self.features if name not in blank), variables)

    def provisional(self, whole: "Survey | None") -> Encoding:
        """One chunk's encoding: its own levels, all kept, and numbers as the whole source defines them."""
        variables: dict[Name, Variable] = {}
        known = (whole and whole.summaries) or {}
        for name, summary in (self.summaries or {}).items():
            overall = known.get(name, summary)
            require_same_kind(name, overall, summary)
            if isinstance(overall, NumberSummary) and whole is not None:
                variables[name] = overall.variable(name, self.options)
            elif isinstance(summary, NumberSummary):
                variables[name] = Number(name, summary.degree)
            else:
                # Numbers read as text would otherwise cost thousands of dummies before the verdict.
                if not summary.declared and len(summary.tallies) > _MANY_LABELS:
                    diagnosis.check_text(name, summary.text_counts)
                variables[name] = summary.variable(name, self.options, drop_first=False)
        self._reject_gaps()
        return self._encode(self.features, variables)

    def _encode(self, features: Sequence[Name], variables: dict[Name, Variable]) -> Encoding:
        options = self.options
        effects = [effect_of((variable,)) for variable in variables.values()]
        effects += [
            self._interaction(variables[first], variables[second]) for first, second in options.interactions
        ]
        is_plain = len(effects) == len(features) and all(
            name in variables and variables[name] == Number(name) for name in features
        )
        return Encoding(features, None if is_plain else tuple(effects), options.missing, options.unseen)

    def _interaction(self, first: Variable, second: Variable) -> Effect:
        if not (isinstance(first, Factor) and isinstance(second, Factor)):
            return effect_of((first, second))
        rows, columns = (
            {label: level for level, label in enumerate(factor.levels) if level != factor.baseline}
            for factor in (first, second)
        )
        combinations = (
            rows[row] * len(second.levels) + columns[column]
            for row, column in self.pairs[first.name, second.name]
            if row in rows and column in columns
        )
        return effect_of((first, second), tuple(sorted(combinations)))

    def _diagnose(self, summaries: dict[Name, Summary]) -> None:
        if not summaries:
            raise ValueError(
                f"X has 0 feature(s) (shape=({self.n_rows}, 0)) while a minimum of 1 is required: no column "
                "is left once the target and the excluded and empty columns are set aside."
            )
        for name, summary in summaries.items():
            if isinstance(summary, LabelSummary) and not summary.declared:
                diagnosis.check_text(name, summary.text_counts)
        if self.totals:
            sums, last_values = np.array(list(self.totals.values())).T
            diagnosis.check_totals(list(self.totals), sums, last_values, self.n_rows)
        self._reject_gaps()
        for name in (name for pair in self.options.interactions for name in pair if name not in summaries):
            raise ValueError(f"Column {name!r} is empty, so it cannot be in an interaction.")
        for name, degree in self.options.column_degrees:
            if degree > 1 and name in summaries and summaries[name].kind != "numbers":
                raise ValueError(f"degree is {degree} for column {name!r}, but only numbers have powers.")

    def _reject_gaps(self) -> None:
        counts = {
            name: summary.n_missing
            for name, summary in (self.summaries or {}).items()
            if isinstance(summary, NumberSummary) and summary.n_missing
        }
        if counts and self.options.missing == "error":
            raise diagnosis.missing_numbers_error(counts)

    def _warn(self, summaries: dict[Name, Summary]) -> None:
        inferred = {
            name: summary
            for name, summary in summaries.items()
            if isinstance(summary, LabelSummary) and name not in self.options.categorical
        }
        diagnosis.warn_of_identifiers(
            {name: summary.text_counts for name, summary in inferred.items() if not summary.declared}
        )
        diagnosis.warn_of_spellings({name: list(summary.text_counts) for name, summary in inferred.items()})


def survey_sample(sample: Sample, is_whole: bool) -> Survey:
    targets, weights = sample.arguments.targets, sample.arguments.weights
    n_rows = len(targets)
    weight = float(n_rows if weights is None else weights.sum())
    summaries: dict[Name, Summary] = {}
    totals = dict(zip(sample.arguments.target_names or ["y"], map(_sum_and_last, targets.T), strict=False))
    for name, column in sample.columns.items():
        if name in sample.blank:
            summaries[name] = blank_summary(n_rows, weight)
        elif isinstance(column, Labels):
            summaries[name] = summarise_labels(column, weights)
        else:
            totals[name] = _sum_and_last(column.values)
            is_finite = math.isfinite(totals[name][0])
            summaries[name] = summarise_numbers(name, column, weights, sample.options, is_finite)
            if not is_finite:
                totals[name] = _sum_and_last(np.where(column.missing(), 0.0, column.values))
    pairs = {
        (first, second): _label_pairs(sample.columns[first], sample.columns[second])
        for first, second in sample.options.interactions
    }
    dropped_for_blanks = not is_whole and sample.n_dropped > 0 and bool(sample.blank)
    return Survey(
        sample.features,
        n_rows,
        weight > 0,
        summaries,
        sample.options,
        sample.n_dropped,
        pairs,
        totals,
        dropped_for_blanks,
        sample.shift,
    )


def _sum_and_last(values: Floats) -> tuple[float, float]:
    # einsum is the quickest sum, and does not warn when it meets infinities.
    return float(np.einsum("i->", values)), float(values[-1]) if len(values) else math.nan


def _label_pairs(first: Column, second: Column) -> set[tuple[Label, Label]]:
    if isinstance(first, Numbers) or isinstance(second, Numbers):
        return set()
    _, rows, columns = occurring_pairs(first.codes, second.codes, len(second.labels))
    return {(first.labels[row], second.labels[column]) for row, column in zip(rows, columns, strict=True)}
