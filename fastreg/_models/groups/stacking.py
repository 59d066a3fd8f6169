"""Fits groups that share an encoding in compiled batches, at a given penalty or with none."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.design import Design, Indices
from fastreg._data.encoding import Encoding
from fastreg._fitting import stacked
from fastreg._fitting.least_squares import INTERCEPT
from fastreg._fitting.sample import Sample
from fastreg._fitting.stacked import Stack, StackedFit
from fastreg._fitting.workers import Workers
from fastreg._models.estimators.base import Estimator
from fastreg._models.estimators.fixed_penalty import FixedPenalty
from fastreg._models.fitted import Facts, Fitted, Inference, Penalty, TargetFit
from fastreg._models.groups.cohorts import Cohort
from fastreg._models.groups.grouping import Grouping, reading_cost
from fastreg._models.training.held import HeldTraining
from fastreg._models.training.request import Request

_FEWEST_GROUPS = 3

# By name, arrays whose first axis is the groups. Those over terms are in term order.
Figures = dict[str, np.ndarray]


class _Batch(NamedTuple):
    figures: Figures
    penalties: list[Penalty] | None  # for each target


@dataclass(slots=True)
class _Members:
    """Makes the record of any one group of a cohort, when it is asked for."""

    encoding: Encoding
    target_names: list[Any] | None
    single_target: bool
    fit_intercept: bool
    penalties: list[Penalty] | None  # None for least squares
    figures: Figures

    def state(self, member: int) -> Fitted:
        own = {name: values[member] for name, values in self.figures.items()}
        facts = Facts(
            self.encoding,
            self.target_names,
            self.single_target,
            self.fit_intercept,
            n_rows=int(own["n_rows"]),
            n_dropped=0,
            weight=float(own["weight"]),
            term_squares=own["term_squares"],
            target_squares=own["target_squares"],
        )
        return Fitted(facts, [self._fit(own, target) for target in range(facts.n_targets)])

    def _fit(self, own: Figures, target: int) -> TargetFit:
        intercept, gap, rounds, squares = (
            own[name].item(target) for name in ("intercepts", "gaps", "rounds", "residual_squares")
        )
        fit = TargetFit(own["coefs"][target], intercept, gap, int(rounds), squares)
        if self.penalties is not None:
            fit.penalty = self.penalties[target]
        else:
            # Any other dependence sends a group to a plain fit.
            constant = np.flatnonzero(own["term_squares"] == 0).tolist()
            aliased = {term: [INTERCEPT] if own["has_mean"][term] else [] for term in constant}
            fit.inference = Inference(own["unit_errors"], aliased, own["residual_quantiles"][target])
        return fit


def fit_stacked(
    estimator: Estimator, request: Request, grouping: Grouping, workers: Workers, serial: Workers
) -> tuple[list[Cohort], list[float]]:
    """The groups that can be fitted this way, and their duality gaps."""
    cohorts, gaps = [], []
    for alike in grouping.alike():
        encoding = grouping.shared_encoding(alike) if len(alike) >= _FEWEST_GROUPS else None
        if encoding is None or not 0 < encoding.n_terms <= stacked.MOST_TERMS:
            continue
        fit = partial(_fit_batch, estimator, request, grouping, encoding, serial)
        try:
            figures, penalties = _fit_alike(fit, alike, grouping.sizes[alike], encoding.n_terms, workers)
        except (ValueError, MemoryError):
            continue  # such as a bound on a level that these groups lack: plain fits will report it
        if len(groups := figures["groups"]):
            names, single = grouping.arguments.target_names, grouping.arguments.single_target
            members = _Members(encoding, names, single, request.fit_intercept, penalties, figures)
            cohorts.append(Cohort(encoding, groups, figures["coefs"], figures["intercepts"], members.state))
            gaps += figures["gaps"].max(axis=1).tolist()
            workers.advance(len(groups))
    return cohorts, gaps


def _fit_alike(
    fit: Callable[[Indices], _Batch], groups: Indices, sizes: Indices, n_terms: int, workers: Workers
) -> _Batch:
    width = n_terms + 1
    cost = reading_cost(sizes.sum(), width) + 20.0 * len(sizes) * width**3
    shares = stacked.batches(sizes, n_terms, workers.threads_for(cost))
    parts, penalties = zip(*workers.map(fit, [groups[share] for share in shares], cost), strict=True)
    return _Batch({name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, penalties[0])


def _fit_batch(
    estimator: Estimator,
    request: Request,
    grouping: Grouping,
    encoding: Encoding,
    workers: Workers,
    groups: Indices,
) -> _Batch:
    dataset, edges = grouping.stack(groups, encoding), np.append(0, grouping.sizes[groups].cumsum())
    sample, penalties = Sample(dataset.design, dataset.targets, dataset.weights), None
    # NaN and overflow are expected: they mark the groups that need a plain fit.
    with np.errstate(all="ignore"):
        stack = Stack.of(sample, edges, request.fit_intercept, workers)
        training = HeldTraining(grouping.table, dataset, request, workers)
        if isinstance(estimator, FixedPenalty):
            objective, penalties = estimator._penalties(training)
            fits = [
                stacked.penalised(stack, objective, target, penalty.alpha, penalty.relax, workers)
                for target, penalty in enumerate(penalties)
            ]
            for target, fit in enumerate(fits):
                stacked.mend_squares(stack, sample, edges, target, fit)
        else:
            fits = stacked.least_squares(stack, sample, edges, training.precisions())
        figures = _figures(stack, fits, dataset.design) | {"groups": groups[stack.runs]}
    solved = np.all([fit.solved for fit in fits], axis=0) & np.isfinite(figures["intercepts"]).all(axis=1)
    return _Batch({name: values[solved] for name, values in figures.items()}, penalties)


def _figures(stack: Stack, fits: list[StackedFit], design: Design) -> Figures:
    moments, n_terms = stack.moments, stack.n_terms
    figures = {
        "n_rows": stack.n_rows,
        "weight": moments.weight,
        "term_squares": design.to_term_order(moments.squares[:, :n_terms]),
        "target_squares": moments.squares[:, n_terms:],
        "coefs": design.to_term_order(np.stack([fit.coefs for fit in fits], axis=1)),
        "intercepts": np.stack(
            [stack.intercepts(target, fit.coefs) for target, fit in enumerate(fits)], axis=1
        ),
    }
    for name in ("gaps", "rounds", "residual_squares", "residual_quantiles"):
        if getattr(fits[0], name) is not None:
            figures[name] = np.stack([getattr(fit, name) for fit in fits], axis=1)
    if (errors := fits[0].unit_errors) is not None:
        figures["unit_errors"] = np.hstack([errors[:, :1], design.to_term_order(errors[:, 1:])])
        figures["has_mean"] = design.to_term_order(moments.means[:, :n_terms] != 0)
    return figures
