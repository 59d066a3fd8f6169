"""Every choice between methods that give the same answer: what each would cost, and which is taken.

Costs are rough counts of floating-point operations, as `Workers` has them. A size limit stands in for an
estimate where the break-even was measured and not derived.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import READ_COST, Floats, Indices, Workers, fits_in_memory, is_integer, memory_budget
from fastreg._data.dataset import Dataset
from fastreg._problem.centred import CentredDesign
from fastreg._problem.forms import GramProblem, Problem, RowProblem
from fastreg._problem.moments import moments_bytes, pass_cost

SPARE_BYTES = 2**29  # what a faster method may use beyond the size of the data
BATCH_CELLS = 2**23  # large, because scattered rows are gathered faster when many share a cache line
MOST_TERMS_FACTORED_IN_CASE = 500  # of a stream whose QR factor may or may not be needed


class Method(StrEnum):
    GRAM = auto()  # a problem held as cross-products
    ROWS = auto()  # or as its rows
    FACTORED_DESCENT = auto()
    RESIDUAL_DESCENT = auto()
    SPARSE_GRAM = auto()  # sparse cross-products, for descent and for ridge's Krylov methods
    REDUCTION = auto()  # of the whole Gram matrix or its dual, to a spectrum
    SPECTRUM = auto()  # ridge from that reduction
    LANCZOS = auto()
    TRIAL_CONJUGATE_GRADIENTS = auto()
    CHOLESKY = auto()
    DUAL_CHOLESKY = auto()
    SVD = auto()
    CONJUGATE_GRADIENTS = auto()
    BATCH = auto()  # many groups in one problem
    SINGLE_GROUP = auto()


class Workload(NamedTuple):
    """What is going to be asked of a problem."""

    all_terms: bool  # every term will be in the model, as in ridge and least squares
    one_alpha: bool = False
    leverages: bool = False  # for leave-one-out


_routes: list[tuple[Mapping[Method, bool], list[Method]]] = []


@contextmanager
def route(forced: Mapping[Method, bool]) -> Iterator[list[Method]]:
    """For tests and benchmarks: take or avoid some methods whatever they cost, and list those that ran.

    It holds for every thread. GRAM, FACTORED_DESCENT, SPARSE_GRAM, SPECTRUM and BATCH can be forced.
    """
    _routes.append((forced, methods := list[Method]()))
    try:
        yield methods
    finally:
        _routes.pop()


def ran(method: Method) -> None:
    for _, methods in _routes:
        methods.append(method)


def _choose(method: Method, is_cheapest: bool) -> bool:
    return _routes[-1][0].get(method, is_cheapest) if _routes else is_cheapest


def path_cost(n_terms: int, n_alphas: int) -> float:
    return (n_alphas + 10.0) * n_terms * (20 * n_terms + 1000)


def fold_cost(problem: Problem, n_alphas: int) -> float:
    if isinstance(problem, GramProblem):
        return path_cost(problem.n_terms, n_alphas)
    return path_cost(most_active_terms(problem), n_alphas) + 10.0 * READ_COST * problem.rows.design.n_entries


def group_cost(n_rows: Any, width: int) -> Any:
    """Of gathering a group's rows from its table, and taking their moments."""
    return n_rows * float(width * (width + 5 * READ_COST))


def most_active_terms(problem: Problem) -> int:
    """The columns that a path has to hold."""
    return problem.n_terms if isinstance(problem, GramProblem) else min(problem.n_terms, problem.n_rows)


def can_factor(n_terms: int) -> bool:
    return fits_in_memory(40.0 * n_terms**2)


def spectrum_bytes(size: int) -> float:
    return 48.0 * size**2


def prefers_gram(data: Dataset, workload: Workload, copies: int = 2) -> bool:
    """Whether to form all cross-products at once. `copies` of them would be held together."""
    n_terms = data.design.n_terms
    # Leverages need a spectrum whatever it costs, so they take the smaller of the Gram matrix and its dual.
    is_smaller = workload.leverages and n_terms < data.n_rows and fits_in_memory(spectrum_bytes(n_terms))
    return _choose(Method.GRAM, _gram_pays(data, workload, copies)) or is_smaller


