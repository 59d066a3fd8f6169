"""Learning an encoding from what a table, or any number of its chunks, says about the columns."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fastreg._base.errors import quoted
from fastreg._base.types import Floats, Name
from fastreg._data.encoding.effects import Dummies, Effect, SeenPairs, effect_of, occurring_pairs
from fastreg._data.encoding.options import ALL_LEVELS, DEFAULT_OPTIONS, Coding, Options
from fastreg._data.encoding.summaries import (
    ColumnSummary,
    LabelSummary,
    NumberSummary,
    blank_summary,
    merge_summaries,
    require_same_kind,
    summarise_labels,
    summarise_numbers,
)
from fastreg._data.encoding.terms import Encoding
from fastreg._data.encoding.variables import Factor, Number, Variable
from fastreg._data.frame import ModelFrame
from fastreg._data.rows import NONE_LEFT_OUT, LeftOut
from fastreg._data.tables import diagnosis
from fastreg._data.tables.arrays import missing_numbers_error
from fastreg._data.tables.columns import Column, Label, Labels, Numbers

_MANY_LABELS = 200


@dataclass(frozen=True)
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
    # Of chunks only: the sum and the sum of squares of each number column and target, by which a second
    # reading is recognised.
    sums: dict[Name, Floats] = field(default_factory=dict)
    # Whether rows were dropped for gaps in columns that may prove to be wholly empty.
    dropped_for_blanks: bool = False
    shifted: Name = None  # as `shifted_column` finds it. It counts if the column proves to be wholly empty

    def merge(self, other: "ColumnStats") -> "ColumnStats":
        self.require_same_columns(other)
        summaries = {
            name: merge_summaries(name, own, other.summaries[name]) for name, own in self.summaries.items()
        }
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            left_out=self.left_out.merge(other.left_out),
            summaries=summaries,
            pairs={names: weights + other.pairs[names] for names, weights in self.pairs.items()},
            sums=self.sums | {name: sums + self.sums.get(name, 0.0) for name, sums in other.sums.items()},
            dropped_for_blanks=self.dropped_for_blanks or other.dropped_for_blanks,
            shifted=other.shifted if self.shifted is None else self.shifted,
        )

    def require_same_columns(self, other: "ColumnStats") -> None:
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

    def agrees_with(self, other: "ColumnStats") -> bool:
        """Whether these look like two readings of the same rows, in any order."""
        self.require_same_columns(other)
        ours, theirs = (
            (stats.n_rows, stats.left_out, stats._label_counts(), stats.sums.keys())
            for stats in (self, other)
        )
        return ours == theirs and all(
            _sums_agree(sums, other.sums[name], self.n_rows) for name, sums in self.sums.items()
        )

    def _label_counts(self) -> dict[tuple[Name, Label], int]:
        return {
            (name, label): count
            for name, summary in self.summaries.items()
            if isinstance(summary, LabelSummary)
            for label, (count, _) in summary.totals.items()
        }

    def of_other_numbers(self, features: Sequence[Name], n_rows: int) -> "ColumnStats":
        """The statistics of rows that were all finite numbers, in a form that merges with this one."""
        if isinstance(features, range):
            return ColumnStats(features, n_rows)
        kinds = {name: summary.kind for name, summary in self.summaries.items()}
        summaries: dict[Name, ColumnSummary] = {
            name: NumberSummary(kinds.get(name) == "booleans", 1, 0, 0.0, 0.0, 0.0, None) for name in features
        }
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
        return self._encode(features, variables, coding.known_pairs_only)

    def provisional(self, whole: "ColumnStats | None") -> Encoding:
        """One chunk's encoding: its own levels, all kept, and numbers as the whole source defines them."""
        variables: dict[Name, Variable] = {}
        known = {} if whole is None else whole.summaries
        # Numbers read as text would otherwise cost thousands of dummies before the verdict.
        text = self._text_counts(only_inferred=True)
        diagnosis.check_text({name: counts for name, counts in text.items() if len(counts) > _MANY_LABELS})
        for name, summary in self.summaries.items():
            overall = known.get(name, summary)
            require_same_kind(name, overall, summary)
            if isinstance(overall, NumberSummary) and whole is not None:
                variables[name] = overall.variable(name, self.options)
            elif isinstance(summary, NumberSummary):
                variables[name] = Number(name, summary.degree)
            else:
                variables[name] = summary.variable(name, self.options, drop_first=False)
        self._reject_gaps()
        return self._encode(self.features, variables, known_pairs_only=False)

    @property
    def _blank(self) -> list[Name]:
        return [name for name, summary in self.summaries.items() if summary.kind is None]

    def _text_counts(self, only_inferred: bool) -> diagnosis.LabelCounts:
        """Of the label columns that the Encoder does not name; or only of those that no dtype declares."""
        return {
            name: summary.text_counts
            for name, summary in self.summaries.items()
            if isinstance(summary, LabelSummary)
            and name not in self.options.categorical
            and not (only_inferred and summary.declared)
        }

    def _encode(
        self, features: Sequence[Name], variables: dict[Name, Variable], known_pairs_only: bool
    ) -> Encoding:
        options = self.options
        effects = [effect_of((variable,)) for variable in variables.values()]
        effects += [
            self._interaction(variables[first], variables[second], known_pairs_only)
            for first, second in options.interactions
        ]
        is_plain = len(effects) == len(features) and all(
            name in variables and variables[name] == Number(name) for name in features
        )
        return Encoding(features, None if is_plain else tuple(effects), options.missing, options.unseen)

    def _interaction(self, first: Variable, second: Variable, known_pairs_only: bool) -> Effect:
        if not (isinstance(first, Factor) and isinstance(second, Factor)):
            return effect_of((first, second))
        rows, columns = (
            {label: level for level, label in enumerate(part.levels)} for part in (first, second)
        )
        occurring = self.pairs[first.name, second.name]
        weights = {
            rows[row] * len(columns) + columns[column]: occurring[row, column] for row, column in occurring
        }
        pairs, seen = tuple(sorted(weights)), None
        if known_pairs_only and len(pairs) < len(rows) * len(columns):
            total = math.fsum(weights.values())
            seen = SeenPairs(pairs, first.shares and tuple(weights[pair] / total for pair in pairs))
        has_term = [
            pair
            for pair in pairs
            if pair // len(columns) != first.baseline and pair % len(columns) != second.baseline
        ]
        return Dummies((first, second), tuple(has_term), seen)

    def _require_usable(self, summaries: dict[Name, ColumnSummary]) -> None:
        if not summaries:
            raise ValueError(
                f"X has 0 feature(s) (shape=({self.n_rows}, 0)) while a minimum of 1 is required: no column "
                "is left once the target and the excluded and empty columns are set aside."
            )
        self._reject_gaps()
        for name in (name for pair in self.options.interactions for name in pair if name not in summaries):
            raise ValueError(f"Column {name!r} is empty, so it cannot be in an interaction.")
        for name, degree in self.options.column_degrees:
            if degree > 1 and name in summaries and summaries[name].kind != "numbers":
                raise ValueError(f"degree is {degree} for column {name!r}, but only numbers have powers.")

    def _reject_gaps(self) -> None:
        counts = {
            name: summary.n_missing
            for name, summary in self.summaries.items()
            if isinstance(summary, NumberSummary) and summary.n_missing
        }
        if counts and self.options.missing == "error":
            raise missing_numbers_error(counts)


