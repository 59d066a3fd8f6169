"""The choices between methods that give the same answer on one problem, and what each would cost.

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
from fastreg._problem.penalty import PenaltySpec
from fastreg._problem.sparse_gram import SparseGram, SparseGramProblem
from fastreg._solvers.solution import Solution

SPARE_BYTES = 2**29  # what a faster method may use beyond the size of the data
BATCH_CELLS = 2**23  # large, because scattered rows are gathered faster when many share a cache line
MOST_TERMS_FACTORED_IN_CASE = 500  # of a stream whose QR factor may or may not be needed
FEWEST_SPARSE_TERMS = 64  # with fewer, working out the costs takes longer than a wrong choice would
_MOST_DIRECT_SIZE = 6000
STEPS, PATH_STEPS = 50, 300  # that a Krylov method usually takes, for one alpha and for a path
CORE_PRODUCTS = 100  # the cube of the core's size, over the entries of a sparse Gram matrix
_MOST_RUNS = 4


class Method(StrEnum):
    GRAM = auto()  # a problem held as cross-products
    SPARSE_GRAM = auto()  # as sparse ones
    ROWS = auto()  # or as its rows
    FACTORED_DESCENT = auto()
    RESIDUAL_DESCENT = auto()
    ELIMINATION = auto()  # of the largest label column, in descent or in least squares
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
    n_alphas: int  # 0 for least squares
    leverages: bool = False  # for leave-one-out
    n_folds: int = 0


LEAST_SQUARES = Workload(all_terms=True, n_alphas=0)


_routes: list[tuple[Mapping[Method, bool], list[Method]]] = []


@contextmanager
def route(forced: Mapping[Method, bool]) -> Iterator[list[Method]]:
    """For tests and benchmarks: take or avoid some methods whatever they cost, and list those that ran.

    It holds for every thread. GRAM, FACTORED_DESCENT, SPARSE_GRAM, SPECTRUM, ELIMINATION and BATCH
    can be forced.
    """
    _routes.append((forced, methods := list[Method]()))
    try:
        yield methods
    finally:
        _routes.pop()


def ran(method: Method) -> None:
    for _, methods in _routes:
        methods.append(method)


def choose(method: Method, is_cheapest: bool) -> bool:
    return _routes[-1][0].get(method, is_cheapest) if _routes else is_cheapest


def path_cost(n_terms: int, n_alphas: int) -> float:
    return (n_alphas + 10.0) * n_terms * (20 * n_terms + 1000)


def descent_cost(problem: Problem, n_terms: int, n_alphas: int) -> float:
    if isinstance(problem, SparseGramProblem):
        return 300.0 * (n_alphas + 1) * (problem.gram.n_entries + 10 * n_terms)
    return path_cost(n_terms, n_alphas)


def fold_cost(problem: Problem, n_alphas: int) -> float:
    if isinstance(problem, SparseGramProblem):
        return descent_cost(problem, problem.n_terms, n_alphas) + 2.0 * problem.n_rows * n_alphas
    if isinstance(problem, GramProblem):
        return path_cost(problem.n_terms, n_alphas)
    return path_cost(most_active_terms(problem), n_alphas) + 10.0 * READ_COST * problem.rows.design.n_entries


def group_cost(n_rows: Any, width: int) -> Any:
    """Of gathering a group's rows from its table, and taking their moments."""
    return n_rows * float(width * (width + 5 * READ_COST))


def most_active_terms(problem: Problem) -> int:
    """The columns that a path has to hold."""
    return min(problem.n_terms, problem.n_rows) if isinstance(problem, RowProblem) else problem.n_terms


def can_factor(n_terms: int) -> bool:
    return fits_in_memory(40.0 * n_terms**2)


def spectrum_bytes(size: int) -> float:
    return 48.0 * size**2


def step_cost(n_entries: float, n_terms: int) -> float:
    """Of one product with Z.T @ Z from the rows, in Python."""
    return 1e6 + 50 * n_entries + 200 * n_terms


def direct_cost(size: int, n_alphas: int, n_targets: int) -> float:
    """Of ridge from a dense matrix of this side: one reduction, or a factor for each alpha."""
    factoring = 1.0 * size**3 if is_path(n_alphas) else n_alphas * size**3 / 6
    return factoring + (6.0 * n_alphas + 8) * n_targets * size**2


def is_path(n_alphas: int) -> bool:
    """For more than a few alphas, one reduction or Krylov basis is cheaper than a solve for each."""
    return n_alphas > 4


def prefers_products(problem: Problem) -> bool:
    """Whether to solve a side question by conjugate gradients, because there is no Gram matrix to factor."""
    return not isinstance(problem, GramProblem)


