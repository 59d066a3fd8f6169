"""What all seven estimators share: the course of a fit, and everything done with its coefficients."""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from fastreg._base import Floats, Workers, not_fitted, quoted
from fastreg._base.types import ColumnName, Data, FilePath, InMemoryData, RowValues, ShowProgress
from fastreg._data.encoding.terms import Encoding
from fastreg._data.streams.sources import Chunk
from fastreg._estimators.parameters import PARAMETERS, Accepted, check, document
from fastreg._estimators.protocol import Regressor
from fastreg._estimators.training.training_sets import Request, Training, read_training
from fastreg._reports.canvas import Axes
from fastreg._reports.plotting import plot_model
from fastreg._reports.summarise import summarise
from fastreg._reports.summary import Summary
from fastreg._results.prediction import Predictor, measure
from fastreg._results.records import Fitted, TargetFit, read_only
from fastreg._results.saved_fit import write_model


class Estimator(Regressor, ABC):
    """A fit makes a `Request`, reads it into a `Training`, solves that, and keeps the `Fitted` record.

    A subclass supplies `_solve`.
    """

    _: KW_ONLY
    fit_intercept: bool = True
    n_jobs: int | None = None
    progress: ShowProgress = "auto"

    _parameters: ClassVar[dict[str, Accepted | None]] = PARAMETERS
    # The parameters of fastreg's own class, with their defaults. A user's subclass may take others.
    _own_defaults: ClassVar[dict[str, Any]]
    # Whether `_solve` can take a `Batched` training set. Otherwise `fit_groups` fits one group at a time.
    _solves_batches: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("fastreg."):
            cls._own_defaults = cls._defaults()
            document(cls, cls._own_defaults)

    def fit(self, X: Data, y: RowValues = None, sample_weight: RowValues = None) -> Self:
        """Fit the model. A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array, sparse matrix, table, chunks or Dask collection
            The predictors, and any columns that the other arguments name. Chunks are a list, an iterator
            or a function that returns one.
        y : array-like, column name or list of column names
            The target, or a column for each of several. Leave it out if the chunks are tuples (X, y).
        sample_weight : array-like or column name, optional
            Each row's weight. A row of weight 0 is left out.

        Returns
        -------
        self
        """
        return self._fit(X, self._request({"y": y, "sample_weight": sample_weight}))

    def predict(self, X: Data) -> Floats:
        """Predict the target.

        Parameters
        ----------
        X : array, sparse matrix, table, chunks or Dask collection
            Tables are matched by column name, and may have other columns too.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
            For a Dask frame or array, a Dask collection that is not yet computed.
        """
        predictor = Predictor.of(self._fitted)
        if self.n_jobs is None:
            return predictor.predict(X)
        with Workers(self.n_jobs):  # for its limit on BLAS
            return predictor.predict(X)

    def evaluate(self, X: Data, y: RowValues = None, sample_weight: RowValues = None) -> pd.Series:
        """Measure the errors of the predictions.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        Series
            `mse`, `rmse`, `mae` and `r2`, averaged over the targets, and the number `n` of rows behind them.
        """
        return pd.Series(self._metrics(X, {"y": y, "sample_weight": sample_weight}))

    def score(self, X: Data, y: RowValues = None, sample_weight: RowValues = None) -> float:
        """The `r2` of `evaluate`, which takes the same arguments."""
        return self._metrics(X, {"y": y, "sample_weight": sample_weight})["r2"]

    def summary(self, *, confidence: float = 0.95, target: ColumnName | None = None) -> Summary:
        """Report on the fit, for a terminal or a notebook.

        Parameters
        ----------
        confidence : float, default=0.95
            The level of the confidence intervals, which only least squares has.
        target : name or position, optional
            Which of several targets to report on.

        Returns
        -------
        Summary
        """
        return summarise(type(self).__name__, self._fitted, target, confidence)

    def plot(
        self,
        kind: Literal["coefficients", "cv", "path", "residuals", "fit"] | None = None,
        ax: Axes | None = None,
        *,
        X: InMemoryData | None = None,
        y: RowValues = None,
        column: ColumnName | None = None,
        target: ColumnName | None = None,
        top: int | None = None,
    ) -> Axes:
        """Draw the model with matplotlib.

        Parameters
        ----------
        kind : {"coefficients", "cv", "path", "residuals", "fit"}, optional
            By default, "cv" after cross-validation and "coefficients" otherwise.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.
        X, y : optional
            The rows that "residuals" and "fit" show, as in `fit`.
        column : column name, optional
            The predictor that "fit" draws the target against.
        target : name or position, optional
            Which of several targets to draw.
        top : int, optional
            The most terms or labels to name.

        Returns
        -------
        matplotlib Axes
        """
        return plot_model(self._fitted, kind, ax, target, X=X, y=y, column=column, top=top)

    def save(self, path: FilePath) -> None:
        """Write the fitted model as JSON, for `fastreg.load`.

        Parameters
        ----------
        path : str or path-like
            An earlier file there is replaced in one step, and survives a failure.
        """
        write_model(path, self, [self._fitted], groups=None)

    @property
    def coefficients(self) -> Any:
        """Series: The coefficients by term, Intercept first. Several targets make it a DataFrame."""
        info = self._fitted.info
        values = np.array([np.append(fit.intercept, fit.coefs) for fit in self._fitted.fits])
        terms = pd.Index(["Intercept", *info.encoding.terms], name="term")
        if info.single_target:
            return pd.Series(values[0], terms, name="coefficient")
        return pd.DataFrame(values.T, terms, info.targets)

    @property
    def coef_(self) -> Floats:
        """ndarray of shape (n_terms,) or (n_targets, n_terms): In the original units, and read-only."""
        coefs = read_only(self._by_target(lambda fit: fit.coefs))
        # scikit-learn's selectors take coef_ to have an entry for each column, and offer no other hook.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return self._by_column(coefs) if caller.startswith("sklearn.feature_selection") else coefs

    @property
    def intercept_(self) -> Any:
        """float, or one for each target: The intercept, or 0 if none was fitted."""
        return self._by_target(lambda fit: fit.intercept)

    @property
    def dual_gap_(self) -> Any:
        """float, or one for each target: The duality gap, over the intercept-only model's objective."""
        return self._by_target(lambda fit: fit.gap)

    @property
    def n_iter_(self) -> Any:
        """int, or one for each target: The rounds of descent, or steps of conjugate gradients."""
        return self._by_target(lambda fit: fit.n_iter)

    @property
    def n_dropped_(self) -> int:
        """int: The number of rows that `Encoder(missing="drop")` left out."""
        return self._fitted.info.n_dropped

    @property
    def _encoding(self) -> Encoding:
        return self._fitted.info.encoding

    @abstractmethod
    def _solve(self, training: Training) -> Fitted: ...

    def _request(self, given: dict[str, Any]) -> Request:
        for name, default in self._own_defaults.items():
            if (value := getattr(self, name, default)) is not default:
                check(name, value, self._parameters)
        return Request(given, self.encoder, bool(self.fit_intercept))

    def _fit(self, X: Any, request: Request) -> Self:
        with Workers(self.n_jobs, self.progress) as workers:
            training = read_training(X, request, workers)
            self._keep(self._solve(training), training)
        return self

    def _check_gap(self, gap: float) -> None:
        """Warn if an iterative solve fell short. Least squares has none."""

    def _keep(self, fitted: Fitted, training: Training) -> None:
        self._check_gap(fitted.worst_gap)
        self._state = fitted

    def _settings(self) -> dict[str, Any]:
        """The parameters, in a form that later changes to this estimator or its encoder do not reach."""
        parameters = self.get_params(deep=False).items()
        return {name: copy.copy(value) if name == "encoder" else value for name, value in parameters}

    def _holding(self, fitted: Fitted) -> Self:
        """A new estimator with these settings, and a fit that was made elsewhere."""
        estimator = type(self)(**self._settings())
        estimator._state = fitted
        return estimator

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            raise not_fitted(self)
        return self._state

    def _by_target(self, figure: Callable[[TargetFit], Any]) -> Any:
        fits = self._fitted.fits
        if self._fitted.info.single_target:
            return figure(fits[0])
        return np.array([figure(fit) for fit in fits])

    def _by_column(self, coefs: Floats) -> Floats:
        encoding = self._encoding
        if encoding.ignored:
            raise ValueError(
                f"A feature selector counts columns by position, but {quoted(encoding.ignored)} is empty or "
                "numbers the rows, and so is no feature. Drop it from X first."
            )
        return coefs if encoding.learned is None else encoding.sizes_by_feature(coefs)

    def _metrics(self, X: Any, given: dict[str, Any]) -> dict[str, float]:
        predictor = Predictor.of(self._fitted)
        # A subclass is scored on its own predictions. Otherwise Dask need not be sent the whole estimator.
        predict = predictor.predict_in_memory if type(self).predict is Estimator.predict else self.predict
        with Workers(self.n_jobs, self.progress) as workers:
            return measure(predict, Chunk(X, given), predictor.encoding.missing, workers)
