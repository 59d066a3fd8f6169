"""The threads of one call to fit. No pool outlives the call, so forking afterwards is safe."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from functools import partial
from itertools import pairwise
from operator import call
from typing import Self

from fastreg._base.control import Control
from fastreg._base.limits import available_cores, visible_cores
from fastreg._base.progress import Progress
from fastreg._base.threads import BLAS_LIMIT, Pool, start_detached

# Costs are rough counts of floating-point operations; reading a number from memory counts as 20.
READ_COST = 20
_NEGLIGIBLE_COST = 4e6
WORTH_THREADS = 3e7  # a smaller task spends its time in Python, where threads get in each other's way
_WORTH_A_TASK = 8e6  # a smaller one mostly waits for the GIL
_WORTH_WATCHING = 2e9
_WORTH_BLAS_THREADS = 5e10  # they spin, so on a busy machine they can be fifty times slower than one
_MOST_SHARED_BYTES = 2**27
_POLL_SECONDS = 0.1


class Workers:
    """Runs long tasks off the calling thread, which stays free to hear Ctrl-C and draw progress."""

    def __init__(self, n_jobs: int | None = None, progress: bool | str = False) -> None:
        self.control = Control()
        self._n_jobs = n_jobs
        self._progress = Progress(progress)
        self._total: int | None = None
        self._unit = "steps"
        self._caller = threading.get_ident()
        self._pool: Pool | None = None
        self._limits_blas = False

    def __enter__(self) -> Self:
        # Left alone, BLAS takes every core even for a small product.
        self._limit_blas(self._n_jobs is not None and self._n_threads() < visible_cores())
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.control.cancelled = error_type is not None
        if self._pool is not None:
            self._pool.close(wait=error_type is None)
        self._limit_blas(False)
        self._progress.close()

    def threads_for(self, cost: float) -> int:
        if cost < WORTH_THREADS or threading.get_ident() != self._caller:
            return 1
        return self._n_threads()

    def split(self, size: int, cost: float, bytes_each: float = 0.0) -> list[slice]:
        """Even shares of range(size), one for each thread that the cost and their results' size justify."""
        if cost < WORTH_THREADS:
            return [slice(0, size)]
        most = min(2 * cost / WORTH_THREADS, max(2, _MOST_SHARED_BYTES / (bytes_each + 1)))
        count = max(1, min(self.threads_for(cost), size, int(most)))
        return [slice(*ends) for ends in pairwise(size * share // count for share in range(count + 1))]

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Sequence[Item], cost: float
    ) -> list[Result]:
        """The task's results, in order. `cost` is for all the items together."""
        self._stop_if_cancelled()
        is_negligible = cost < min(_NEGLIGIBLE_COST * len(items), _WORTH_WATCHING)
        if is_negligible or threading.get_ident() != self._caller:
            return [task(item) for item in items]
        self._limit_blas(True)
        if cost < _WORTH_WATCHING:
            self.advance(0)
            if len(items) == 1 or self.threads_for(cost) == 1 or cost < _WORTH_A_TASK * len(items):
                return [task(item) for item in items]
            if len(items) <= self._n_threads():
                futures = self._submit(task, items[1:])
                return [self._as_worker(task, items[0]), *(future.result() for future in futures)]
        return self._results(self._submit(task, items))

    def run[Result](self, task: Callable[[], Result], cost: float) -> Result:
        """One task. A long one runs on another thread, so that this one can hear Ctrl-C."""
        if cost < _NEGLIGIBLE_COST and not self.control.cancelled:
            return task()
        return self.map(call, (task,), cost)[0]

    def run_lapack[Result](self, task: Callable[[], Result], cost: float) -> Result:
        """Like run, for a factorisation that only BLAS's own threads can share out."""
        if cost < _WORTH_WATCHING:
            return self.run(task, cost)
        self._stop_if_cancelled()
        if threading.get_ident() == self._caller:
            self._limit_blas(cost < _WORTH_BLAS_THREADS or self._n_threads() < max(visible_cores(), 2))
        return self._results([start_detached(task)])[0]

    def begin_stage(self, total: int | None, unit: str) -> None:
        """Restart the count of steps. The path solver counts each alpha by itself."""
        self._total, self._unit, self.control.steps_done = total, unit, 0
        self.advance(0)

    def advance(self, steps: int) -> None:
        self.control.steps_done += steps
        if threading.get_ident() == self._caller:
            self._progress.show(self.control.steps_done, self._total, self._unit)

    def _as_worker[Item, Result](self, task: Callable[[Item], Result], item: Item) -> Result:
        """A short task on the calling thread, which saves waking it again. It shares out nothing further."""
        caller, self._caller = self._caller, 0
        try:
            return task(item)
        finally:
            self._caller = caller

    def _submit[Item, Result](
        self, task: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Future[Result]]:
        if self._pool is None:
            self._pool = Pool(self._n_threads())
        return self._pool.submit([partial(task, item) for item in items])

    def _results[Result](self, futures: list[Future[Result]]) -> list[Result]:
        pending = set(futures)
        while pending:
            finished, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            self._stop_if_cancelled()
            self.advance(0)
        return [future.result() for future in futures]

    def _stop_if_cancelled(self) -> None:
        if self.control.cancelled:
            raise CancelledError

    def _n_threads(self) -> int:
        if self._n_jobs is None:
            return available_cores()
        return self._n_jobs if self._n_jobs > 0 else max(1, available_cores() + 1 + self._n_jobs)

    def _limit_blas(self, limited: bool) -> None:
        if limited != self._limits_blas:
            self._limits_blas = limited
            (BLAS_LIMIT.hold if limited else BLAS_LIMIT.release)(self)