def prefers_screening(problem: Problem) -> bool:
    """Whether a lasso path should work on a few columns at a time."""
    return isinstance(problem, RowProblem)


def prefers_factored_descent(design: CentredDesign) -> bool:
    iterative_round = 3 * design.n_rows * design.n_dense + 30 * design.n_sparse_entries
    pays = design.n_terms <= 800 or design.n_terms**2 <= iterative_round
    return choose(Method.FACTORED_DESCENT, pays)


def rounds_before_factoring(problem: Problem, n_terms: int) -> int:
    """The rounds of iterative descent at one alpha that cost as much as factoring so many of the terms."""
    if isinstance(problem, SparseGramProblem):
        n_terms = min(n_terms, len(problem.gram.others))
        least, iterative_round = 30, 1000 * (1 + problem.gram.n_entries)
    else:
        least, iterative_round = 100, 1000 * (1 + problem.rows.design.n_entries * n_terms / problem.n_terms)
    return least + int(n_terms**3 / iterative_round) if can_factor(n_terms) else sys.maxsize


def core_and_runs(gram: SparseGram, is_whole: bool) -> tuple[Indices, list[slice]]:
    """Of the terms that are not eliminated: those to factor together, and the large runs among the others.

    The core has the intercept, the dense terms, and the best connected of the sparse ones. They are as many
    as can be factored for the price of a few products.
    """
    size, edges, core = int((CORE_PRODUCTS * gram.n_entries) ** (1 / 3)), gram.run_edges, gram.others
    if is_whole or len(core) <= size:
        return core, []
    runs: list[slice] = []
    for place in np.argsort(-np.diff(edges), kind="stable")[:_MOST_RUNS].tolist():
        run = slice(*edges[place : place + 2].tolist())
        if run != gram.disjoint and len(core) > size and run.stop - run.start > size / 4:
            core = core[(core < run.start) | (core >= run.stop)]
            runs.append(run)
    dense, sparse = np.split(core, [edges[0] + 1])
    by_length = np.argsort(-np.diff(gram.arrays[0])[sparse], kind="stable")
    return np.append(dense, np.sort(sparse[by_length[: max(size - len(dense), 0)]])), runs


def keeps_sparse_folds(problem: Problem, n_folds: int) -> bool:
    """Whether to keep each fold's sparse Gram matrix for more alphas, targets and l1_ratios."""
    if not isinstance(problem, SparseGramProblem):
        return False
    return fits_in_memory(4.0 * n_folds * (12 * problem.gram.n_entries + 100 * problem.n_terms))


def may_end_early(problem: Problem, spec: PenaltySpec) -> bool:
    """Whether a grid's smallest alphas cost so much that cross-validation should first see if they help."""
    is_nearly_square = max(problem.n_rows / 2, 200) < problem.n_terms <= problem.n_rows
    return problem.has_many_levels or (is_nearly_square and not spec.is_ridge)


def stretches_at_once(problem: Problem, spec: PenaltySpec, n_alphas: int) -> int:
    """How many stretches of so many alphas a fold must solve in one go, for starting it to cost little."""
    if spec.is_ridge and not isinstance(problem, SparseGramProblem):
        # A spectrum serves every alpha. So does a Krylov basis, but the last few decades take most of it.
        return sys.maxsize if spectrum_size(problem, leverages=False) else 24 // n_alphas
    starting = 1e7 + (problem.n_terms**3 / 10 if isinstance(problem, GramProblem) else 0)
    return 1 + int(6 * starting / (fold_cost(problem, n_alphas) - fold_cost(problem, 0)))


def prefers_sparse_traces(problem: SparseGramProblem, spec: PenaltySpec, path: Solution) -> bool:
    """Whether to count degrees of freedom by an elimination at each alpha."""
    cost = len(path.alphas) * (2.0 * len(problem.gram.others) ** 3 + 5000 * problem.gram.n_entries)
    if not can_solve_directly(problem):
        return cost <= direct_cost(_MOST_DIRECT_SIZE, len(path.alphas), 1)
    return not spec.is_ridge or cost <= direct_cost(problem.n_terms, len(path.alphas), 1)


def spectrum_size(problem: Problem, leverages: bool) -> int:
    """The side of the matrix that ridge factors or reduces: the Gram matrix or its dual. 0 if it iterates."""
    if isinstance(problem, GramProblem):
        return problem.n_terms
    if isinstance(problem, SparseGramProblem):
        return 0
    n_rows, n_dense = problem.n_rows, problem.rows.design.n_dense
    pays = n_rows <= n_dense or _steps_like(problem, n_rows, is_path=True) < PATH_STEPS
    pays = pays and fits_in_memory(spectrum_bytes(n_rows))
    return n_rows if leverages or choose(Method.SPECTRUM, pays) else 0


