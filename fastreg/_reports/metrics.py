"""How far predictions are from the truth."""

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.errors import counted


def error_metrics(targets: Floats, predictions: Floats, weights: Floats | None) -> dict[str, float]:
    """Both arrays are rows by targets. Rows without a prediction, or without weight, do not count."""
    if targets.shape[1] != predictions.shape[1]:
        fitted = counted(predictions.shape[1], "target")
        raise ValueError(f"y has {counted(targets.shape[1], 'column')}, but the model has {fitted}.")
    weights = np.ones(len(targets)) if weights is None else weights
    scored = (weights > 0) & ~np.isnan(predictions[:, 0])
    if not scored.any():
        raise ValueError("No row of positive weight has a prediction: each has a missing value or new label.")
    targets, errors, weights = targets[scored], (targets - predictions)[scored], weights[scored]

    def mean(values: Floats) -> Floats:
        return np.average(values, axis=0, weights=weights)

    shifted = targets - targets[0]  # so that a constant target has a variance of exactly 0
    mse, variance = mean(errors**2), mean((shifted - mean(shifted)) ** 2)
    unexplained = np.divide(mse, variance, out=(mse > 0).astype(float), where=variance > 0)
    figures = {"mse": mse, "rmse": np.sqrt(mse), "mae": mean(np.abs(errors)), "r2": 1 - unexplained}
    return {name: float(by_target.mean()) for name, by_target in figures.items()}
