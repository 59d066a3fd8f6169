"""Mergeable moments: all that any fit needs to know about tall data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.memory import require_memory
from fastreg._fitting.sample import Sample, require_finite
from fastreg._fitting.workers import READ_COST, Workers
from fastreg._kernels.moments import merge_products, sum_moments

_SPARSE_PRODUCT_COST = 30


@dataclass(slots=True)
class Moments:
    """Of the columns [X y] over one set of rows; or over many, when every field has one more first axis."""

    weight: Floats
    # The mean is origin + offset. Apart, they keep the digits that a mean of 1e9 would round away.
    origin: Floats
    offset: Floats
    squares: Floats  # sum(w * (column - mean) ** 2)
    products: Floats  # centred [X y].T @ (w * X)

    def __getitem__(self, sets: int | slice | Indices | None) -> "Moments":
        """Some sets of a stack. None makes a stack of one."""
        return Moments(
            self.weight[sets], self.origin[sets], self.offset[sets], self.squares[sets], self.products[sets]
        )

    @property
    def n_terms(self) -> int:
        return self.products.shape[-1]

    @property
    def means(self) -> Floats:
        return self.origin + self.offset

    def merge(self, other: "Moments", sign: float = 1.0) -> "Moments":
        """The moments of both sets of rows (Chan, Golub and LeVeque). Sign -1 takes `other` back out."""
        weight = self.weight + sign * other.weight
        share = sign * float(other.weight / weight)
        gap = (other.origin - self.origin) + (other.offset - self.offset)
        scale = float(self.weight) * share
        return Moments(
            weight,
            self.origin,
            self.offset + share * gap,
            self.squares + sign * other.squares + gap * gap * scale,
            merge_products(self.products, other.products, sign, gap, scale),
        )

    def about_zero(self) -> "Moments":
        """Uncentred moments, for a model without an intercept."""
        means, zeros = self.means, np.zeros_like(self.origin)
        weight = self.weight[..., None]
        outer = means[..., :, None] * means[..., None, : self.n_terms] * weight[..., None]
        squares = self.squares + means * means * weight
        return Moments(self.weight, zeros, zeros, squares, self.products + outer)


def moments_bytes(n_terms: int, n_targets: int) -> float:
    return 8.0 * n_terms * (n_terms + n_targets)


def moments_of(sample: Sample, workers: Workers) -> Moments:
    """One pass, with the rows shared between threads."""
    cost = pass_cost(sample)
    shares = workers.split(sample.n_rows, cost, 8.0 * sample.design.n_terms**2)
    edges = np.array([0] + [share.stop for share in shares])
    return reduce(Moments.merge, moments_by_set(sample, edges, workers))


def moments_by_set(sample: Sample, edges: Indices, workers: Workers) -> list[Moments]:
    """The moments of each run of the sample's rows, edges[i]:edges[i + 1]."""
    stacks = stacked_moments(sample, edges, workers)
    for stack in stacks:
        require_finite(stack.squares)
    return [stack[index] for stack in stacks for index in range(len(stack.weight))]


def stacked_moments(sample: Sample, edges: Indices, workers: Workers) -> list[Moments]:
    """The same in consecutive stacks, one from each thread, and not checked for NaN."""
    design, n_sets, cost = sample.design, len(edges) - 1, pass_cost(sample)
    require_memory(
        n_sets * moments_bytes(design.n_terms, sample.targets.shape[1]),
        f"The cross-products of {design.n_terms:,} terms",
        "Leave out columns with very many labels, or use a penalised model on data held in memory.",
    )
    sparse = None
    if design.sparse is not None:
        block = design.sparse.tocsr()
        starts, columns = block.indptr.astype(np.intp, copy=False), block.indices.astype(np.intc, copy=False)
        sparse = (*map(np.ascontiguousarray, (starts, columns, block.data)), block.shape[1])

    def sum_share(share: slice) -> Moments:
        own_edges = edges[share.start : share.stop + 1]
        arrays = (design.dense, sparse, sample.targets, sample.weights, sample.rows, own_edges)
        return Moments(*sum_moments(*arrays, workers.control))

    return workers.map(sum_share, workers.split(n_sets, cost), cost)


def all_but_one(folds: Sequence[Moments]) -> tuple[Callable[[int], Moments], Moments]:
    """For any of two or more folds, the moments of all the others; and the moments of all."""
    total = reduce(Moments.merge, folds)
    if _none_dominates(folds, total):
        return lambda fold: total.merge(folds[fold], sign=-1.0), total
    # Three times the work and memory, but a column that is constant outside one fold stays exactly so.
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
    gaps = np.array([fold.origin for fold in folds]) - total.origin
    gaps += np.array([fold.offset for fold in folds]) - total.offset
    removed = np.array([fold.squares for fold in folds]) + gaps * gaps * (weights / (1 - shares))
    return bool((removed <= 0.9 * total.squares).all())


def pass_cost(sample: Sample) -> float:
    entries = sample.entries_per_row + sample.targets.shape[1]
    sparse_entries = sample.entries_per_row - sample.design.dense.shape[1]
    return sample.n_rows * entries * (entries + READ_COST + _SPARSE_PRODUCT_COST * sparse_entries)
