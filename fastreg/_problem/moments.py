"""Mergeable moments: all that any fit needs to know about tall data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fastreg._base import READ_COST, Floats, Indices, Workers, fits_in_memory, require_memory
from fastreg._data.dataset import Dataset
from fastreg._kernels.accumulator import merge_products, sum_moments

_SPARSE_PRODUCT_COST = 30


@dataclass(slots=True)
class Moments:
    """Of the columns [X y] over one set of rows; or over many, when every field has one more first axis."""

    weight: Floats
    # The mean is origin + offset. Kept apart, they hold the digits that a mean of 1e9 would round away.
    origin: Floats
    offset: Floats
    squares: Floats  # sum(w * (column - mean) ** 2)
    products: Floats  # centred [X y].T @ (w * X)

    def __getitem__(self, at: int) -> Moments:
        """One set of a stack."""
        return Moments(self.weight[at], self.origin[at], self.offset[at], self.squares[at], self.products[at])

    @property
    def n_terms(self) -> int:
        return self.products.shape[-1]

    @property
    def means(self) -> Floats:
        return self.origin + self.offset

    def means_from(self, origin: Floats, offset: Floats | float = 0.0) -> Floats:
        """means - (origin + offset), without rounding either sum."""
        return (self.origin - origin) + (self.offset - offset)

    def merge(self, other: Moments, sign: float = 1.0) -> Moments:
        """The moments of both sets of rows (Chan, Golub and LeVeque). Sign -1 takes `other` back out."""
        weight = self.weight + sign * other.weight
        share = sign * float(other.weight / weight)
        gap, scale = other.means_from(self.origin, self.offset), float(self.weight) * share
        squares = self.squares + sign * other.squares + gap * gap * scale
        products = merge_products(self.products, other.products, sign, gap, scale)
        return Moments(weight, self.origin, self.offset + share * gap, squares, products)

    def about_zero(self) -> Moments:
        """Uncentred moments, for a model without an intercept."""
        means, zeros = self.means, np.zeros_like(self.origin)
        weight = self.weight[..., None]
        outer = means[..., :, None] * means[..., None, : self.n_terms] * weight[..., None]
        squares = self.squares + means * means * weight
        return Moments(self.weight, zeros, zeros, squares, self.products + outer)


def moments_bytes(n_terms: int, n_targets: int) -> float:
    return 8.0 * n_terms * (n_terms + n_targets)


def moments_of(data: Dataset, workers: Workers) -> Moments:
    """One pass, with the rows shared between threads."""
    shares = workers.split(data.n_rows, pass_cost(data), 8.0 * data.design.n_terms**2)
    return reduce(Moments.merge, moments_by_set(data, [0] + [own.stop for own in shares], workers))


def moments_by_set(data: Dataset, edges: Indices | list[int], workers: Workers) -> list[Moments]:
    """The moments of each run of the data's rows, edges[i]:edges[i + 1]."""
    stacks = stacked_moments(data, edges, workers)
    for stack in stacks:
        data.require_finite(stack.squares)
    return [stack[index] for stack in stacks for index in range(len(stack.weight))]


def stacked_moments(data: Dataset, edges: Indices | list[int], workers: Workers) -> list[Moments]:
    """The same in consecutive stacks, one from each thread, and not checked for NaN."""
    design, n_sets, cost = data.design, len(edges) - 1, pass_cost(data)
    if not fits_in_memory(n_bytes := n_sets * moments_bytes(design.n_terms, data.n_targets)):
        remedy = "Leave out columns with very many labels, or use a penalised model on data held in memory."
        require_memory(n_bytes, f"The cross-products of {design.n_terms:,} terms", remedy)
    sparse = None if design.sparse is None else (*design.by_row, design.n_sparse)
    arrays = design.dense, sparse, data.arguments.targets, data.arguments.weights

    def sum_share(share: slice) -> Moments:
        return Moments(*sum_moments(arrays, data.rows, edges[share.start : share.stop + 1], workers.control))

    return workers.map(sum_share, workers.split(n_sets, cost), cost)


def all_but_one(folds: Sequence[Moments]) -> tuple[Callable[[int], Moments], Moments]:
    """For any of two or more folds, the moments of all the others; and the moments of all."""
    total = reduce(Moments.merge, folds)
    if _none_dominates(folds, total):
        return lambda fold: total.merge(folds[fold], sign=-1.0), total
    # Merged, not subtracted from the total: a column that is constant outside one fold must stay exactly so.
    others = [folds[-1]]
    for fold in folds[-2:0:-1]:
        others.append(fold.merge(others[-1]))
    others.reverse()
    before = folds[0]
    for index in range(1, len(others)):
        others[index] = before.merge(others[index])
        before = before.merge(folds[index])
    return [*others, before].__getitem__, total


def _none_dominates(folds: Sequence[Moments], total: Moments) -> bool:
    """Whether taking any one fold out of the total would cancel no more than a few bits."""
    weights = np.array([fold.weight for fold in folds])[:, None]
    shares = weights / total.weight
    if shares.max() > 0.75:
        return False
    gaps = np.array([fold.means_from(total.origin, total.offset) for fold in folds])
    removed = np.array([fold.squares for fold in folds]) + gaps * gaps * (weights / (1 - shares))
    return bool((removed <= 0.9 * total.squares).all())


def pass_cost(data: Dataset) -> float:
    per_row = data.design.entries_per_row
    entries, sparse_entries = per_row + data.n_targets, per_row - data.design.dense.shape[1]
    return data.n_rows * entries * (entries + READ_COST + _SPARSE_PRODUCT_COST * sparse_entries)
