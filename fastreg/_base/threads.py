"""Runs tasks on other threads, each under the BLAS limits of the thread that handed it over.

ThreadPoolExecutor will not do: it refuses work once the main thread has ended, though others may go on.
"""

import atexit
import functools
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from queue import SimpleQueue

from fastreg._base.blas_threads import Counts, counts_of_this_thread, set_counts
from fastreg._base.types import Result

_DETACHED_NAME = "fastreg-detached"


class Pool:
    """Up to `size` threads, started as tasks need them."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._is_closed = False

    def submit(self, tasks: list[Callable[[], Result]]) -> list[Future[Result]]:
        futures: list[Future[Result]] = [Future() for _ in tasks]
        counts = counts_of_this_thread()
        for task, future in zip(tasks, futures, strict=True):
            self._jobs.put(partial(_run, task, counts, future))
        while len(self._threads) < min(self._size, len(tasks)):
            self._threads.append(threading.Thread(target=self._serve, name="fastreg"))
            self._threads[-1].start()
        return futures

    def close(self, wait: bool) -> None:
        """Tasks that have not started never will."""
        self._is_closed = True
        for _ in self._threads:
            self._jobs.put(None)
        if wait:
            for thread in self._threads:
                thread.join()

    def _serve(self) -> None:
        while (job := self._jobs.get()) is not None and not self._is_closed:
            job()
            del job  # and with it the task's arrays


def start_detached(task: Callable[[], Result]) -> Future[Result]:
    """For a LAPACK call, which cannot be stopped: a thread that an interrupted fit can walk away from."""
    future: Future[Result] = Future()
    job = partial(_run, task, counts_of_this_thread(), future)
    threading.Thread(target=job, name=_DETACHED_NAME, daemon=True).start()
    return future


def _run(task: Callable[[], Result], counts: Counts, future: Future[Result]) -> None:
    try:
        set_counts(counts)
        future.set_result(task())
    except BaseException as error:
        future.set_exception(error)


@atexit.register
def _wait_for_detached() -> None:
    """A normal exit unloads BLAS, which is unsafe during a call. A script ended by Ctrl-C unloads nothing."""
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    for thread in threading.enumerate():
        if thread.name == _DETACHED_NAME:
            thread.join()


class lazy(functools.cached_property[Result]):
    """A cached property without the lock that Python 3.11 shares between all instances.

    That lock makes folds on different threads take turns, and deadlocks a value that waits for Dask.
    """

    lock = property(lambda _: nullcontext(), lambda *_: None)
