"""A model's errors on rows that are in memory or come in chunks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from fastreg._data.arguments import Arguments
from fastreg._data.dataset import read_scored_rows
from fastreg._data.design import Floats
from fastreg._data.errors import counted, warn
from fastreg._data.partitions import source_of
from fastreg._data.rows import NONE_LEFT_OUT, LeftOut
from fastreg._data.sources import Chunk, is_chunked
from fastreg._data.table import in_memory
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


@dataclass(slots=True)
class _Scored:
    """The errors of the rows that count and have a prediction."""

    errors: _Errors
    n_rows: int
    n_unpredicted: int = 0
    left_out: LeftOut = NONE_LEFT_OUT

    def merge(self, other: "_Scored") -> "_Scored":
        counts = (self.n_rows + other.n_rows, self.n_unpredicted + other.n_unpredicted)
        return _Scored(self.errors.merge(other.errors), *counts, self.left_out.merge(other.left_out))


def measure(
    predict: Callable[[Any], Floats], X: Any, y: Any, sample_weight: Any, missing: str, workers: Workers
) -> dict[str, float]:
    """Averages over the targets. Rows that a fit would leave out do not count, nor those predicted as NaN."""
    score = partial(_score, predict, missing)
    if is_chunked(X := in_memory(X)):
        source = source_of(X, y=y, sample_weight=sample_weight)
        scored = reduce_source(source, repeat(score), _Scored.merge, workers)
    else:
        scored = score(Chunk(X, y, sample_weight))
    if scored is None:
        raise no_rows()
    errors, n_rows = scored.errors, scored.n_rows
    scored.left_out.require_rows(n_rows + scored.n_unpredicted)
    if n_rows == 0:
        raise ValueError("No row of positive weight has a prediction: each has a missing value or new label.")
    if (n_unscored := scored.n_unpredicted + scored.left_out.n_dropped) > n_rows:
        warn(
            f"Only {n_rows:,} of {n_rows + n_unscored:,} rows are scored. The others have a missing value or "
            "a new label."
        )
    mse, spread = errors.squared / errors.weight, errors.spread
    unexplained = np.divide(errors.squared, spread, out=(mse > 0).astype(float), where=spread > 0)
    figures = {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "mae": errors.absolute / errors.weight,
        "r2": 1 - unexplained if n_rows > 1 else np.array(np.nan),
    }
    return {name: float(by_target.mean()) for name, by_target in figures.items()} | {"n": n_rows}


def wrong_target_count(given: int, fitted: int) -> ValueError:
    return ValueError(f"y has {counted(given, 'column')}, but the model has {counted(fitted, 'target')}.")


def _score(predict: Callable[[Any], Floats], missing: str, chunk: Chunk) -> _Scored:
    X, given, left_out = read_scored_rows(chunk.X, chunk.y, chunk.sample_weight, missing)
    if (n_rows := len(given.targets)) == 0:
        return _Scored(_Errors(), 0, left_out=left_out)
    predictions = predict(X).reshape(n_rows, -1)
    if given.targets.shape[1] != predictions.shape[1]:
        raise wrong_target_count(given.targets.shape[1], predictions.shape[1])
    if np.isnan(predictions[:, 0]).any():
        rows = np.flatnonzero(~np.isnan(predictions[:, 0]))
        predictions, given = predictions[rows], given.take(rows)
    n_scored = len(predictions)
    return _Scored(
        _errors(predictions, given) if n_scored else _Errors(), n_scored, n_rows - n_scored, left_out
    )


def _errors(predictions: Floats, given: Arguments) -> _Errors:
    targets, errors = given.targets, given.targets - predictions
    weights = (np.ones(len(targets)) if given.weights is None else given.weights)[:, None]

    def total(values: Floats) -> Floats:
        return (weights * values).sum(axis=0)

    weight, origin = float(weights.sum()), targets[0].copy()
    shifted = targets - origin
    offset = total(shifted) / weight
    return _Errors(
        weight, total(errors**2), total(np.abs(errors)), origin, offset, total((shifted - offset) ** 2)
    )
