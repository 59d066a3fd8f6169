"""Fits at many alphas."""

from typing import Literal

import numpy as np
import pandas as pd
lazy from scipy.sparse import csr_array

from fastreg._base import EVERYTHING, Floats, require_memory
from fastreg._base.types import Data
from fastreg._estimators.base import Estimator
from fastreg._reports.canvas import Axes
from fastreg._reports.plotting import plot_path
from fastreg._results.prediction import Predictor
from fastreg._results.records import Fitted, PathFit, TrainingInfo, read_only
from fastreg._selection.criteria import information_criterion


class Path:
    """Fits to one target at falling alphas, as `Lasso.path` returns them and `LassoCV.path_` holds them.

    Only the terms that are ever non-zero take up memory.

    Attributes
    ----------
    alphas, intercepts, gaps, df : ndarray of shape (n_alphas,)
        The falling alphas; and at each, the intercept, the relative duality gap and the degrees of freedom.
    coefs, sparse_coefs : ndarray or CSR array of shape (n_alphas, n_terms)
        The coefficients, in their original units.
    terms : list of str
        The names of the terms.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> X = np.random.RandomState(0).normal(size=(200, 5))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + np.random.RandomState(1).normal(size=200)
    >>> path = fr.Lasso().path(X, y, alphas=[5, 2.5, 0.3])
    >>> np.count_nonzero(path.coefs, axis=1).tolist()
    [0, 1, 2]
    >>> path.select("bic").alpha
    0.3
    """

    def __init__(self, kind: type[Estimator], path: PathFit, info: TrainingInfo, target: int) -> None:
        self._kind, self._path, self._solution = kind, path, path.solution
        self._info, self._target = info, target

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
        return list(self._info.encoding.terms)

    @property
    def coefs(self) -> Floats:
        """Alphas by terms, made dense on each access. `sparse_coefs` suits a great many terms."""
        n_terms = self._info.encoding.n_terms
        require_memory(8.0 * len(self) * n_terms, "Dense coefficients for this path", "Use sparse_coefs.")
        return self._solution.full_coefs(EVERYTHING, n_terms)

    @property
    def sparse_coefs(self) -> csr_array:
        held, n_terms = self._solution.coefs, self._info.encoding.n_terms
        points, places = np.nonzero(held)
        terms = np.arange(n_terms)[self._solution.columns][places]
        return csr_array((held[points, places], (points, terms)), shape=(len(self), n_terms))

    @property
    def df(self) -> Floats:
        """Effective degrees of freedom, without the intercept. NaN where the problem is too large to tell."""
        return read_only(self._path.df)

    def predict(self, X: Data) -> Floats:
        """Predict the target at every alpha.

        Parameters
        ----------
        X : array, sparse matrix, table, chunks or Dask collection

        Returns
        -------
        ndarray of shape (n_rows, n_alphas)
            For a Dask frame or array, a Dask collection that is not yet computed.
        """
        # Numbered, because an alpha may be repeated.
        points = list(range(len(self)))
        return Predictor(self._info.encoding, self.coefs, self.intercepts, points, is_flat=False).predict(X)

    def to_frame(self) -> pd.DataFrame:
        """Coefficients, with a row for each alpha and the Intercept first."""
        values = np.column_stack([self.intercepts, self.coefs])
        return pd.DataFrame(values, pd.Index(self.alphas, name="alpha"), ["Intercept", *self.terms])

    def plot(self, ax: Axes | None = None, *, top: int | None = None) -> Axes:
        """Draw the coefficients against alpha with matplotlib.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.
        top : int, optional
            The most terms to name. By default, ten.

        Returns
        -------
        matplotlib Axes
        """
        return plot_path(self._path, self._info, ax, top)

    def select(self, criterion: Literal["aic", "bic", "ebic"] = "bic") -> Estimator:
        """Choose an alpha without holding out rows.

        Parameters
        ----------
        criterion : {"aic", "bic", "ebic"}, default="bic"
            The information criterion to minimise. "ebic" is the extended BIC, for very many terms.

        Returns
        -------
        Ridge, Lasso or ElasticNet
            Fitted at that alpha.
        """
        info, squares = self._info, self._solution.residual_squares
        shape, is_relaxed = (info.n_rows, info.encoding.n_terms), self._path.penalty.relax > 0
        scores = information_criterion(criterion, squares, self.df, *shape, is_relaxed)
        point = int(scores.argmin())
        fit = self._path.at(point, info.encoding.n_terms)
        estimator = self._kind(**self._path.parameters)._holding(Fitted(info.only(self._target), [fit]))
        vars(estimator)["alpha"] = self.alphas.item(point)
        return estimator

    def __len__(self) -> int:
        return len(self.alphas)

    def __repr__(self) -> str:
        span = f"{len(self)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}"
        return f"<Path of {self._kind.__name__}: {span}, {self._info.encoding.n_terms:,} terms>"