def _gram_pays(data: Dataset, workload: Workload, copies: int) -> bool:
    design, n_rows, n_terms = data.design, data.n_rows, data.design.n_terms
    n_bytes, n_sparse = copies * moments_bytes(n_terms, data.n_targets), n_terms - design.dense.shape[1]
    room = max(SPARE_BYTES, 2 * design.dense.nbytes) * (1 + workload.all_terms)
    if n_bytes > room or not fits_in_memory(n_bytes):
        return False
    if workload.all_terms:
        is_iterated = workload.one_alpha and trial_steps(data) > 0
        return not is_iterated and n_sparse <= 6000 and n_terms <= max(n_rows, 32)
    if workload.one_alpha and n_terms > 160 and design.sparse is None and data.n_targets == 1:
        return n_rows * n_terms**2 <= 1e7  # about the overhead of a few working sets
    if n_terms <= 800:
        return True
    # Few stored entries make descent on the rows cheap.
    most_sparse = min(max((60 * n_rows * design.entries_per_row) ** 0.5, 1200), 2400)
    return n_terms <= 1.5 * n_rows and n_sparse <= most_sparse


def prefers_one_pass(data: Dataset, n_folds: int) -> bool:
    """Whether to hold every fold's moments at once. Many sparse terms are quicker to sum than to merge."""
    n_bytes = (2 * n_folds + 4) * moments_bytes(data.design.n_terms, data.n_targets)
    if not fits_in_memory(n_bytes) or n_bytes > max(SPARE_BYTES, 10 * data.design.dense.nbytes):
        return False
    merging_and_scoring = 300 * data.design.n_terms**2
    return n_bytes < SPARE_BYTES / 16 or pass_cost(data) > merging_and_scoring


def prefers_products(problem: Problem) -> bool:
    """Whether to solve a side question by conjugate gradients, because there is no Gram matrix to factor."""
    return isinstance(problem, RowProblem)


def prefers_sparse_gram(design: CentredDesign, most_entries_per_row: int = 20) -> bool:
    """Whether there are so many rows, with so few entries, that cross-products are smaller than the data."""
    is_tall = design.n_rows >= 10 * design.n_terms and 11 * design.n_dense <= design.n_terms
    is_thin = design.n_sparse_entries <= most_entries_per_row * design.n_rows
    return _choose(Method.SPARSE_GRAM, is_tall and is_thin)


def krylov_prefers_sparse_gram(design: CentredDesign) -> bool:
    """It takes fewer products than descent, and cross-products grow with the square of a row's entries."""
    return prefers_sparse_gram(design, most_entries_per_row=3)


def prefers_screening(problem: Problem) -> bool:
    """Whether a lasso path should work on a few columns at a time."""
    return not (isinstance(problem, GramProblem) or prefers_sparse_gram(problem.rows.design))


def prefers_factored_descent(design: CentredDesign) -> bool:
    iterative_round = 3 * design.n_rows * design.n_dense + 30 * design.n_sparse_entries
    pays = design.n_terms <= 800 or (design.n_terms**2 <= iterative_round and not prefers_sparse_gram(design))
    return _choose(Method.FACTORED_DESCENT, pays)


def rounds_before_factoring(design: CentredDesign, n_terms: int) -> int:
    """The rounds of iterative descent at one alpha that cost as much as factoring so many of the terms."""
    iterative_round = 1000 * (1 + design.n_entries * n_terms / design.n_terms)
    return 100 + int(n_terms**3 / iterative_round) if can_factor(n_terms) else sys.maxsize


def spectrum_size(problem: Problem, leverages: bool) -> int:
    """The side of the matrix that ridge factors or reduces: the Gram matrix or its dual. 0 if it iterates."""
    if isinstance(problem, GramProblem):
        return problem.n_terms
    n_rows, n_dense = problem.n_rows, problem.rows.design.n_dense
    pays = n_rows <= max(3000, n_dense) and fits_in_memory(spectrum_bytes(n_rows))
    return n_rows if leverages or _choose(Method.SPECTRUM, pays) else 0


