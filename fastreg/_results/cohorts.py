"""Fitted groups that share an encoding, and so predict together."""

from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fastreg._base import Floats, Indices
from fastreg._data.encoding.terms import Encoding
from fastreg._results.records import Fitted


class Members(NamedTuple):
    """Groups that one record covers: a single group, or some of a batch."""

    groups: Indices
    fitted: Fitted
    places: Indices | None = None  # in the batch

    def stacked(self, figure: str) -> Floats:
        """Groups by targets, and for "coefs", by terms."""
        by_target = np.array([getattr(fit, figure) for fit in self.fitted.fits])
        return by_target[None] if self.places is None else by_target.swapaxes(0, 1)[self.places]


class Cohort:
    def __init__(self, parts: list[Members]) -> None:
        self.encoding, self._parts = parts[0].fitted.info.encoding, parts
        self.groups = np.concatenate([part.groups for part in parts])
        self.coefs = np.concatenate([part.stacked("coefs") for part in parts])
        self.intercepts = np.concatenate([part.stacked("intercept") for part in parts])
        self._ends = list(accumulate(len(part.groups) for part in parts))

    def fitted(self, member: int) -> Fitted:
        """Made on request: for thousands of members, making every record would cost more than the fits."""
        _, fitted, places = self._parts[part := bisect(self._ends, member)]
        return fitted if places is None else fitted.member(places[member - self._ends[part]])


def cohorts_of(parts: Iterable[Members]) -> list[Cohort]:
    by_encoding: dict[Encoding, list[Members]] = {}
    for part in parts:
        by_encoding.setdefault(part.fitted.info.encoding, []).append(part)
    return list(map(Cohort, by_encoding.values()))


def all_terms(cohorts: list[Cohort]) -> list[str]:
    """Every term once. One that the widest cohort lacks comes after the term that it follows in its own."""
    # A linked list, with None at both ends.
    following: dict[str | None, str | None] = {None: None}
    for cohort in sorted(cohorts, key=lambda cohort: (-cohort.encoding.n_terms, -cohort.groups.min())):
        last = None
        for term in cohort.encoding.terms:
            if term not in following:
                following[term], following[last] = following[last], term
            last = term
    terms, after = [], following[None]
    while after is not None:
        terms.append(after)
        after = following[after]
    return terms
