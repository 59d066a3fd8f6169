"""The report on a least-squares fit, laid out as R's summary(lm)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastreg._base import Name, counted, joined
from fastreg._reports.layout import Block, Grid, number, shortened
from fastreg._reports.summary import Summary

_MOST_ALIASED = 15
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_SMALLEST_P = 1e-300
_ROUNDING_SHARE = 1e-26  # of the target's squares: residuals this small are rounding error


@dataclass(eq=False, repr=False)
class LeastSquaresSummary(Summary):
    """A figure that the data does not define is NaN."""

    adj_r2: float
    sigma: float
    f: float
    f_p_value: float
    df_model: int
    df_resid: int
    df_tests: int  # `df_resid`, or one less than the number of clusters
    confidence: float
    aliased: dict[str, list[str]]  # the earlier terms that each is a combination of
    # Terms whose estimates depend on which levels were aliased, and so have no standard error.
    unidentified: list[str]
    residual_quantiles: pd.Series | None  # of sqrt(w) r
    absorbed: dict[Name, int]  # the number of levels of each column
    within_r2: float  # the share that the terms explain of what those columns leave
    n_clusters: int | None

    @property
    def _r2_name(self) -> str:
        return "R-squared" if self.absorbed else super()._r2_name

    def _blocks(self, max_terms: int) -> list[Block]:
        return self._residuals() + self._coefficients(max_terms) + self._aliases(max_terms) + self._figures()

    def _residuals(self) -> list[Block]:
        if (quantiles := self.residual_quantiles) is None or self.df_resid == 0:
            return []
        return [Grid([[str(quantiles.name), *map(number, quantiles)]], "<>>>>>", ["", *quantiles.index])]

    def _coefficients(self, max_terms: int) -> list[Block]:
        table, notes = self.table[self.table["estimate"].notna()], []
        if table.empty:
            return []
        first = int(self._has_intercept)
        if (n_terms := len(table) - first) > max_terms:
            ranked = np.argsort(-np.abs(table["t"].to_numpy()[first:]), kind="stable")
            strongest = ranked[self._shown(table.index[first:][ranked], max_terms)]
            table = table.iloc[[*range(first), *(first + np.sort(strongest))]]
            which = "those with the largest |t|" if self.df_resid else "the first"
            which += self._preference
            notes.append(f"Showing {max_terms:,} of {n_terms:,} estimated terms: {which}. All are in .table.")
        if self.df_resid == 0:
            rows = [[shortened(str(term)), number(value)] for term, value in table["estimate"].items()]
            return [Grid(rows, "<>", ["", "Estimate"]), *notes]
        rows = [
            [shortened(term), *map(number, (estimate, error, low, high)), _t_text(t), _p_text(p), _stars(p)]
            for term, estimate, error, t, p, low, high in table.itertuples()
        ]
        tails = [f"{50 + side * 50 * self.confidence:.6g}%" for side in (-1, 1)]
        header = ["", "Estimate", "Std. error", *tails, "t", "p", ""]
        legend = ", ".join(f"{stars} p < {level}" for level, stars in _STARS)
        return [Grid(rows, "<>>>>>><", header), *notes, f"Significance: {legend}"]

    def _aliases(self, max_terms: int) -> list[Block]:
        if not self.aliased:
            return []
        shown = list(self.aliased)[: max_terms if max_terms >= len(self.table) else _MOST_ALIASED]
        nothing = "(the effects alone)" if self.absorbed else "(always zero)"
        rows = [[shortened(term), joined(self.aliased[term], shortened) or nothing] for term in shown]
        if hidden := len(self.aliased) - len(shown):
            rows.append([f"and {hidden:,} more", "(see .aliased)"])
        header = [f"{counted(len(self.aliased), 'aliased term')}, not estimated", "Combination of"]
        header[1] += " the absorbed effects and" if self.absorbed else ""
        if not self.unidentified:
            return [Grid(rows, "<<", header)]
        remedy = "put it after the labels" if self._has_intercept or self.absorbed else "fit an intercept"
        numbers_first = sorted(self.unidentified, key=self._levels.__contains__)
        note = (
            f"No standard error or p-value is given for {joined(numbers_first, shortened)}. Only some "
            "levels of a column are aliased with them, so their estimates depend on which levels come last. "
            f"Leave out a redundant column, or {remedy}."
        )
        return [Grid(rows, "<<", header), note]

    def _figures(self) -> list[Block]:
        rows = [["Rows", self._rows_used]]
        if self.absorbed:
            columns = [
                f"{shortened(str(name))} ({counted(count, 'level')})" for name, count in self.absorbed.items()
            ]
            rows.append(["Absorbed", ", ".join(columns)])
        if self.df_resid == 0:
            note = "There are as many coefficients as rows, so the fit is exact and nothing can be tested."
            return [Grid(rows, "<<"), f"{note} Use fewer terms, or Ridge or Lasso."]
        rows.append(["Residual standard error", f"{number(self.sigma)} on {_degrees(self.df_resid)}"])
        if not np.isnan(self.r2):
            rows.append([self._r2_name, f"{self.r2:.4f}, adjusted {self.adj_r2:.4f}"])
        if not np.isnan(self.within_r2):
            rows.append(["Within R-squared", f"{self.within_r2:.4f}"])
        if self.n_clusters:
            rows.append(["Standard errors", f"clustered, with t on {self.n_clusters:,} clusters less one"])
        if not np.isnan(self.f):
            test = f"{number(self.f)} on {self.df_model:,} and {self.df_tests:,} degrees of freedom"
            rows.append(["F statistic", f"{test}, p-value {_p_text(self.f_p_value)}"])
        is_perfect = self.sigma == 0 or self.df_resid < _ROUNDING_SHARE * self.f * self.df_model
        note = "The fit is essentially perfect, so the standard errors and tests measure only rounding."
        return [Grid(rows, "<<"), note] if is_perfect else [Grid(rows, "<<")]


def _degrees(count: int) -> str:
    return f"{counted(count, 'degree')} of freedom"


def _t_text(t: float) -> str:
    return f"{t:.2f}" if abs(t) < 1e4 else number(t, 3)


def _p_text(p: float) -> str:
    if p < _SMALLEST_P:
        return f"<{_SMALLEST_P}"
    return "" if np.isnan(p) else f"{p:.1e}" if p < 1e-3 else f"{p:.4f}"


def _stars(p: float) -> str:
    return next((stars for level, stars in _STARS if p < level), "")
