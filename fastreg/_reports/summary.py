"""What the reports of all estimators share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastreg._base import counted
from fastreg._reports.layout import Block, as_html, as_text

_MOST_TERMS = 50


@dataclass(eq=False, repr=False)
class Summary(ABC):
    """A report on a fitted model. Print it, or leave it as the last line of a notebook cell.

    Least squares adds `adj_r2`, `sigma`, `f`, `f_p_value`, `df_model`, `df_resid`, `aliased`,
    `residual_quantiles`, `absorbed`, `within_r2` and `n_clusters`. A penalised fit adds `selected`,
    `objective`, `gap`, `rmse` and `cv`.

    Attributes
    ----------
    title : str
    table : DataFrame
        A row for each term, with the Intercept first if there is one.
    n_rows, n_dropped : int
        The rows of positive weight that were used, and those that were dropped for missing values.
    r2 : float
        The share of the target's variance that the fit explains.

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> summary = fr.LinearRegression().fit(table, "sales").summary()
    >>> summary.table.columns.tolist()
    ['estimate', 'std_error', 't', 'p_value', 'ci_low', 'ci_high']
    """

    title: str
    table: pd.DataFrame
    n_rows: int
    n_dropped: int
    r2: float
    _levels: frozenset[str]  # the terms that stand for levels of a label column

    def to_text(self, max_terms: int | None = _MOST_TERMS) -> str:
        """The report as it prints, listing at most `max_terms` terms. None lists them all."""
        return as_text(self.title, self._blocks(self._limit(max_terms)))

    def to_html(self, max_terms: int | None = _MOST_TERMS) -> str:
        """The same as an HTML fragment."""
        return as_html(self.title, self._blocks(self._limit(max_terms)))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()

    @abstractmethod
    def _blocks(self, max_terms: int) -> list[Block]: ...

    def _limit(self, max_terms: int | None) -> int:
        if max_terms is not None and max_terms < 1:
            raise ValueError(f"max_terms must be at least 1, or None, not {max_terms!r}.")
        return len(self.table) if max_terms is None else max_terms

    def _shown(self, ranked: pd.Index[str], max_terms: int) -> np.ndarray:
        """Which of some terms, best first, to list. Levels get only the room that other terms leave."""
        return np.argsort(ranked.isin(self._levels), kind="stable").argsort() < max_terms

    @property
    def _preference(self) -> str:
        return ", number columns before levels" if self._levels else ""

    @property
    def _has_intercept(self) -> bool:
        return len(self.table) > 0 and self.table.index[0] == "Intercept"

    @property
    def _rows_used(self) -> str:
        dropped = f" ({counted(self.n_dropped, 'row')} with missing values dropped)" if self.n_dropped else ""
        return f"{self.n_rows:,}{dropped}"

    @property
    def _r2_name(self) -> str:
        return "R-squared" if self._has_intercept else "R-squared about zero"
