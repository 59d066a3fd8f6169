"""The one entrance for training data of every kind."""

from typing import Any

from fastreg._data.dataset import prepare
from fastreg._data.partitions import source_of
from fastreg._data.sources import is_chunked
from fastreg._data.table import in_memory
from fastreg._fitting.workers import Workers
from fastreg._models.training.base import Training
from fastreg._models.training.held import HeldTraining
from fastreg._models.training.passes import Passes
from fastreg._models.training.request import Request
from fastreg._models.training.streamed import StreamedTraining


def read_training(X: Any, request: Request, workers: Workers) -> Training:
    if is_chunked(X := in_memory(X)):
        return _read_chunks(X, request, workers)
    dataset = prepare(
        X,
        request.y,
        encoder=request.encoder,
        drop_first=request.drop_first,
        known_pairs_only=request.known_pairs_only,
        sample_weight=request.sample_weight,
        labels=None if request.splitting is None else request.splitting.labels,
    )
    return HeldTraining(X, dataset, request, workers)


def _read_chunks(X: Any, request: Request, workers: Workers) -> StreamedTraining:
    splitting, labels = request.splitting, {}
    if splitting is not None:
        splitting.require_one_pass()
        labels = splitting.labels
    source = source_of(X, y=request.y, sample_weight=request.sample_weight, **labels)
    passes = Passes(source, request.encoder, splitting, workers)
    tally = (
        passes.tally(0) if source.can_reread else passes.tally(request.most_factored_terms, looks_ahead=True)
    )
    return StreamedTraining(tally, request, workers, passes if source.can_reread else None)