def ridge_methods(problem: Problem, is_iterative: bool, n_alphas: int, weights: Floats) -> set[Method]:
    """Those worth trying, for terms with these ridge weights. `RIDGE_METHODS` has the order."""
    # For more than a few alphas, one reduction or Krylov basis is cheaper than a solve for each.
    is_path = n_alphas > 4 and weights.any()
    if not is_iterative:
        direct = {Method.CHOLESKY if isinstance(problem, GramProblem) else Method.DUAL_CHOLESKY, Method.SVD}
        return direct | {Method.SPECTRUM} if is_path else direct
    methods = {Method.CONJUGATE_GRADIENTS}
    if trial_steps(problem.rows.data) and _gram_pays(problem.rows.data, Workload(all_terms=True), 2):
        methods = {Method.TRIAL_CONJUGATE_GRADIENTS, Method.CHOLESKY, Method.SVD}
    # Each unpenalised term costs Lanczos a product and a dense row.
    return methods | {Method.LANCZOS} if is_path and (weights == 0).sum() <= 100 else methods


def trial_steps(data: Dataset) -> int:
    """The steps of conjugate gradients that cost as much as one ridge by Cholesky; 0 if too few to try."""
    if not 1000 < (n_terms := data.design.n_terms) <= data.n_rows / 5 or data.n_targets > 1:
        return 0
    steps = int(n_terms**3 / (100 * data.n_rows * (1 + data.design.entries_per_row)))
    return steps if steps >= 50 else 0


def most_lanczos_steps(n_terms: int) -> int:
    return max(1, int(min(SPARE_BYTES / 2, memory_budget() / 4) // (8 * n_terms)))


def keeps_fold_spectra(problem: Problem, n_folds: int) -> bool:
    """Whether to keep each fold's spectrum for the next target. A small one is as quick to find again."""
    size = spectrum_size(problem, leverages=False)
    return len(problem.target_squares) > 1 and size >= 100 and fits_in_memory(32.0 * (n_folds + 2) * size**2)


def keeps_columns_for_df(problem: Problem, n_columns: int) -> bool:
    """Whether a path may hold on to what its degrees of freedom would be computed from."""
    n_bytes = 8 * n_columns * min(n_columns, problem.n_rows)
    return isinstance(problem, GramProblem) or n_bytes <= SPARE_BYTES / 2


def qr_is_cheap(problem: Problem) -> bool:
    """Whether least squares may as well take QR, at the first sign that Cholesky loses digits."""
    return problem.n_rows * problem.n_terms**2 <= 1e7


def extended_precision_is_cheap(problem: Problem) -> bool:
    return problem.n_rows * len(problem.means) <= 2**14


def prefers_partial_qr(n_clear: int, n_rest: int, n_rows: int) -> bool:
    """Whether a chunk's factor should come from Cholesky for some columns, and from QR for the rest."""
    return 0 < n_rest < n_clear / 2 and fits_in_memory(32.0 * n_rest * n_rows)


def may_prefer_partial_qr(n_terms: int) -> bool:
    return n_terms > 32


def most_factored_terms(alphas: Any, l1_ratios: Sequence[float], is_even: bool) -> float:
    """Up to this width, rows that cannot be read again also go into a QR factor, which takes longer.

    `alphas` are values or the length of a grid. `is_even` says that standardised terms are penalised alike.
    """
    is_ridge, is_grid = not all(l1_ratios), is_integer(alphas)
    if not is_grid and np.min(alphas) <= (1e-4 if is_ridge else 0):
        return np.inf
    # Ridge's own grid ends near zero, and an uneven penalty can be negligible for some of the terms.
    return MOST_TERMS_FACTORED_IN_CASE if is_ridge and (is_grid or not is_even) else 0


def prefers_batch(n_groups: int, n_terms: int = 1) -> bool:
    """Past 160 terms, a fit's own work dwarfs the cost of starting it."""
    return n_terms > 0 and _choose(Method.BATCH, n_groups >= 3 and n_terms <= 160)


def plan_batches(sizes: Indices, n_terms: int, workers: Workers) -> tuple[list[Indices], float]:
    """Positions in `sizes`, in sets of bounded memory; and the cost of them all.

    The groups of a set are within a factor of two in size, so that padding them costs little.
    """
    cost = group_cost(sizes.sum(), n_terms + 1) + 20.0 * len(sizes) * (n_terms + 1) ** 3
    order = np.argsort(sizes, kind="stable")
    cells = np.cumsum((sizes[order] + 4 * n_terms) * (n_terms + 1))
    marks = cells // min(BATCH_CELLS, cells[-1] // workers.threads_for(cost) + 1) + np.frexp(sizes[order])[1]
    return np.split(order, np.flatnonzero(np.diff(marks)) + 1), cost
