"""Exact, fast least squares, ridge, lasso and elastic net, straight from a table."""

from fastreg._base.errors import ConvergenceWarning, NotFittedError
from fastreg._data.encoder import Encoder
from fastreg._estimators.cross_validated import ElasticNetCV, LassoCV, RidgeCV
from fastreg._estimators.fixed_penalty import ElasticNet, Lasso, Ridge
from fastreg._estimators.grouped_fit import fit_groups
from fastreg._estimators.grouped_models import GroupedModels
from fastreg._estimators.linear_regression import LinearRegression, vif
from fastreg._estimators.loading import load
from fastreg._estimators.path import Path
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