def is_dual(problem: Problem, planned_size: int) -> bool:
    """Whether ridge's direct methods work on the cross-products of the rows."""
    return isinstance(problem, RowProblem) and (planned_size > 0 or problem.n_rows < problem.n_terms)


def direct_size(problem: Problem) -> int:
    return min(problem.n_rows, problem.n_terms) if isinstance(problem, RowProblem) else problem.n_terms


def can_solve_directly(problem: Problem) -> bool:
    """Whether ridge can fall back on a dense matrix, if iterating fails."""
    size = direct_size(problem)
    return choose(Method.SPECTRUM, size <= _MOST_DIRECT_SIZE and fits_in_memory(spectrum_bytes(size)))


def ridge_methods(problem: Problem, planned_size: int, n_alphas: int, weights: Floats) -> set[Method]:
    """Those worth trying, for terms with these ridge weights. `RIDGE_METHODS` has the order."""
    as_path, methods = is_path(n_alphas) and weights.any(), set[Method]()
    if planned_size or can_solve_directly(problem):
        methods |= {Method.DUAL_CHOLESKY if is_dual(problem, planned_size) else Method.CHOLESKY, Method.SVD}
        if as_path:
            methods.add(Method.SPECTRUM)
        elif not isinstance(problem, GramProblem) and trial_steps(problem, is_path=False) >= STEPS:
            methods.add(Method.TRIAL_CONJUGATE_GRADIENTS)
    else:
        methods.add(Method.CONJUGATE_GRADIENTS)
    # Each unpenalised term costs Lanczos a product and a dense row.
    return (
        methods | {Method.LANCZOS}
        if as_path and not planned_size and (weights == 0).sum() <= 100
        else methods
    )


def trial_steps(problem: Problem, is_path: bool) -> int:
    """The steps that a Krylov method may take before a direct one would have been as quick."""
    return _steps_like(problem, direct_size(problem), is_path) if can_solve_directly(problem) else sys.maxsize


def _steps_like(problem: Problem, size: int, is_path: bool) -> int:
    """How many products from the rows cost as much, for each target, as a direct method of this size."""
    design, n_targets = problem.rows.design, len(problem.target_squares)
    direct = direct_cost(size, 100 if is_path else 1, 1) + 200.0 * size**2
    return int(direct / (n_targets * step_cost(design.n_entries, design.n_terms)))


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


def prefers_elimination(data: Dataset) -> bool:
    """Whether least squares should fit within the levels of the largest label column."""
    design = data.design
    if design.n_sparse <= FEWEST_SPARSE_TERMS:
        return design.sparse is not None and choose(Method.ELIMINATION, False)
    n_others = design.n_terms - design.n_disjoint
    saved = _least_squares_cost(design.n_terms) - _least_squares_cost(n_others)
    sweeping = 3e7 + data.n_rows * 150 * (design.entries_per_row + data.n_targets)
    sweeping += 100 * design.n_terms * n_others
    if n_others > design.n_dense:  # each level's row of cross-products is multiplied by itself
        n_levels = design.n_disjoint
        sweeping += 500 * design.n_pairs + 20 * n_levels * min(n_others, design.n_pairs / (4 * n_levels)) ** 2
        sweeping += 1.5 * n_levels * n_others**2  # for the levels' standard errors
    return choose(Method.ELIMINATION, sweeping < saved)


def _least_squares_cost(n_terms: int) -> float:
    return n_terms**2 * (n_terms / 3 + 400)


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
    return n_terms > 0 and choose(Method.BATCH, n_groups >= 3 and n_terms <= 160)


def plan_batches(sizes: Indices, n_terms: int, workers: Workers) -> tuple[list[Indices], float]:
    """Positions in `sizes`, in sets of bounded memory; and the cost of them all.

    The groups of a set are within a factor of two in size, so that padding them costs little.
    """
    cost = group_cost(sizes.sum(), n_terms + 1) + 20.0 * len(sizes) * (n_terms + 1) ** 3
    order = np.argsort(sizes, kind="stable")
    cells = np.cumsum((sizes[order] + 4 * n_terms) * (n_terms + 1))
    most_cells = min(BATCH_CELLS, int(cells[-1]) // workers.threads_for(cost) + 1)
    marks = cells // most_cells + np.frexp(sizes[order])[1]
    return np.split(order, np.flatnonzero(np.diff(marks)) + 1), cost
