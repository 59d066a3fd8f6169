"""Predictions for rows in memory, in chunks or in Dask."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.encoding import Encoding
from fastreg._data.graphs import is_dask
from fastreg._data.partitions import predict_lazily
from fastreg._data.sources import Stream, is_chunked
from fastreg._models.fitted import Fitted
from fastreg._models.training.passes import no_rows


@dataclass(slots=True)
class Predictor:
    """No more than prediction needs, because it may be sent to a cluster."""

    encoding: Encoding
    coefs: Floats  # outputs by terms; an output is a target, or a point on a path
    intercepts: Floats
    outputs: list[Any]  # the names of a Dask frame's columns
    is_flat: bool  # whether the one output comes as a vector

    @classmethod
    def of(cls, fitted: Fitted) -> "Predictor":
        facts, fits = fitted.facts, fitted.fits
        coefs = fits[0].coefs[None] if len(fits) == 1 else np.array([fit.coefs for fit in fits])
        intercepts = np.array([fit.intercept for fit in fits])
        return cls(facts.encoding, coefs, intercepts, facts.targets, facts.single_target)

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
