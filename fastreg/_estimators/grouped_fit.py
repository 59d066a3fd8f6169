"""`fit_groups`: the estimator's own `_solve`, on batches of groups where it can, and on each of the rest."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import WORTH_THREADS, ConvergenceWarning, Indices, Workers, counted, quoted, warn
from fastreg._base.types import ColumnName, RowValues, Shaped
from fastreg._data.encoding.terms import Encoding
from fastreg._data.groups import Grouping
from fastreg._data.tables.table import in_memory, take_rows
from fastreg._estimators.base import Estimator
from fastreg._estimators.cross_validated import CrossValidated
from fastreg._estimators.grouped_models import GroupedModels, require_table
from fastreg._estimators.linear_regression import LinearRegression
from fastreg._estimators.training.training_sets import Batched, InMemory, Request
from fastreg._results.records import Fitted, Members, cohorts_of
from fastreg._solvers import costs
from fastreg._solvers.costs import Method


def fit_groups(
    estimator: Estimator,
    table: Shaped,
    y: RowValues,
    by: ColumnName | list[ColumnName],
    sample_weight: RowValues = None,
    groups: RowValues = None,
    clusters: RowValues = None,
) -> GroupedModels:
    """Fit a copy of an estimator to each group of a table's rows.

    Each model equals a plain fit on its group's rows, without the `by` columns. A group that cannot be
    fitted is left out, with one warning for all; its reason is in the result's `failures`.

    Parameters
    ----------
    estimator : any of fastreg's estimators
        It is not changed.
    table : pandas, polars or Arrow table
    y, sample_weight, groups, clusters
        As in the estimator's `fit`. Only cross-validation takes `groups`, and only least squares `clusters`.
    by : column name, or list of column names
        Each distinct value, or combination of values, is the key of a group.

    Returns
    -------
    GroupedModels

    Examples
    --------
    >>> import pandas as pd
    >>> import fastreg as fr
    >>> table = pd.DataFrame({"price": [1, 2, 3, 4, 5, 6], "store": list("ababab")})
    >>> table["sales"] = [19.2, 20.9, 14.8, 17.1, 11.0, 13.0]
    >>> models = fr.fit_groups(fr.LinearRegression(), table, "sales", by="store")
    >>> models.coefficients["price"].round(3).to_dict()
    {'a': -2.05, 'b': -1.975}
    """
    _require_plain_estimator(estimator)
    template = type(estimator)(**estimator._settings())
    if not isinstance(template, CrossValidated):
        if groups is not None:
            raise ValueError("groups keeps rows together in cross-validation. For a model each, use by.")
    elif isinstance(template.cv, Iterator):
        template.cv = list(template.cv)  # every group needs the pairs
    if clusters is not None and not isinstance(template, LinearRegression):
        raise ValueError("clusters is for the standard errors of LinearRegression.")
    request = template._request(
        {"y": y, "sample_weight": sample_weight, "groups": groups, "clusters": clusters}
    )
    table = in_memory(table)
    grouping = Grouping(require_table(table), by, request.given, request.encoder, request.coding)
    # The threads share out groups. Within one, work is serial, and keeps a count of steps of its own.
    with Workers(template.n_jobs, template.progress) as workers, Workers(1) as serial:
        workers.begin_stage(len(grouping.sizes), "groups")
        fitter = _Fitter(template, request, grouping, table, workers, serial)
        batches = list(fitter.batches()) if template._solves_batches and not request.needs_rows else []
        remaining = np.ones(len(grouping.sizes), dtype=bool)
        for batch in batches:
            remaining[batch.groups] = False
        outcomes = fitter.singles(np.flatnonzero(remaining))
    singles = [Members(np.array([group]), own) for group, own in outcomes.items() if isinstance(own, Fitted)]
    cohorts = cohorts_of(batches + singles)
    failures = {group: reason for group, reason in outcomes.items() if isinstance(reason, str)}
    if not cohorts:
        raise ValueError(f"No group could be fitted. For {quoted([grouping.keys[0]])}: {failures[0]}")
    if failures:
        first = min(failures)
        warn(
            f"{len(failures):,} of {counted(len(grouping.sizes), 'group')} could not be fitted, and will be "
            f"predicted as NaN. See .failures. For {quoted([grouping.keys[first]])}: {failures[first]}"
        )
    tol, gaps = getattr(template, "tol", 0), [single.fitted.worst_gap for single in singles]
    if n_missed := sum(not gap <= tol for gap in gaps):
        warn(
            f"{type(template).__name__} missed tol={tol:g} in {counted(n_missed, 'group')}, with "
            f"relative duality gaps of up to {np.max(gaps):.2g}. Raise max_iter or tol.",
            ConvergenceWarning,
        )
    return GroupedModels(template, grouping.keys, cohorts, failures)


def _require_plain_estimator(estimator: Any) -> None:
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be one of fastreg's, such as Lasso(), not {quoted([estimator])}.")
    kind = type(estimator)
    if (
        kind.fit not in (Estimator.fit, CrossValidated.fit, LinearRegression.fit)
        or kind.predict is not Estimator.predict
    ):
        raise TypeError(
            f"{kind.__name__} has a fit or predict of its own, which fit_groups would not call. "
            "Fit it in a loop over the groups."
        )


class _Fitter(NamedTuple):
    estimator: Estimator
    request: Request
    grouping: Grouping
    table: Any  # as the caller gave it
    workers: Workers
    serial: Workers

    def batches(self) -> Iterator[Members]:
        """The groups that share an encoding, and that the solvers' first methods settle."""
        for alike in self.grouping.alike():
            encoding = self.grouping.shared_encoding(alike) if costs.prefers_batch(len(alike)) else None
            if encoding is not None and costs.prefers_batch(len(alike), encoding.n_terms):
                shares, cost = costs.plan_batches(self.grouping.sizes[alike], encoding.n_terms, self.workers)
                batches = [alike[share] for share in shares]
                yield from filter(None, self.workers.map(partial(self._batch, encoding), batches, cost))

    def singles(self, groups: Indices) -> dict[int, Fitted | str]:
        """Each group's record, or the reason that it has none."""
        width = self.grouping.n_columns
        paths = 10 * costs.path_cost(width, 100) if isinstance(self.estimator, CrossValidated) else 0.0
        cost = costs.group_cost(self.grouping.sizes[groups], width) + paths
        is_large = cost > WORTH_THREADS
        small, large = groups[~is_large].tolist(), groups[is_large].tolist()
        outcomes = [*map(self._single, small), *self.workers.map(self._single, large, cost[is_large].sum())]
        return dict(zip(small + large, outcomes, strict=True))

    def _batch(self, encoding: Encoding, groups: Indices) -> Members | None:
        costs.ran(Method.BATCH)
        # NaN, overflow or an error leaves a group unsettled. Its own fit then says what is wrong.
        with np.errstate(all="ignore"), suppress(ValueError, MemoryError):
            data, sizes = self.grouping.batch(groups, encoding), self.grouping.sizes[groups]
            fitted = self.estimator._solve(training := Batched(data, sizes, self.request, self.serial))
            if len(places := np.flatnonzero(training.batch.is_settled)):
                self.workers.advance(len(places))
                return Members(groups[places], fitted, places)
        return None

    def _single(self, group: int) -> Fitted | str:
        costs.ran(Method.SINGLE_GROUP)
        try:
            data, splitting = self.grouping.dataset(group), self.request.splitting
            if splitting is not None and hasattr(splitting.splitter, "split"):
                # A splitter is given the group's rows in the caller's own library.
                data.provenance.X = take_rows(self.table, self.grouping.rows(group))
            return self.estimator._solve(InMemory(data, self.request, self.serial))
        except (ValueError, MemoryError) as error:
            return str(error)
        finally:
            self.workers.advance(1)
