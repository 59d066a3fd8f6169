"""Exact, fast least squares, ridge, lasso and elastic net, straight from a table."""

from fastreg._data.encoder import Encoder
from fastreg._data.errors import ConvergenceWarning, NotFittedError
from fastreg._models.collinearity import vif
from fastreg._models.fixed import ElasticNet, Lasso, Ridge
from fastreg._models.groups import GroupedModels, fit_groups
from fastreg._models.least_squares import LinearRegression
from fastreg._models.loading import load
from fastreg._models.path import Path
from fastreg._models.validated import ElasticNetCV, LassoCV, RidgeCV
from fastreg._reports.summary import Summary

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "ElasticNet",
    "ElasticNetCV",
    "Encoder",
    "GroupedModels",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "NotFittedError",
    "Path",
    "Ridge",
    "RidgeCV",
    "Summary",
    "fit_groups",
    "load",
    "vif",
]
