"""Exact, fast least squares, ridge, lasso and elastic net, straight from a table."""

from fastreg._data.encoder import Encoder
from fastreg._data.errors import ConvergenceWarning, NotFittedError
from fastreg._models.fixed import ElasticNet, Lasso, Ridge
from fastreg._models.path import Path
from fastreg._models.validated import ElasticNetCV, LassoCV, RidgeCV

__version__ = "0.1.0"

__all__ = [
    "ConvergenceWarning",
    "ElasticNet",
    "ElasticNetCV",
    "Encoder",
    "Lasso",
    "LassoCV",
    "NotFittedError",
    "Path",
    "Ridge",
    "RidgeCV",
]
