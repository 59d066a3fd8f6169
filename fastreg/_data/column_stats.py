"""Learning an encoding from what a table, or any number of its chunks, says about the columns."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from fastreg._base import Floats, Name, quoted
from fastreg._data.dataset import NONE_LEFT_OUT, LeftOut
from fastreg._data.encoding import per_column
from fastreg._data.encoding.effects import Factor, Number, Variable, effect_of, interaction_of, pair_weights
from fastreg._data.encoding.options import ALL_LEVELS, DEFAULT_OPTIONS, Coding, Options
from fastreg._data.encoding.per_column import ColumnSummary, LabelSummary, NumberSummary
from fastreg._data.encoding.terms import Encoding
from fastreg._data.frame import ModelFrame
from fastreg._data.tables import diagnosis
from fastreg._data.tables.arrays import missing_numbers_error
from fastreg._data.tables.columns import Label, Labels, Numbers

_MANY_LABELS = 200


@dataclass
class ColumnStats:
    """What some rows say about each column. It merges with what other rows say."""

    features: Sequence[Name]
    n_rows: int
    left_out: LeftOut = NONE_LEFT_OUT
    summaries: dict[Name, ColumnSummary] = field(default_factory=dict)
    is_matrix: bool = True  # whose columns are used as they are, and have no summaries
    options: Options = DEFAULT_OPTIONS
    # For each interaction of two label columns, the weight of each pair of labels that occurs.
    pairs: dict[tuple[Name, Name], Counter[tuple[Label, Label]]] = field(default_factory=dict)
    # Of chunks only: each number column's sum and sum of squares, by which a second reading is recognised.
    sums: dict[Name, Floats] = field(default_factory=dict)
    dropped_for_blanks: bool = False  # whether rows were dropped for gaps in columns that may prove empty
    shifted: Name = None  # as `shifted_column` finds it. It counts if the column proves to be wholly empty

    def merge(self, other: ColumnStats) -> ColumnStats:
        self.require_same_columns(other)
        ours, theirs = self.summaries, other.summaries
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            left_out=self.left_out.merge(other.left_out),
            summaries={name: per_column.merged(name, own, theirs[name]) for name, own in ours.items()},
            pairs={names: weights + other.pairs[names] for names, weights in self.pairs.items()},
            sums=self.sums | {name: sums + self.sums.get(name, 0.0) for name, sums in other.sums.items()},
            dropped_for_blanks=self.dropped_for_blanks or other.dropped_for_blanks,
            shifted=other.shifted if self.shifted is None else self.shifted,
        )

    def require_same_columns(self, other: ColumnStats) -> None:
        ours, theirs = self.features, other.features
        if type(ours) is not type(theirs) or self.is_matrix != other.is_matrix:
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

    def agrees_with(self, other: ColumnStats) -> bool:
        """Whether these look like two readings of the same rows, in any order."""
        self.require_same_columns(other)
        sums_agree = (_sums_agree(sums, other.sums[name], self.n_rows) for name, sums in self.sums.items())
        return self._counts() == other._counts() and all(sums_agree)

    def _counts(self) -> tuple[Any, ...]:
        labels = {name: own.counts for name, own in self._of_kind(LabelSummary) if own.counts}
        return self.n_rows, self.left_out, labels, self.sums.keys()

    def _of_kind[Item](self, kind: type[Item]) -> Iterator[tuple[Name, Item]]:
        return ((name, own) for name, own in self.summaries.items() if isinstance(own, kind))

    def of_other_numbers(self, features: Sequence[Name], n_rows: int) -> ColumnStats:
        """The statistics of rows that were all finite numbers, in a form that merges with this one."""
        if isinstance(features, range):
            return ColumnStats(features, n_rows)
        flags = {name for name, own in self._of_kind(NumberSummary) if own.boolean}
        summaries: dict[Name, ColumnSummary] = {name: NumberSummary(name in flags) for name in features}
        return ColumnStats(features, n_rows, summaries=summaries, is_matrix=False)

    def encoding(self, coding: Coding = ALL_LEVELS, warns: bool = True) -> Encoding:
        """For all the rows of a source, which are first searched for signs of a misread file."""
        self.check_text()
        encoding = self.learn(coding)
        if warns:
            self.warn()
        return encoding

    def keys_of(self, encoding: Encoding) -> Sequence[Hashable]:
        """The identity of each term, as the chunks' own encodings have it."""
        return range(encoding.n_terms) if self.is_matrix else encoding.keys()

    def check_text(self) -> None:
        diagnosis.check_text(self._text_counts(only_inferred=True))

    def warn(self) -> None:
        if self.shifted in self._blank:
            diagnosis.warn_of_shift(self.shifted)
        self.left_out.warn_if_most(self.n_rows)
        diagnosis.warn_of_identifiers(self._text_counts(only_inferred=True))
        diagnosis.warn_of_spellings(self._text_counts(only_inferred=False))

    def learn(self, coding: Coding) -> Encoding:
        """The encoding of these rows, without any guess about their file."""
        blank = self._blank
        if blank and self.dropped_for_blanks:
            raise ValueError(
                f'No chunk has a value in {quoted(blank)}, so missing="drop" left out every row. '
                f"Use Encoder(exclude={blank!r})."
            )
        self.left_out.require_rows(self.n_rows)
        if self.is_matrix:
            return Encoding(self.features)
        summaries = {name: summary for name, summary in self.summaries.items() if name not in blank}
        self._require_usable(summaries)
        variables: dict[Name, Variable] = {}
        for name, summary in summaries.items():
            if isinstance(summary, NumberSummary):
                variables[name] = summary.variable(name, self.options)
            else:
                variables[name] = factor = summary.variable(name, self.options, coding.drop_first)
                factor.require_one_zone()
        features = self.features
        if not isinstance(features, range):
            features = tuple(name for name in features if name not in blank)
        return self._encode(features, variables, coding)

    def provisional(self, whole: ColumnStats | None) -> Encoding:
        """One chunk's encoding: its own levels, all kept, and numbers as the whole source defines them."""
        variables: dict[Name, Variable] = {}
        known = {} if whole is None else whole.summaries
        # Numbers read as text would otherwise cost thousands of dummies before the verdict.
        text = self._text_counts(only_inferred=True)
        diagnosis.check_text({name: counts for name, counts in text.items() if len(counts) > _MANY_LABELS})
        for name, summary in self.summaries.items():
            overall = known.get(name, summary)
            per_column.require_same_kind(name, overall, summary)
            if isinstance(overall, NumberSummary) and whole is not None:
                variables[name] = overall.variable(name, self.options)
            elif isinstance(summary, NumberSummary):
                variables[name] = Number(name, summary.degree)
            else:
                variables[name] = summary.variable(name, self.options, drop_first=False)
        self._reject_gaps()
        return self._encode(self.features, variables, ALL_LEVELS)

    @property
    def _blank(self) -> list[Name]:
        return [name for name, summary in self.summaries.items() if summary.kind is None]

    def _text_counts(self, only_inferred: bool) -> diagnosis.LabelCounts:
        """Of the label columns that the Encoder does not name; or only of those that no dtype declares."""
        return {
            name: {label: count for label, count in own.counts.items() if isinstance(label, str)}
            for name, own in self._of_kind(LabelSummary)
            if name not in self.options.categorical and not (only_inferred and own.declared)
            if own.kind == "text"
        }

    def _encode(self, features: Sequence[Name], variables: dict[Name, Variable], coding: Coding) -> Encoding:
        options = self.options
        absorbed = tuple(cast(Factor, variables[name]) for name in options.absorbed)
        effects = [effect_of((own,)) for name, own in variables.items() if name not in options.absorbed]
        for (first, second), weights in self.pairs.items():
            effects.append(interaction_of(variables[first], variables[second], weights, coding))
        is_plain = len(effects) == len(features) and variables == {name: Number(name) for name in features}
        return Encoding(
            features, None if is_plain else tuple(effects), options.missing, options.unseen, absorbed
        )

    def _require_usable(self, summaries: dict[Name, ColumnSummary]) -> None:
        if not summaries:
            raise ValueError(
                f"X has 0 feature(s) (shape=({self.n_rows}, 0)) while a minimum of 1 is required: no column "
                "is left once the target and the excluded and empty columns are set aside."
            )
        self._reject_gaps()
        for name in (name for pair in self.options.interactions for name in pair if name not in summaries):
            raise ValueError(f"Column {name!r} is empty, so it cannot be in an interaction.")
        for name in (name for name in self.options.absorbed if name not in summaries):
            raise ValueError(f"Column {name!r} is empty, so it cannot be absorbed.")
        for name, degree in self.options.column_degrees:
            if degree > 1 and name in summaries and summaries[name].kind != "numbers":
                raise ValueError(f"degree is {degree} for column {name!r}, but only numbers have powers.")

    def _reject_gaps(self) -> None:
        counts = {name: own.n_missing for name, own in self._of_kind(NumberSummary) if own.n_missing}
        if counts and self.options.missing == "error":
            raise missing_numbers_error(counts)


