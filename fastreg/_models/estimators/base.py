"""What all seven estimators share: the course of a fit, and everything done with its coefficients."""

import copy
import inspect
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastreg._data.design import Floats
from fastreg._data.encoder import Encoder
from fastreg._data.errors import not_fitted, quoted
from fastreg._fitting.workers import Workers
from fastreg._models.estimators.protocol import Regressor
from fastreg._models.fitted import Fitted, TargetFit, read_only
from fastreg._models.parameters import PARAMETERS, Parameter, check, documentation
from fastreg._models.prediction import Predictor
from fastreg._models.reporting.plotting import plot_model
from fastreg._models.reporting.scoring import measure
from fastreg._models.reporting.summaries import summarise
from fastreg._models.saving.writing import save_estimator
from fastreg._models.training.base import Training
from fastreg._models.training.reading import read_training
from fastreg._models.training.request import Request
from fastreg._reports.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Estimator(Regressor, ABC):
    """A fit is `_request`, `read_training`, `_solve` and `_keep`. A subclass supplies at least `_solve`."""

    fit_intercept: bool
    encoder: Encoder | None
    n_jobs: int | None
    progress: bool | str

    _parameters: ClassVar[dict[str, Parameter]] = PARAMETERS
    # The parameters of fastreg's own class, with their defaults. A user's subclass may take others.
    _own_defaults: ClassVar[dict[str, Any]]
    _drops_first_level: ClassVar[bool] = False
    # Replaced whole at the end of a fit, so that an error or Ctrl-C leaves the estimator as it was.
    _state: Fitted | None = None

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("fastreg.") and "__init__" in vars(cls):
            cls._own_defaults = cls._defaults()
            parameters = documentation(cls._own_defaults, cls._parameters)
            cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or '')}\n\n{parameters}"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array, sparse matrix, table or stream. `y` and `sample_weight` may name columns of X."""
        return self._fit(X, self._request(y, sample_weight))

    def predict(self, X: Any) -> Floats:
        """A value for each row, or a column of them for each target. Tables are matched by column name.

        For a Dask frame or array, the result is a Dask collection that is not yet computed.
        """
        predictor = Predictor.of(self._fitted)
        if self.n_jobs is None:
            return predictor.predict(X)
        with Workers(self.n_jobs):  # for its limit on BLAS
            return predictor.predict(X)

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> "pd.Series[float]":
        """mse, rmse, mae and r2, averaged over several targets, and the number n of rows behind them."""
        return pd.Series(self._metrics(X, y, sample_weight))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The `r2` of `evaluate`."""
        return self._metrics(X, y, sample_weight)["r2"]

    def summary(self, *, confidence: float = 0.95, target: Any = None) -> Summary:
        """A report for a terminal or a notebook. `target` names or numbers one of several targets."""
        return summarise(type(self).__name__, self._fitted.only(target), confidence)

    def plot(
        self,
        kind: str | None = None,
        ax: "Axes | None" = None,
        *,
        X: Any = None,
        y: Any = None,
        column: Any = None,
        target: Any = None,
        top: int | None = None,
    ) -> "Axes":
        """Draw "coefficients", "cv", "path", "residuals" of X and y, or the "fit" against a column of X.

        The default is "cv" after cross-validation, else "coefficients". `top` limits the terms named.
        """
        return plot_model(self._fitted, kind, ax, X=X, y=y, column=column, target=target, top=top)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as JSON, for `fastreg.load`. An earlier file survives a failure."""
        save_estimator(self, self._fitted, path)

    @property
    def coefficients(self) -> Any:
        """A Series by term, Intercept first. Several targets make a DataFrame, with a column for each."""
        facts = self._fitted.facts
        values = np.array([np.append(fit.intercept, fit.coefs) for fit in self._fitted.fits])
        terms = pd.Index(["Intercept", *facts.encoding.terms], name="term")
        if facts.single_target:
            return pd.Series(values[0], terms, name="coefficient")
        return pd.DataFrame(values.T, terms, facts.targets)

    @property
    def coef_(self) -> Floats:
        """Read-only: copy it to change it."""
        coefs = read_only(self._by_target(lambda fit: fit.coefs))
        # scikit-learn's selectors take coef_ to have an entry for each column, and offer no other hook.
        is_for_selector = (
            sys._getframe(1).f_globals.get("__name__", "").startswith("sklearn.feature_selection")
        )
        return self._by_column(coefs) if is_for_selector else coefs

    @property
    def intercept_(self) -> Any:
        return self._by_target(lambda fit: fit.intercept)

    @property
    def dual_gap_(self) -> Any:
        """The duality gap, as a share of the intercept-only model's objective."""
        return self._by_target(lambda fit: fit.gap)

    @property
    def n_iter_(self) -> Any:
        return self._by_target(lambda fit: fit.n_iter)

    @property
    def n_dropped_(self) -> int:
        """The rows that `Encoder(missing="drop")` left out."""
        return self._fitted.facts.n_dropped

    @property
    def terms_(self) -> list[str]:
        return list(self._fitted.facts.encoding.terms)

    @property
    def n_features_in_(self) -> int:
        return self._fitted.facts.encoding.n_features_in

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        if (names := self._fitted.facts.encoding.feature_names) is None:
            raise AttributeError(f"This {type(self).__name__} was fitted on an array, which has no names.")
        return names

    @abstractmethod
    def _solve(self, training: Training) -> Fitted: ...

    def _request(self, y: Any, sample_weight: Any) -> Request:
        self._check_parameters()
        fit_intercept = bool(self.fit_intercept)
        # Without an intercept there is nothing for a dropped level to be measured against.
        drop_first = self._drops_first_level and fit_intercept
        return Request(y, sample_weight, self.encoder, drop_first, fit_intercept)

    def _fit(self, X: Any, request: Request) -> Self:
        with Workers(self.n_jobs, self.progress) as workers:
            self._learn(read_training(X, request, workers))
        return self

    def _learn(self, training: Training) -> None:
        fitted = self._solve(training)
        self._check_gap(fitted.worst_gap)
        self._keep(fitted, training)

    def _check_gap(self, gap: float) -> None:
        """Warn if an iterative solve fell short. Least squares has none."""

    def _keep(self, fitted: Fitted, training: Training) -> None:
        self._state = fitted

    def _check_parameters(self) -> None:
        for name, default in self._own_defaults.items():
            if (value := getattr(self, name, default)) is not default:
                check(name, value, self._parameters)

    def _template(self) -> Self:
        """An unfitted estimator with these settings, which later changes to this one do not reach."""
        parameters = self.get_params(deep=False)
        if parameters.get("encoder") is not None:
            parameters["encoder"] = copy.copy(parameters["encoder"])
        return type(self)(**parameters)

    def _holding(self, fitted: Fitted) -> Self:
        """A new estimator with these settings, and a fit that was made elsewhere."""
        estimator = self._template()
        estimator._state = fitted
        return estimator

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            raise not_fitted(self)
        return self._state

    def _by_target(self, figure: Callable[[TargetFit], Any]) -> Any:
        fits = self._fitted.fits
        if self._fitted.facts.single_target:
            return figure(fits[0])
        return np.array([figure(fit) for fit in fits])

    def _by_column(self, coefs: Floats) -> Floats:
        encoding = self._fitted.facts.encoding
        if encoding.ignored:
            raise ValueError(
                f"A feature selector counts columns by position, but {quoted(encoding.ignored)} is empty or "
                "numbers the rows, and so is no feature. Drop it from X first."
            )
        return coefs if encoding.learned is None else encoding.sizes_by_feature(coefs)

    def _metrics(self, X: Any, y: Any, sample_weight: Any) -> dict[str, float]:
        predictor = Predictor.of(self._fitted)
        # A subclass is scored on its own predictions. Otherwise Dask need not be sent the whole estimator.
        predict = predictor.predict_in_memory if type(self).predict is Estimator.predict else self.predict
        with Workers(self.n_jobs, self.progress) as workers:
            return measure(predict, X, y, sample_weight, predictor.encoding.missing, workers)
