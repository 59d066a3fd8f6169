"""Fitted groups that share an encoding, and so predict together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.encoding import Encoding
from fastreg._models.fitted import Fitted


@dataclass(slots=True)
class Cohort:
    encoding: Encoding
    groups: Indices
    coefs: Floats  # members by targets by terms
    intercepts: Floats  # members by targets
    # A member's whole record. For thousands of members, making them all would cost more than the fits.
    state: Callable[[int], Fitted]


def cohorts_of(states: Mapping[int, Fitted]) -> list[Cohort]:
    """From each group's own fit."""
    groups: dict[Encoding, list[int]] = {}
    for group, state in states.items():
        groups.setdefault(state.facts.encoding, []).append(group)
    cohorts = []
    for encoding, members in groups.items():
        own = [states[group] for group in members]
        coefs = np.array([[fit.coefs for fit in state.fits] for state in own])
        intercepts = np.array([[fit.intercept for fit in state.fits] for state in own])
        cohorts.append(Cohort(encoding, np.array(members), coefs, intercepts, own.__getitem__))
    return cohorts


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
