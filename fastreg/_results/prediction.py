"""Predictions for rows in memory, in chunks or in Dask."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._base.types import Floats
from fastreg._data.encoding.terms import Encoding
from fastreg._data.streams.partitions import predict_lazily
from fastreg._data.streams.sources import Stream, is_chunked, no_rows
from fastreg._data.tables.shuffles import is_dask
from fastreg._results.records import Fitted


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
        info, fits = fitted.info, fitted.fits
        coefs = fits[0].coefs[None] if len(fits) == 1 else np.array([fit.coefs for fit in fits])
        intercepts = np.array([fit.intercept for fit in fits])
        return cls(info.encoding, coefs, intercepts, info.targets, info.single_target)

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
