"""Residuals from the rows themselves, which keep the digits that cross-products lose by squaring."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from fastreg._base import EVERYTHING, Floats, Selection, Workers, as_indices, lazy, require_memory, row_blocks
from fastreg._data.dataset import Dataset
from fastreg._kernels.lapack import qr_triangle
from fastreg._problem.centred_design import CentredDesign

BLOCK_ROWS = 2**17


class CentredRows:
    """[Z y] = ([X y] - centres) * root_weights[:, None], for the rows of a dataset.

    Any matrix with the same cross-products gives the same residual squares and gradients. So the QR
    triangle of a stream's rows stands in for them, once they are gone.
    """

    def __init__(self, data: Dataset, centres: Floats, workers: Workers) -> None:
        self.data, self.centres, self.workers, self.n_terms = data, centres, workers, data.design.n_terms

    @lazy
    def design(self) -> CentredDesign:
        return CentredDesign.of(self.data, self.centres[: self.n_terms], self.workers)

    def targets(self, which: int | slice = EVERYTHING) -> Floats:
        """One target, or several as rows."""
        centred = self.data.arguments.targets[self.data.rows, which] - self.centres[self.n_terms :][which]
        return np.ascontiguousarray(centred.T * self.design.root_weights)

    def part(self, rows: slice) -> "CentredRows":
        is_whole = rows.start == 0 and rows.stop >= self.data.n_rows
        return self if is_whole else CentredRows(self.data.take(rows), self.centres, self.workers)

    def blocks(self, length: int = BLOCK_ROWS) -> Iterator["CentredRows"]:
        """Consecutive rows, few enough at a time that a pass needs little memory."""
        return (self.part(slice(start, start + length)) for start in range(0, self.data.n_rows, length))

    def residuals(self, target: int | slice, columns: Selection, coefs: Floats) -> Floats:
        """Weighted residuals, a row for each row of coefficients."""
        return self.targets(target) - self.design.take(columns).combine(coefs)

    def neg_gradient(self, target: int | slice, columns: Selection, coefs: Floats) -> tuple[Floats, Floats]:
        """As `Problem.neg_gradient`."""
        residuals = self.residuals(target, columns, coefs)
        return self.design.correlate(residuals), np.square(residuals).sum(axis=1)

    def residual_squares(self, target: int | None, columns: Selection, coefs: Floats) -> Floats:
        """For each row of coefficients. A target of None is all zeros."""
        design = self.design.take(as_indices(columns, self.n_terms))
        values = 0.0 if target is None else self.targets(target)
        blocks = row_blocks(len(coefs), design.n_rows, least_rows=10)
        return np.concatenate([np.square(design.combine(coefs[own]) - values).sum(axis=1) for own in blocks])

    @lazy
    def triangle(self) -> Floats:
        """R of the QR factorisation of [Z y]."""
        n_rows, width = self.data.n_rows, len(self.centres)
        blocks, cost = row_blocks(n_rows, width, least_rows=4 * width), 4.0 * n_rows * width**2
        self._require_room(min(n_rows, blocks[0].stop + width))

        def absorb(triangle: Floats, rows: slice) -> Floats:
            return joint_triangle(self.workers, triangle, self.part(rows)._to_array())

        def factor_share(share: slice) -> Floats:
            return reduce(absorb, blocks[share], np.empty((0, width)))

        shares = self.workers.map(factor_share, self.workers.split(len(blocks), cost), cost)
        return shares[0] if len(shares) == 1 else joint_triangle(self.workers, *shares)

    def root(self) -> Floats:
        """A short matrix with the cross-products of [Z y]: the triangle, unless the rows are as few."""
        if self.data.n_rows > len(self.centres):
            return self.triangle
        self._require_room(self.data.n_rows)
        return self._to_array()

    def _to_array(self) -> Floats:
        return np.hstack([self.design.to_array(), self.targets().T])

    def _require_room(self, n_rows: int) -> None:
        purpose = f"A QR factorisation of {self.n_terms:,} nearly dependent terms"
        remedy = "Remove redundant columns, or use a larger ridge penalty."
        require_memory(24.0 * len(self.centres) * n_rows, purpose, remedy)


def joint_triangle(workers: Workers, *blocks: Floats) -> Floats:
    """R of the QR factorisation of these blocks of rows together."""
    stacked = np.vstack(blocks)
    return workers.run_lapack(partial(qr_triangle, stacked), 2.0 * stacked.size * stacked.shape[1])