def column_stats_of(frame: ModelFrame, is_whole: bool) -> ColumnStats:
    n_rows, weights, options = len(frame.arguments.targets), frame.arguments.weights, frame.options
    summaries: dict[Name, ColumnSummary] = {}
    for name, column in frame.columns.items():
        if name in frame.blank:
            weight = float(n_rows if weights is None else weights.sum())
            summaries[name] = LabelSummary.of_gaps(n_rows, weight)
        elif isinstance(column, Labels):
            summaries[name] = per_column.summarise_labels(column, weights)
        else:
            summaries[name] = per_column.summarise_numbers(name, column, weights, options)
    stats = ColumnStats(frame.features, n_rows, frame.provenance.left_out, summaries, False, options)
    for first, second in options.interactions:
        stats.pairs[first, second] = pair_weights(frame.columns[first], frame.columns[second], weights)
    stats.shifted = diagnosis.shifted_column(frame.table.header.names, frame.blank, frame.table.index)
    if not is_whole:
        # A chunk's statistics are kept, so their size must not grow with its rows.
        stats.summaries = {name: summary.compressed() for name, summary in summaries.items()}
        stats.sums = _sums_by_column(frame)
        stats.dropped_for_blanks = stats.left_out.n_dropped > 0 and bool(frame.blank)
    return stats


def _sums_by_column(frame: ModelFrame) -> dict[Name, Floats]:
    numbers = dict(zip(frame.arguments.target_names or ["y"], frame.arguments.targets.T, strict=False))
    numbers |= {name: column.values for name, column in frame.columns.items() if isinstance(column, Numbers)}
    return {name: _sums(values) for name, values in numbers.items()}


def _sums(values: Floats) -> Floats:
    # einsum does not warn when it overflows, and wakes no BLAS threads.
    if math.isnan(total := np.einsum("i->", values)):
        values = values[~np.isnan(values)]
        total = np.einsum("i->", values)
    return np.array([total, np.einsum("i,i", values, values)])


def _sums_agree(ours: Floats, theirs: Floats, n_rows: int) -> bool:
    # A sum can cancel to nothing, so the size of the values gives the scale of its rounding.
    close = partial(math.isclose, rel_tol=1e-10)
    rounding = 1e-13 * math.sqrt(n_rows) * math.sqrt(ours[1])
    return close(ours[0], theirs[0], abs_tol=rounding) and close(ours[1], theirs[1])
