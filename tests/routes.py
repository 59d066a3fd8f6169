"""Sends a small problem down the route that only a large one would take."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch


def _always(*_, **__):
    return True


def _never(*_, **__):
    return False


def _has_sparse_block(design):
    return design.sparse is not None


_ROWS = {"_models.training.held.prefers_moments": _never, "_fitting.folds.prefers_moments": _never}
_ITERATIVE = _ROWS | {
    "_fitting.losses._is_worth_factoring": _never,
    "_fitting.ridge.RidgeSolver._dual_is_affordable": _never,
}
_SPARSE_GRAM = {f"_fitting.{module}.has_sparse_gram": _has_sparse_block for module in ("losses", "lasso")}
_SPARSE_GRAM["_fitting.krylov._prefers_gram"] = _has_sparse_block

# Each route is a set of stand-ins for the functions that choose a method.
ROUTES = {
    "natural": {},
    "moments": dict.fromkeys(_ROWS, _always),
    "rows": _ROWS,  # working sets, and dual ridge
    "iterative": _ITERATIVE,  # sweeps, conjugate gradients and Lanczos
    "sparse Gram": _ITERATIVE | _SPARSE_GRAM,
}


@contextmanager
def route(name):
    with ExitStack() as stack:
        for chooser, stand_in in ROUTES[name].items():
            stack.enter_context(patch(f"fastreg.{chooser}", stand_in))
        yield
