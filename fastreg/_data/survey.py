"""Learning an encoding from what a table, or any number of its chunks, says about the columns."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fastreg._data import diagnosis
from fastreg._data.arrays import all_finite, missing_numbers_error
from fastreg._data.columns import Column, Label, Labels, Numbers
from fastreg._data.design import Floats
from fastreg._data.effects import Dummies, Effect, SeenPairs, effect_of, occurring_pairs
from fastreg._data.encoding import Encoding
from fastreg._data.errors import quoted
from fastreg._data.names import Name
from fastreg._data.options import DEFAULT_OPTIONS, Options
from fastreg._data.rows import NONE_LEFT_OUT, LeftOut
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
    left_out: LeftOut = NONE_LEFT_OUT
    # None for a matrix, whose columns are used as they are.
    summaries: dict[Name, Summary] | None = None
    options: Options = DEFAULT_OPTIONS
    # For each interaction of two label columns, the weight of each pair of labels that occurs.
    pairs: dict[tuple[Name, Name], Counter[tuple[Label, Label]]] = field(default_factory=dict)
    # Of chunks only: the sum and the sum of squares of each number column and target, by which a second
    # reading is recognised.
    sums: dict[Name, Floats] = field(default_factory=dict)
    # Whether rows were dropped for gaps in columns that may prove to be wholly empty.
    dropped_for_blanks: bool = False
    # As in `Sample`. It counts if that column proves to be wholly empty.
    shifted: Name | None = None

    def merge(self, other: "Survey") -> "Survey":
        self.require_same_columns(other)
        summaries = self.summaries and {
            name: merge_summaries(name, summary, (other.summaries or {})[name])
            for name, summary in self.summaries.items()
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
        ours, theirs = (
            (survey.n_rows, survey.left_out, survey._label_counts(), survey.sums.keys())
            for survey in (self, other)
        )
        return ours == theirs and all(
            _sums_agree(sums, other.sums[name], self.n_rows) for name, sums in self.sums.items()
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
            return Survey(features, n_rows)
        kinds = {name: summary.kind for name, summary in (self.summaries or {}).items()}
        summaries: dict[Name, Summary] = {
            name: NumberSummary(kinds.get(name) == "booleans", 1, 0, 0.0, 0.0, 0.0, None) for name in features
        }
        return Survey(features, n_rows, summaries=summaries)

    def compressed(self) -> "Survey":
        """The same survey in a size that does not grow with the number of rows."""
        summaries = self.summaries and {
            name: summary.compressed() for name, summary in self.summaries.items()
        }
        return replace(self, summaries=summaries)

    def encoding(
        self, drop_first: bool = False, known_pairs_only: bool = False, warns: bool = True
    ) -> Encoding:
        """For all the rows of a source, which are first searched for signs of a misread file."""
        self.check_text()
        encoding = self.learn(drop_first, known_pairs_only)
        if warns:
            self.warn()
        return encoding

    def keys_of(self, encoding: Encoding) -> Sequence[Hashable]:
        """The identity of each term, as the chunks' own encodings have it."""
        return range(encoding.n_terms) if self.summaries is None else encoding.keys()

    def check_text(self) -> None:
        diagnosis.check_text(self._text_counts(only_inferred=True))

    def warn(self) -> None:
        if self.shifted in self._blank:
            diagnosis.warn_of_shift(self.shifted)
        self.left_out.warn_if_most(self.n_rows)
        diagnosis.warn_of_identifiers(self._text_counts(only_inferred=True))
        diagnosis.warn_of_spellings(self._text_counts(only_inferred=False))

    def learn(self, drop_first: bool, known_pairs_only: bool) -> Encoding:
        """The encoding of these rows, without any guess about their file."""
        blank = self._blank
        if blank and self.dropped_for_blanks:
            raise ValueError(
                f'No chunk has a value in {quoted(blank)}, so missing="drop" left out every row. '
                f"Use Encoder(exclude={blank!r})."
            )
        self.left_out.require_rows(self.n_rows)
        if self.summaries is None:
            return Encoding(self.features)
        summaries = {name: summary for name, summary in self.summaries.items() if name not in blank}
        self._require_usable(summaries)
        variables: dict[Name, Variable] = {}
        for name, summary in summaries.items():
            if isinstance(summary, NumberSummary):
                variables[name] = summary.variable(name, self.options)
            else:
                variables[name] = factor = summary.variable(name, self.options, drop_first)
                factor.require_one_zone()
        features = self.features
        if not isinstance(features, range):
            features = tuple(name for name in features if name not in blank)
        return self._encode(features, variables, known_pairs_only)

    def provisional(self, whole: "Survey | None") -> Encoding:
        """One chunk's encoding: its own levels, all kept, and numbers as the whole source defines them."""
        variables: dict[Name, Variable] = {}
        known = (whole and whole.summaries) or {}
        # Numbers read as text would otherwise cost thousands of dummies before the verdict.
        text = self._text_counts(only_inferred=True)
        diagnosis.check_text({name: counts for name, counts in text.items() if len(counts) > _MANY_LABELS})
        for name, summary in (self.summaries or {}).items():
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
        return [name for name, summary in (self.summaries or {}).items() if summary.kind is None]

    def _text_counts(self, only_inferred: bool) -> diagnosis.LabelCounts:
        """Of the label columns that the Encoder does not name; or only of those that no dtype declares."""
        return {
            name: summary.text_counts
            for name, summary in (self.summaries or {}).items()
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

    def _require_usable(self, summaries: dict[Name, Summary]) -> None:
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
            for name, summary in (self.summaries or {}).items()
            if isinstance(summary, NumberSummary) and summary.n_missing
        }
        if counts and self.options.missing == "error":
            raise missing_numbers_error(counts)


def survey_sample(sample: Sample, is_whole: bool) -> Survey:
    targets, weights = sample.arguments.targets, sample.arguments.weights
    n_rows = len(targets)
    summaries: dict[Name, Summary] = {}
    for name, column in sample.columns.items():
        if name in sample.blank:
            summaries[name] = blank_summary(n_rows, float(n_rows if weights is None else weights.sum()))
        elif isinstance(column, Labels):
            summaries[name] = summarise_labels(column, weights)
        else:
            is_finite = all_finite(column.values)
            summaries[name] = summarise_numbers(name, column, weights, sample.options, is_finite)
    pairs = {
        (first, second): _pair_weights(sample.columns[first], sample.columns[second], weights)
        for first, second in sample.options.interactions
    }
    dropped_for_blanks = not is_whole and sample.left_out.n_dropped > 0 and bool(sample.blank)
    return Survey(
        sample.features,
        n_rows,
        sample.left_out,
        summaries,
        sample.options,
        pairs,
        {} if is_whole else _sums_by_column(sample),
        dropped_for_blanks,
        sample.shifted,
    )


def _sums_by_column(sample: Sample) -> dict[Name, Floats]:
    numbers = dict(zip(sample.arguments.target_names or ["y"], sample.arguments.targets.T, strict=False))
    numbers |= {name: column.values for name, column in sample.columns.items() if isinstance(column, Numbers)}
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
