"""Fitting a few rows at a time, with the same result as fitting them all at once."""

from typing import Any, Self

import numpy as np

from fastreg._data.chunks import require_one_pass
from fastreg._data.partitions import source_of
from fastreg._data.sources import Single, is_chunked
from fastreg._fitting.workers import Workers
from fastreg._models.estimators.base import Estimator
from fastreg._models.fitted import Fitted
from fastreg._models.training.base import Training
from fastreg._models.training.passes import Passes
from fastreg._models.training.streamed import StreamedTraining
from fastreg._models.training.tally import PlainTally, Tally


class Incremental(Estimator):
    # Of all the rows behind the fitted state. None if that fit kept no moments.
    _seen: Tally | PlainTally | None = None

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, and fit all the rows so far. A call that fails adds nothing."""
        request, seen = self._request(y, sample_weight), self._seen
        self._require_continuable()
        arguments = {"y": y, "sample_weight": sample_weight}
        source = source_of(X, **arguments) if is_chunked(X) else Single(X, **arguments)
        with Workers(self.n_jobs, self.progress) as workers:
            # A QR factor is of use only if it has all the rows.
            most_factored = (
                np.inf if isinstance(seen, Tally) and seen.has_roots else request.most_factored_terms
            )
            tally = Passes(source, self.encoder, None, workers).tally(most_factored, looks_ahead=seen is None)
            earlier = seen.as_tally(tally.survey) if isinstance(seen, PlainTally) else seen
            if earlier is not None:
                tally = earlier.merge(tally)
            # Only a new label can give cause for a new warning.
            warns = earlier is None or len(tally.keys) > len(earlier.keys)
            self._learn(StreamedTraining(tally, request, workers, warns=warns))
        return self

    def _keep(self, fitted: Fitted, training: Training) -> None:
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
