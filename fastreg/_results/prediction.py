"""A model's predictions and their errors, for rows in memory, in chunks or in Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import Floats, Workers, counted, warn
from fastreg._data.dataset import LeftOut
from fastreg._data.encoding.terms import Encoding
from fastreg._data.reading import read_scored_rows
from fastreg._data.streams.partitions import predict_lazily, source_of
from fastreg._data.streams.sources import Chunk, Stream, is_chunked, no_rows
from fastreg._data.tables.shuffles import is_dask
from fastreg._data.tables.table import in_memory
from fastreg._problem.moments import Moments
from fastreg._results.records import Fitted

type _Predict = Callable[[Any], Floats]


@dataclass(slots=True)
class Predictor:
    """No more than prediction needs, because it may be sent to a cluster."""

    encoding: Encoding
    coefs: Floats  # outputs by terms; an output is a target, or a point on a path
    intercepts: Floats
    outputs: list[Any]  # the names of a Dask frame's columns
    is_flat: bool  # whether the one output comes as a vector

    @classmethod
    def of(cls, fitted: Fitted) -> Predictor:
        info, fits = fitted.info, fitted.fits
        coefs = fits[0].all_coefs[None] if len(fits) == 1 else np.array([fit.all_coefs for fit in fits])
        intercepts = np.array([fit.intercept for fit in fits])
        return cls(info.encoding.with_absorbed, coefs, intercepts, info.targets, info.single_target)

    def predict(self, X: Any) -> Floats:
        if not is_chunked(X):
            return self.predict_in_memory(X)
        if is_dask(X):
            return predict_lazily(X, self.predict_in_memory, self.outputs, self.is_flat)
        if not (parts := [self.predict_in_memory(chunk.X) for chunk in Stream(X, {})]):
            raise no_rows()
        return np.concatenate(parts)

    def predict_in_memory(self, X: Any) -> Floats:
        predictions = self.encoding.predict(X, self.coefs, self.intercepts)
        return predictions[:, 0] if self.is_flat else predictions


class _Errors(NamedTuple):
    """Of the rows that count and have a prediction. The sums are weighted, with an entry for each target."""

    left_out: LeftOut
    n_unpredicted: int = 0
    n_rows: int = 0
    squared: Any = 0.0
    absolute: Any = 0.0
    targets: Moments | None = None

    def merge(self, other: _Errors) -> _Errors:
        both = [own.targets for own in (self, other) if own.targets is not None]
        targets = reduce(Moments.merge, both) if both else None
        sums = (ours + theirs for ours, theirs in zip(self[1:-1], other[1:-1], strict=True))
        return _Errors._make([self.left_out.merge(other.left_out), *sums, targets])


def measure(predict: _Predict, rows: Chunk, missing: str, workers: Workers) -> dict[str, float]:
    """Averages over the targets. Rows that a fit would leave out do not count, nor those predicted as NaN."""
    score = partial(_errors_of, predict, missing)
    if is_chunked(X := in_memory(rows.X)):
        scored = source_of(X, rows.given).reduce(repeat(score), _Errors.merge, workers)
    else:
        scored = score(Chunk(X, rows.given))
    if scored is None:
        raise no_rows()
    scored.left_out.require_rows((n_rows := scored.n_rows) + scored.n_unpredicted)
    if scored.targets is None:
        raise ValueError("No row of positive weight has a prediction: each has a missing value or new label.")
    if (n_unscored := scored.n_unpredicted + scored.left_out.n_dropped) > n_rows:
        warn(
            f"Only {n_rows:,} of {n_rows + n_unscored:,} rows are scored. The others have a missing value or "
            "a new label."
        )
    weight, spread = scored.targets.weight, scored.targets.squares
    unexplained = np.divide(scored.squared, spread, out=(scored.squared > 0).astype(float), where=spread > 0)
    mse, r2 = scored.squared / weight, 1 - unexplained if n_rows > 1 else np.array(np.nan)
    figures = {"mse": mse, "rmse": np.sqrt(mse), "mae": scored.absolute / weight, "r2": r2}
    return {name: float(by_target.mean()) for name, by_target in figures.items()} | {"n": n_rows}


def wrong_target_count(given: int, fitted: int) -> ValueError:
    return ValueError(f"y has {counted(given, 'column')}, but the model has {counted(fitted, 'target')}.")


def _errors_of(predict: _Predict, missing: str, chunk: Chunk) -> _Errors:
    X, given, left_out = read_scored_rows(*chunk, missing)
    if (n_rows := len(given.targets)) == 0:
        return _Errors(left_out)
    predictions = predict(X).reshape(n_rows, -1)
    if given.targets.shape[1] != predictions.shape[1]:
        raise wrong_target_count(given.targets.shape[1], predictions.shape[1])
    if np.isnan(predictions[:, 0]).any():
        rows = np.flatnonzero(~np.isnan(predictions[:, 0]))
        predictions, given = predictions[rows], given.take(rows)
    if (n_scored := len(predictions)) == 0:
        return _Errors(left_out, n_rows)
    weights = (np.ones(n_scored) if given.weights is None else given.weights)[:, None]

    def total(values: Floats) -> Floats:
        return (weights * values).sum(axis=0)

    # Measured from one of its values, a constant target has a variance of exactly 0.
    errors, origin, weight = given.targets - predictions, given.targets[0].copy(), np.array(weights.sum())
    offset = total(shifted := given.targets - origin) / weight
    targets = Moments(weight, origin, offset, total((shifted - offset) ** 2), np.empty((len(origin), 0)))
    return _Errors(left_out, n_rows - n_scored, n_scored, total(errors**2), total(np.abs(errors)), targets)
