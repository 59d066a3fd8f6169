"""Exact, fast least squares, ridge, lasso and elastic net, straight from a table."""

from fastreg._data.encoder import Encoder
from fastreg._data.errors import ConvergenceWarning, NotFittedError
from fastreg._models.estimators.cross_validated import ElasticNetCV, LassoCV, RidgeCV
from fastreg._models.estimators.fixed_penalty import ElasticNet, Lasso, Ridge
from fastreg._models.estimators.least_squares import LinearRegression
from fastreg._models.groups.fitting import fit_groups
from fastreg._models.groups.models import GroupedModels
from fastreg._models.path import Path
from fastreg._models.reporting.collinearity import vif
from fastreg._models.saving.loading import load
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