def column_stats_of(frame: ModelFrame, is_whole: bool) -> ColumnStats:
    n_rows, weights, left_out = (
        len(frame.arguments.targets),
        frame.arguments.weights,
        frame.provenance.left_out,
    )
    summaries: dict[Name, ColumnSummary] = {}
    for name, column in frame.columns.items():
        if name in frame.blank:
            summaries[name] = blank_summary(n_rows, float(n_rows if weights is None else weights.sum()))
        elif isinstance(column, Labels):
            summaries[name] = summarise_labels(column, weights)
        else:
            summaries[name] = summarise_numbers(name, column, weights, frame.options)
    pairs = {
        (first, second): _pair_weights(frame.columns[first], frame.columns[second], weights)
        for first, second in frame.options.interactions
    }
    shifted = diagnosis.shifted_column(frame.table.header.names, frame.blank, frame.table.index)
    stats = ColumnStats(
        frame.features, n_rows, left_out, summaries, False, frame.options, pairs, shifted=shifted
    )
    if is_whole:
        return stats
    dropped_for_blanks = left_out.n_dropped > 0 and bool(frame.blank)
    # A chunk's statistics are kept, so their size must not grow with its rows.
    summaries = {name: summary.compressed() for name, summary in summaries.items()}
    return replace(
        stats, summaries=summaries, sums=_sums_by_column(frame), dropped_for_blanks=dropped_for_blanks
    )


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


def _pair_weights(first: Column, second: Column, weights: Floats | None) -> Counter[tuple[Label, Label]]:
    if isinstance(first, Numbers) or isinstance(second, Numbers):
        return Counter()
    of_row, rows, columns = occurring_pairs(first.codes, second.codes, len(second.labels))
    pairs = ((first.labels[row], second.labels[column]) for row, column in zip(rows, columns, strict=True))
    return Counter(dict(zip(pairs, np.bincount(of_row, weights).tolist(), strict=True)))
