"""Fits at many alphas."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fastreg._data.design import Floats
from fastreg._data.memory import require_memory
from fastreg._fitting.objective import Solution
from fastreg._models.fitted import Facts, Fitted, PathFit, read_only
from fastreg._models.prediction import Predictor
from fastreg._models.reporting.plotting import plot_path
from fastreg._reports.criteria import information_criterion

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array

    from fastreg._models.estimators.fixed_penalty import FixedPenalty


class Path:
    """Fits to one target at falling alphas. Only terms that are ever non-zero take up memory."""

    def __init__(self, path: PathFit, facts: Facts, target: int) -> None:
        self._path, self._facts, self._target = path, facts, target

    @property
    def alphas(self) -> Floats:
        return read_only(self._solution.alphas)

    @property
    def intercepts(self) -> Floats:
        return read_only(self._solution.intercepts)

    @property
    def gaps(self) -> Floats:
        """Duality gaps, as shares of the intercept-only model's objective."""
        return read_only(self._solution.gaps)

    @property
    def terms(self) -> list[str]:
        return list(self._facts.encoding.terms)

    @property
    def coefs(self) -> Floats:
        """Alphas by terms, made dense on each access. `sparse_coefs` suits a great many terms."""
        shape = (len(self), self._facts.encoding.n_terms)
        require_memory(8.0 * shape[0] * shape[1], "Dense coefficients for this path", "Use sparse_coefs.")
        coefs = np.zeros(shape)
        coefs[:, self._solution.columns] = self._solution.coefs
        return coefs

    @property
    def sparse_coefs(self) -> "csr_array":
        from scipy.sparse import csr_array

        held, n_terms = self._solution.coefs, self._facts.encoding.n_terms
        points, places = np.nonzero(held)
        terms = np.arange(n_terms)[self._solution.columns][places]
        return csr_array((held[points, places], (points, terms)), shape=(len(self), n_terms))

    @property
    def df(self) -> Floats:
        """Effective degrees of freedom, without the intercept. NaN where the problem is too large to tell."""
        return read_only(self._path.df)

    def predict(self, X: Any) -> Floats:
        """Rows by alphas. For a Dask frame or array, a Dask collection that is not yet computed."""
        # Numbered, because an alpha may be repeated.
        points = list(range(len(self)))
        return Predictor(self._facts.encoding, self.coefs, self.intercepts, points, is_flat=False).predict(X)

    def to_frame(self) -> pd.DataFrame:
        """Coefficients, with a row for each alpha and the Intercept first."""
        values = np.column_stack([self.intercepts, self.coefs])
        return pd.DataFrame(values, pd.Index(self.alphas, name="alpha"), ["Intercept", *self.terms])

    def plot(self, ax: "Axes | None" = None, *, top: int | None = None) -> "Axes":
        """Draw the coefficients against alpha, and name the `top` terms (by default, ten)."""
        return plot_path(self._path, self._facts, ax, top)

    def select(self, criterion: str = "bic") -> "FixedPenalty":
        """The fitted estimator at the alpha with the lowest "aic", "bic" or "ebic" (extended BIC)."""
        facts, squares = self._facts, self._solution.residual_squares
        shape, is_relaxed = (facts.n_rows, facts.encoding.n_terms), self._path.penalty.relax > 0
        scores = information_criterion(criterion, squares, self.df, *shape, is_relaxed)
        point = int(scores.argmin())
        fit = self._path.at(point, facts.encoding.n_terms)
        estimator = self._path.template._holding(Fitted(facts.only(self._target), [fit]))
        estimator.alpha = self.alphas.item(point)
        return estimator

    def __len__(self) -> int:
        return len(self.alphas)

    def __repr__(self) -> str:
        span = f"{len(self)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}"
        return (
            f"<Path of {type(self._path.template).__name__}: {span}, {self._facts.encoding.n_terms:,} terms>"
        )

    @property
    def _solution(self) -> Solution:
        return self._path.solution
