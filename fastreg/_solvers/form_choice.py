"""Whether to hold a problem as dense cross-products, as sparse ones or as its rows, by a whole fit's cost."""

import numpy as np

from fastreg._base import fits_in_memory
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.design import Design
from fastreg._problem.moments import moments_bytes, pass_cost
from fastreg._problem.sparse_gram import expected_entries, most_entries
from fastreg._solvers.costs import (
    CORE_PRODUCTS,
    FEWEST_SPARSE_TERMS,
    PATH_STEPS,
    SPARE_BYTES,
    STEPS,
    Method,
    Workload,
    choose,
    direct_cost,
    is_path,
    path_cost,
    spectrum_bytes,
    step_cost,
)


def form_for(data: Dataset, workload: Workload) -> Method:
    """How to hold a problem: GRAM, SPARSE_GRAM or ROWS."""
    design, n_terms = data.design, data.design.n_terms
    # Leverages need a spectrum whatever it costs, so they take the smaller of the Gram matrix and its dual.
    if workload.leverages and n_terms < data.n_rows and fits_in_memory(spectrum_bytes(n_terms)):
        return Method.GRAM
    form = Method.GRAM if choose(Method.GRAM, _gram_pays(data, workload)) else Method.ROWS
    if workload.leverages or workload.n_alphas == 0:
        return form
    if pays := design.n_sparse > FEWEST_SPARSE_TERMS:
        rival = _gram_cost(data, workload) if form is Method.GRAM else _rows_cost(data, workload)
        pays = _sparse_gram_cost(data, workload, rival) < rival
    return Method.SPARSE_GRAM if choose(Method.SPARSE_GRAM, pays) else form


def _gram_pays(data: Dataset, workload: Workload) -> bool:
    """Against the rows."""
    design, n_rows, n_terms = data.design, data.n_rows, data.design.n_terms
    n_bytes = (4 if workload.n_folds else 2) * moments_bytes(n_terms, data.n_targets)
    room = max(SPARE_BYTES, 2 * design.dense.nbytes) * (1 + workload.all_terms)
    if n_bytes > room or not fits_in_memory(n_bytes):
        return False
    if workload.all_terms and n_terms > max(n_rows, 32):
        return False
    if design.n_sparse > max(FEWEST_SPARSE_TERMS, design.n_dense) and workload.n_alphas:
        return _gram_cost(data, workload) < _rows_cost(data, workload)
    if workload.all_terms:
        return True
    if workload.n_alphas == 1 and not workload.n_folds and n_terms > 160 and data.n_targets == 1:
        return n_rows * n_terms**2 <= 1e7  # about the overhead of a few working sets
    return n_terms <= max(1100 + n_rows / 2, 1.5 * n_rows)


def _gram_cost(data: Dataset, workload: Workload) -> float:
    """This and the next two are for a whole fit on a design that is mostly sparse."""
    n_terms, n_problems = data.design.n_terms, workload.n_folds + 1
    passes = 0.6 * pass_cost(data) * (1 if prefers_one_pass(data, workload.n_folds) else n_problems)
    if workload.all_terms:
        solving = direct_cost(n_terms, workload.n_alphas, data.n_targets)
    else:
        solving = data.n_targets * (path_cost(n_terms, workload.n_alphas) / 3 + n_terms**3 / 2)
    return passes + n_problems * (200.0 * n_terms**2 + solving)


def _sparse_gram_cost(data: Dataset, workload: Workload, rival: float = np.inf) -> float:
    """It stops as soon as it passes the rival's, because counting entries takes a pass itself."""
    design, n_problems = data.design, workload.n_folds + 1
    cost = n_problems * (1e7 + 0.6 * pass_cost(data)) + _scoring(data, workload)
    if cost > rival or not fits_in_memory(48.0 * most_entries(design)):
        return np.inf
    n_others, n_entries = design.n_terms - design.n_disjoint, expected_entries(design)
    summing = 100 * (n_entries + design.n_pairs * (n_others > design.n_dense))
    # Each alpha takes a few products, or many if there are large columns beside the one that is eliminated.
    n_products: float = 5 + 8 * min(n_others**3 / (CORE_PRODUCTS * n_entries), 1)
    if not workload.all_terms:  # they skip the terms that are zero, but those must be checked
        n_products = n_products / 2 + 6
    solving = 12 * n_entries * (n_products + design.n_dense / 20) + 2000 * design.n_terms
    return cost + n_problems * (summing + data.n_targets * _n_solves(workload) * solving)


def _rows_cost(data: Dataset, workload: Workload) -> float:
    design, n_alphas = data.design, workload.n_alphas
    step = step_cost(data.n_rows * design.entries_per_row, design.n_terms)
    if workload.all_terms:
        n_steps = _path_steps(design, n_alphas) if is_path(n_alphas) else STEPS * n_alphas
        iterating = data.n_targets * step * n_steps
        solving = min(iterating, direct_cost(data.n_rows, n_alphas, data.n_targets) + 200.0 * data.n_rows**2)
    else:
        solving = data.n_targets * _n_solves(workload) * 9 * step
    return (workload.n_folds + 1) * (10 * step + solving) + _scoring(data, workload)


def _path_steps(design: Design, n_alphas: int) -> float:
    """Of Lanczos. Sparse terms with like counts have a narrow spectrum, and need fewer."""
    counts = design.entries_by_column
    spread = counts.max() / max(float(np.median(counts)), 1)
    return (PATH_STEPS + 2 * n_alphas) * min(0.4 * max(spread / 10, 1) ** 0.5, 1)


def _n_solves(workload: Workload) -> float:
    """Our own grids often end early. A lone lasso walks down to its alpha, and a lone ridge is polished."""
    return 0.7 * workload.n_alphas + (1.5 if workload.all_terms else 8)


def _scoring(data: Dataset, workload: Workload) -> float:
    """Of held-out rows, which moments make needless."""
    n_fits = workload.n_alphas * data.n_targets if workload.n_folds else 0
    return data.n_rows * n_fits * (50 + 10 * data.design.entries_per_row)


def prefers_one_pass(data: Dataset, n_folds: int) -> bool:
    """Whether to hold every fold's moments at once. Many sparse terms are quicker to sum than to merge."""
    n_bytes = (2 * n_folds + 4) * moments_bytes(data.design.n_terms, data.n_targets)
    if not fits_in_memory(n_bytes) or n_bytes > max(SPARE_BYTES, 10 * data.design.dense.nbytes):
        return False
    merging_and_scoring = 10 * data.design.n_terms**2
    return n_bytes < SPARE_BYTES / 16 or pass_cost(data) > merging_and_scoring
