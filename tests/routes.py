"""Sends a small problem down the route that only a large one would take, and checks that it went there."""

from contextlib import contextmanager

from fastreg._solvers import costs
from fastreg._solvers.costs import Method

_ITERATIVE = {Method.GRAM: False, Method.FACTORED_DESCENT: False, Method.SPECTRUM: False}
_ITERATIVE |= {Method.SPARSE_GRAM: False}
_KRYLOV = {Method.LANCZOS, Method.CONJUGATE_GRADIENTS}

# For each route: the choices that it forces, and methods of which at least one must then run.
ROUTES = {
    "natural": ({}, set()),
    "moments": ({Method.GRAM: True, Method.SPARSE_GRAM: False}, {Method.GRAM}),
    "rows": ({Method.GRAM: False, Method.SPARSE_GRAM: False}, {Method.ROWS}),  # working sets, and dual ridge
    "iterative": (_ITERATIVE, {Method.RESIDUAL_DESCENT, *_KRYLOV}),
    "sparse Gram": ({Method.SPARSE_GRAM: True}, {Method.SPARSE_GRAM}),
}


def was_taken(name, ran):
    return name == "natural" or not ROUTES[name][1].isdisjoint(ran)


@contextmanager
def route(name, checked=True):
    """Yields the list of the methods that run. A fit that is refused, or has nothing to solve, runs none."""
    with costs.route(ROUTES[name][0]) as ran:
        yield ran
    assert not checked or was_taken(name, ran), f"The {name} route was not taken. These ran: {set(ran)}"
