"""Fitting a few rows at a time, with the same result as fitting them all at once."""

from typing import Self, cast

import numpy as np

from fastreg._base import Workers
from fastreg._base.types import Data, RowValues
from fastreg._data.streams.chunks import require_one_pass
from fastreg._data.streams.partitions import source_of
from fastreg._data.streams.sources import Single, is_chunked
from fastreg._estimators.base import Estimator
from fastreg._estimators.training.passes import Passes
from fastreg._estimators.training.training_sets import Streamed, Training
from fastreg._problem.stream_state import PlainState, StreamState
from fastreg._results.records import Fitted


class Incremental(Estimator):
    # Of all the rows behind the fitted state. None if that fit kept no moments.
    _seen = cast(StreamState | PlainState | None, None)

    def partial_fit(self, X: Data, y: RowValues = None, sample_weight: RowValues = None) -> Self:
        """Add rows, and fit all the rows so far, exactly. A call that fails adds nothing.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        self
        """
        request, seen = self._request({"y": y, "sample_weight": sample_weight}), self._seen
        request.require_one_pass()
        self._require_continuable()
        source = (source_of if is_chunked(X) else Single)(X, request.given)
        # A QR factor is of use only if it has all the rows.
        has_roots = isinstance(seen, StreamState) and seen.has_roots
        most_factored = np.inf if has_roots else request.most_factored_terms
        with Workers(self.n_jobs, self.progress) as workers:
            state = Passes(source, self.encoder, None, workers).read(most_factored, looks_ahead=seen is None)
            earlier = seen.as_state(state.columns) if isinstance(seen, PlainState) else seen
            state = state if earlier is None else earlier.merge(state)
            # Only a new label can give cause for a new warning.
            warns = earlier is None or len(state.keys) > len(earlier.keys)
            training = Streamed(state, request, workers, passes=None, warns=warns)
            self._keep(self._solve(training), training)
        return self

    def _keep(self, fitted: Fitted, training: Training) -> None:
        self._check_gap(fitted.worst_gap)
        # In one step, so that Ctrl-C cannot leave a fit beside the moments of other rows.
        vars(self).update(_state=fitted, _seen=training.remembered())

    def _require_continuable(self) -> None:
        require_one_pass(self.encoder)
        if self._state is not None and self._seen is None:
            raise ValueError(
                f"This {type(self).__name__} did not keep the moments of its training rows, so partial_fit "
                "cannot add to them. They are not kept by save, by Path.select, or by a fit in memory on "
                "labels or very many columns. Give every chunk to partial_fit of a new estimator, and use "
                "pickle to store it between calls."
            )
