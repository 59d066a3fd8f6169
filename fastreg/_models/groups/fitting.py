"""`fit_groups`: compiled batches where they give a plain fit's answer, and plain fits for the rest."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.errors import ConvergenceWarning, counted, quoted, warn
from fastreg._data.table import in_memory, take_rows
from fastreg._fitting.lasso import path_cost
from fastreg._fitting.workers import Workers
from fastreg._models.estimators.base import Estimator
from fastreg._models.estimators.cross_validated import CrossValidated
from fastreg._models.estimators.penalised import Penalised
from fastreg._models.fitted import Fitted
from fastreg._models.groups.cohorts import cohorts_of
from fastreg._models.groups.grouping import Grouping, reading_cost
from fastreg._models.groups.models import GroupedModels, require_table
from fastreg._models.groups.stacking import fit_stacked
from fastreg._models.training.held import HeldTraining
from fastreg._models.training.request import Request

# A smaller fit spends its time in Python, where threads only get in each other's way.
_WORTH_A_THREAD = 3e7


def fit_groups(
    estimator: Estimator, table: Any, y: Any, by: Any, sample_weight: Any = None, groups: Any = None
) -> GroupedModels:
    """Fit a copy of `estimator` to the rows of each distinct value of `by`, a column name or a list of them.

    Each model equals a plain fit on its group's rows, without the `by` columns. `y`, `sample_weight` and,
    for the CV classes, `groups` are as in `fit`. A group that cannot be fitted is left out, with one warning
    for all; its reason is in the result's `failures`.
    """
    _require_plain_estimator(estimator)
    template = estimator._template()
    request = _request(template, y, sample_weight, groups)
    grouping = Grouping(require_table(table := in_memory(table)), by, request)
    # The threads share out groups. Within one, work is serial, and keeps a count of steps of its own.
    with Workers(template.n_jobs, template.progress) as workers, Workers(1) as serial:
        workers.begin_stage(len(grouping.sizes), "groups")
        can_stack = not isinstance(template, CrossValidated)
        cohorts, gaps = fit_stacked(template, request, grouping, workers, serial) if can_stack else ([], [])
        remaining = np.ones(len(grouping.sizes), dtype=bool)
        for cohort in cohorts:
            remaining[cohort.groups] = False
        fit = partial(_fit_plainly, template, request, grouping, table, serial)
        outcomes = _fit_each(fit, np.flatnonzero(remaining), _costs(template, grouping), workers)
    states = {group: state for group, state in outcomes.items() if isinstance(state, Fitted)}
    cohorts += cohorts_of(states)
    failures = {group: reason for group, reason in outcomes.items() if isinstance(reason, str)}
    if not cohorts:
        raise ValueError(f"No group could be fitted. For {quoted([grouping.keys[0]])}: {failures[0]}")
    if failures:
        first = min(failures)
        warn(
            f"{len(failures):,} of {counted(len(grouping.sizes), 'group')} could not be fitted, and will be "
            f"predicted as NaN. See .failures. For {quoted([grouping.keys[first]])}: {failures[first]}"
        )
    if isinstance(template, Penalised):
        _check_gaps(template, gaps + [state.worst_gap for state in states.values()])
    return GroupedModels(template, grouping.keys, cohorts, failures)


def _require_plain_estimator(estimator: Any) -> None:
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be one of fastreg's, such as Lasso(), not {quoted([estimator])}.")
    kind = type(estimator)
    if kind.fit not in (Estimator.fit, CrossValidated.fit) or kind.predict is not Estimator.predict:
        raise TypeError(
            f"{kind.__name__} has a fit or predict of its own, which fit_groups would not call. "
            "Fit it in a loop over the groups."
        )


def _request(estimator: Estimator, y: Any, sample_weight: Any, groups: Any) -> Request:
    if not isinstance(estimator, CrossValidated):
        if groups is not None:
            raise ValueError("groups keeps rows together in cross-validation. For a model each, use by.")
        return estimator._request(y, sample_weight)
    if isinstance(estimator.cv, Iterator):
        estimator.cv = list(estimator.cv)  # every group needs the pairs
    return estimator._request(y, sample_weight, groups)


def _fit_plainly(
    estimator: Estimator, request: Request, grouping: Grouping, table: Any, workers: Workers, group: int
) -> Fitted | str:
    try:
        # A splitter is given the group's rows in the caller's own library.
        is_split = request.splitting is not None and hasattr(request.splitting.splitter, "split")
        X = take_rows(table, grouping.rows(group)) if is_split else grouping.table
        return estimator._solve(HeldTraining(X, grouping.dataset(group), request, workers))
    except (ValueError, MemoryError) as error:
        return str(error)


def _costs(estimator: Estimator, grouping: Grouping) -> Floats:
    """Of each group's plain fit: its moments and, under cross-validation, about ten paths."""
    width = grouping.n_columns
    paths = 10 * path_cost(width, 100) if isinstance(estimator, CrossValidated) else 0.0
    return reading_cost(grouping.sizes, width) + paths


def _fit_each(
    fit: Callable[[int], Fitted | str], groups: Indices, costs: Floats, workers: Workers
) -> dict[int, Fitted | str]:
    def counted_fit(group: int) -> tuple[int, Fitted | str]:
        outcome = fit(group)
        workers.advance(1)
        return group, outcome

    is_large = costs[groups] > _WORTH_A_THREAD
    small, large = groups[~is_large].tolist(), groups[is_large].tolist()
    return dict([*map(counted_fit, small), *workers.map(counted_fit, large, costs[large].sum())])


def _check_gaps(estimator: Penalised, gaps: list[float]) -> None:
    """One warning speaks for all the groups."""
    if n_missed := sum(not gap <= estimator.tol for gap in gaps):
        warn(
            f"{type(estimator).__name__} missed tol={estimator.tol:g} in {counted(n_missed, 'group')}, with "
            f"relative duality gaps of up to {np.max(gaps):.2g}. Raise max_iter or tol.",
            ConvergenceWarning,
        )
