"""Dask frames and arrays as a source of chunks."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from fastreg._base import Floats, Workers, counted
from fastreg._data.streams import sources
from fastreg._data.streams.sources import Chunk, Merge, Source, Stream, Tasks
from fastreg._data.tables.arrays import require_matrix_shape
from fastreg._data.tables.shuffles import is_dask, is_sorted, lasting_order, require_same_order, shuffles_of
from fastreg._data.tables.table import take_rows

_FAN_IN = 4

_FindOrder = Callable[[list[Any]], np.ndarray]


class Partitions(Source):
    """Chunks that are read side by side, on whichever scheduler Dask is set to use."""

    can_reread = True

    def __init__(self, X: Any, arguments: dict[str, Any]) -> None:
        self._X = X = _whole_rows(X)
        per_row = {name: value for name, value in arguments.items() if sources.is_per_row(name, value, X)}
        for name, value in per_row.items():
            require_same_order(X, value, name)
        self._names = {name: value for name, value in arguments.items() if name not in per_row}
        # Optimised apart, X and y would each read their common source, and might be cut differently.
        self._parts = _delayed_parts(X, optimise=not any(map(is_dask, per_row.values())))
        self._beside = {name: self._aligned(value, name) for name, value in per_row.items()}
        self.is_weighted = arguments.get("sample_weight") is not None
        self._find_order: _FindOrder | None = None

    def fix_order(self) -> None:
        """Make every reading give the rows in one order, as folds that are dealt by position need."""
        if shuffles_of(self._X):
            self._find_order = partial(lasting_order, was_sorted=is_sorted(self._X))

    @property
    def known_lengths(self) -> Sequence[int] | None:
        """The rows of each partition, if that takes no reading."""
        return _known_lengths(self._X)

    def __len__(self) -> int:
        return len(self._parts)

    def reduce[Result](self, tasks: Tasks[Result], merge: Merge[Result], workers: Workers) -> Result | None:
        from dask import delayed
        from dask.callbacks import Callback

        workers.begin_stage(len(self), "partitions")
        # Not pure, whatever Dask's setting: a key made from the name and the inputs would serve two fits.
        step = partial(delayed, pure=False)
        run = partial(_run, self._names, list(self._beside), self._find_order)
        level = [
            step(partial(run, task), name="fastreg-read")(*pieces)
            for task, *pieces in zip(tasks, self._parts, *self._beside.values(), strict=False)
        ]
        leaves = {leaf.key for leaf in level}
        merging = step(partial(_merged, merge), name="fastreg-merge")
        while len(level) > 1:
            level = [merging(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]

        def after_task(key: Any, *_: Any) -> None:
            workers.advance(key in leaves)

        # The hooks of Dask's local schedulers. A cluster has its dashboard instead.
        return level[0].compute(callbacks=[*Callback.active, (None, None, None, after_task, None)])

    @cached_property
    def _lengths(self) -> Sequence[int]:
        import dask

        return self.known_lengths or dask.compute(*map(dask.delayed(len), self._parts))

    def _aligned(self, values: Any, name: str) -> list[Any]:
        """An argument's piece for each partition of X."""
        from dask import delayed

        if is_dask(values) and _known_lengths(values) is None:
            parts = _delayed_parts(values.rechunk({1: -1}) if _is_matrix(values) else values, optimise=False)
            if len(parts) == len(self):
                return parts
            if not _is_array(values):
                raise ValueError(
                    f"{name} has {counted(len(parts), 'partition')}, but X has {len(self):,}. Partition them "
                    f"alike, or make {name} a column of X and pass its name."
                )
            values = values.copy().compute_chunk_sizes()
        sources.require_used_up(values, sum(self._lengths), name)
        if is_dask(values):
            return _delayed_parts(values.rechunk((tuple(self._lengths), *values.shape[1:])), optimise=False)
        edges = pairwise(accumulate(self._lengths, initial=0))
        return [delayed(sources.cut(values, slice(*ends), name), traverse=False) for ends in edges]


def source_of(X: Any, arguments: dict[str, Any]) -> Source:
    """The source of any X that `is_chunked`."""
    return Partitions(X, arguments) if is_dask(X) else Stream(X, arguments)


def predict_lazily(X: Any, predict: Callable[[Any], Floats], targets: list[Any], single: bool) -> Any:
    """A Dask array for an array; for a frame, a Series or frame with the same index."""
    X = _whole_rows(X)
    if _is_matrix(X):
        shape: dict[str, Any] = {"drop_axis": 1} if single else {"chunks": (X.chunks[0], (len(targets),))}
        return X.map_blocks(predict, meta=np.empty((0,) if single else (0, 0)), **shape)
    meta = (targets[0], float) if single else dict.fromkeys(targets, float)
    return X.map_partitions(partial(_indexed, predict, targets, single), meta=meta)


def _indexed(predict: Callable[[Any], Floats], targets: list[Any], single: bool, part: pd.DataFrame) -> Any:
    values = predict(part) if len(part) else np.empty((0, len(targets)))
    frame = pd.DataFrame(values, part.index, targets)
    return frame.iloc[:, 0] if single else frame


def _is_array(collection: Any) -> bool:
    return type(collection).__module__.startswith("dask.array")


def _is_matrix(collection: Any) -> bool:
    return _is_array(collection) and collection.ndim == 2


def _whole_rows(X: Any) -> Any:
    if not hasattr(X, "ndim"):
        raise TypeError(f"X must be a Dask frame or array, not a Dask {type(X).__name__}.")
    if X.ndim != 2:
        require_matrix_shape(X.shape)
    return X.rechunk({1: -1}) if _is_matrix(X) else X


def _known_lengths(collection: Any) -> Sequence[int] | None:
    return collection.chunks[0] if _is_array(collection) and not np.isnan(collection.shape[0]) else None


def _delayed_parts(collection: Any, optimise: bool) -> list[Any]:
    parts = collection.to_delayed(optimize_graph=optimise)
    return parts if isinstance(parts, list) else parts.ravel().tolist()


def _run(names: Any, beside: list[str], find_order: _FindOrder | None, task: Any, *pieces: Any) -> Any:
    X, *values = pieces
    if X.shape[0] == 0:
        return None
    if find_order is not None and all(len(piece) == len(X) for piece in values):
        order = find_order(list(pieces))
        X, *values = (take_rows(piece, order) for piece in pieces)
    return task(Chunk(X, names | dict(zip(beside, values, strict=True))))


def _merged[Result](merge: Merge[Result], *results: Result | None) -> Result | None:
    present = [result for result in results if result is not None]
    return reduce(merge, present) if present else None
