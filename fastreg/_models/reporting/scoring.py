"""A model's errors on rows that are in memory or come in chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from fastreg._data.chunks import has_weighted_rows
from fastreg._data.dataset import read_targets
from fastreg._data.design import Floats
from fastreg._data.errors import counted
from fastreg._data.partitions import source_of
from fastreg._data.sources import Chunk, is_chunked
from fastreg._fitting.workers import Workers
from fastreg._models.training.passes import no_rows, reduce_source


@dataclass(slots=True)
class _Errors:
    """Weighted sums, for each target."""

    weight: float = 0.0
    squared: Any = 0.0
    absolute: Any = 0.0
    # The target's mean is origin + offset, so that a constant target has a variance of exactly 0.
    origin: Any = 0.0
    offset: Any = 0.0
    spread: Any = 0.0

    def merge(self, other: "_Errors") -> "_Errors":
        if self.weight == 0 or other.weight == 0:
            return other if self.weight == 0 else self
        weight = self.weight + other.weight
        gap, share = (other.origin - self.origin) + (other.offset - self.offset), other.weight / weight
        spread = self.spread + other.spread + gap**2 * self.weight * share
        errors = (self.squared + other.squared, self.absolute + other.absolute)
        return _Errors(weight, *errors, self.origin, self.offset + share * gap, spread)


def measure(
    predict: Callable[[Any], Floats], X: Any, y: Any, sample_weight: Any, workers: Workers
) -> dict[str, float]:
    """Averages over the targets. Rows without a prediction, or without weight, do not count."""
    if is_chunked(X):
        source = source_of(X, y=y, sample_weight=sample_weight)
        errors = reduce_source(source, repeat(partial(_chunk_errors, predict)), _Errors.merge, workers)
    else:
        errors = _errors(predict(X), *read_targets(X, y, sample_weight))
    if errors is None:
        raise no_rows()
    if errors.weight == 0:
        raise ValueError("No row of positive weight has a prediction: each has a missing value or new label.")
    mse, spread = errors.squared / errors.weight, errors.spread
    unexplained = np.divide(errors.squared, spread, out=(mse > 0).astype(float), where=spread > 0)
    figures = {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": errors.absolute / errors.weight,
        "r2": 1 - unexplained,
    }
    return {name: float(by_target.mean()) for name, by_target in figures.items()}


def wrong_target_count(given: int, fitted: int) -> ValueError:
    return ValueError(f"y has {counted(given, 'column')}, but the model has {counted(fitted, 'target')}.")


def _chunk_errors(predict: Callable[[Any], Floats], chunk: Chunk) -> _Errors:
    if not has_weighted_rows(chunk.X, chunk.y, chunk.sample_weight):
        return _Errors()
    return _errors(predict(chunk.X), *read_targets(chunk.X, chunk.y, chunk.sample_weight))


def _errors(predictions: Floats, targets: Floats, weights: Floats | None) -> _Errors:
    predictions = predictions.reshape(len(predictions), -1)
    if targets.shape[1] != predictions.shape[1]:
        raise wrong_target_count(targets.shape[1], predictions.shape[1])
    weights = np.ones(len(targets)) if weights is None else weights
    scored = (weights > 0) & ~np.isnan(predictions[:, 0])
    if not scored.any():
        return _Errors()
    targets, errors, weights = targets[scored], (targets - predictions)[scored], weights[scored, None]

    def total(values: Floats) -> Floats:
        return (weights * values).sum(axis=0)

    weight, origin = float(weights.sum()), targets[0].copy()
    shifted = targets - origin
    offset = total(shifted) / weight
    return _Errors(
        weight, total(errors**2), total(np.abs(errors)), origin, offset, total((shifted - offset) ** 2)
    )
