"""The report on a penalised fit. It has no p-values: shrinkage and selection would make them wrong."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastreg._base import counted
from fastreg._base.types import Standardize
from fastreg._reports.layout import Block, Grid, number, shortened
from fastreg._reports.summary import Summary

_UNMEASURED = "Too small, beside the spread of y, to measure from the moments that were kept"


class Validation(NamedTuple):
    n_folds: int
    n_points: int
    # The rows "min" and "1se" of cv_results_. One split has no standard error, and so no "1se".
    points: pd.DataFrame
    chosen: str


@dataclass(eq=False, repr=False)
class PenalisedSummary(Summary):
    """`table` has each `estimate`, and as `standardized` the estimate times its term's standard deviation."""

    alpha: float
    l1_ratio: float | None  # None is Ridge
    relax: float
    standardize: Standardize
    has_factors: bool
    objective: float  # at the reported coefficients
    gap: float
    rmse: float
    cv: Validation | None

    @property
    def selected(self) -> list[str]:
        """The terms that are not zero, by falling size of standardised estimate."""
        return list(self._selected_rows().index)

    def _selected_rows(self) -> pd.DataFrame:
        terms = self.table.iloc[int(self._has_intercept) :]
        terms = terms[terms["estimate"] != 0]
        return terms.iloc[np.argsort(-np.abs(terms["standardized"].to_numpy()), kind="stable")]

    def _blocks(self, max_terms: int) -> list[Block]:
        selected = self._selected_rows()
        blocks: list[Block] = [self._figures(len(selected)), *self._validation()]
        listed = selected[self._shown(selected.index, max_terms)]
        shown = pd.concat([self.table.iloc[: int(self._has_intercept)], listed])
        if not shown.empty:
            rows = [[shortened(term), *map(number, values)] for term, *values in shown.itertuples()]
            blocks.append(Grid(rows, "<>>", ["", "Estimate", "Standardized"]))
        if len(selected) > max_terms:
            counts = f"{max_terms:,} of {len(selected):,} terms"
            blocks.append(f"Showing the largest {counts}{self._preference}. All are in .table.")
        return blocks

    def _figures(self, n_selected: int) -> Grid:
        ratio = "" if self.l1_ratio in (None, 1) else f", l1_ratio {self.l1_ratio:g}"
        relax = f", relax {self.relax:g}" if self.relax else ""
        scale = "standardized coefficients" if self.standardize else "coefficients in original units"
        scale += ", with dummies scaled by 1/2" if self.standardize is True and self._levels else ""
        value = number(self.objective, 6) + (" after relaxing" if self.relax else "")
        r2 = "" if np.isnan(self.r2) else f", {self._r2_name} {self.r2:.4f}"
        rows = [
            ["Rows", self._rows_used],
            ["Objective", f"{self._formula()} = {value}"],
            ["Penalty", f"alpha {self.alpha:.6g}{ratio}{relax}; b are the {scale}"],
            ["Relative duality gap", f"{self.gap:.2g}"],
            ["Selected", f"{n_selected:,} of {counted(len(self.table) - self._has_intercept, 'term')}"],
            ["Training error", _UNMEASURED if np.isnan(self.rmse) else f"RMSE {number(self.rmse)}{r2}"],
        ]
        return Grid(rows, "<<")

    def _formula(self) -> str:
        square = "b^2 / (2 sd(y))" if self.standardize else "b^2 / 2"
        penalties: dict[float | None, str] = {None: "b^2", 1: "|b|", 0: square}
        penalty = penalties.get(self.l1_ratio, f"l1_ratio |b| + (1 - l1_ratio) {square}")
        if self.has_factors:
            penalty = f"factor * {penalty}" if self.l1_ratio in penalties else f"factor * ({penalty})"
        return f"{'RSS' if self.l1_ratio is None else 'MSE / 2'} + alpha sum({penalty})"

    def _validation(self) -> list[Block]:
        if self.cv is None:
            return []
        n_folds, n_points, points, chosen = self.cv
        method = {self.n_rows: "Leave-one-out", 1: "Hold-out"}.get(n_folds, f"{n_folds}-fold")
        names = {"min": "Least error", "1se": "Within one standard error"}
        rows = [
            [
                names[rule],
                f"{alpha:.6g}",
                number(mse),
                number(se),
                f"{nonzero:,.0f}",
                "chosen" * (rule == chosen),
            ]
            for rule, alpha, mse, se, nonzero in points[["alpha", "mse", "se", "nonzero"]].itertuples()
        ]
        caption = f"{method} validation, {counted(n_points, 'point')}"
        header = [caption, "alpha", "MSE", "Std. error", "Terms", ""]
        return [Grid(rows, "<>>>><", header)]
