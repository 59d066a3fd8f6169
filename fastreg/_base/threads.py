"""Runs tasks on other threads, and holds BLAS to one thread meanwhile."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

# Importing threadpoolctl sets this variable, which hides a clash between two OpenMP runtimes.
_WAS_SET = "KMP_DUPLICATE_LIB_OK" in os.environ

from threadpoolctl import ThreadpoolController  # noqa: E402

if not _WAS_SET:
    os.environ.pop("KMP_DUPLICATE_LIB_OK", None)

type Counts = list[tuple[Any, int]]  # libraries, each with a number of threads
_DETACHED_NAME = "fastreg-detached"


def loaded_libraries() -> list[Any]:
    """threadpoolctl's controller for each."""
    return ThreadpoolController().lib_controllers


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """Those with one count for the whole process, and those with a count for each calling thread."""
    loaded = loaded_libraries()
    shared, per_thread = [], []
    for library in (library for library in loaded if library.user_api == "blas"):
        if library.internal_api == "openblas" and library.threading_layer == "openmp":
            per_thread += [runtime for runtime in loaded if runtime.user_api == "openmp"]
        if "MKL_Set_Num_Threads_Local" in getattr(library, "check_symbols", ()):
            per_thread.append(library)
        else:
            shared.append(library)
    return shared, per_thread


def counts_of_this_thread() -> Counts:
    """What a new thread must be given, because it starts from the libraries' defaults."""
    return _read_counts(_libraries()[1])


def set_counts(counts: Counts) -> None:
    for library, count in counts:
        # From threadpoolctl 3.8, the first thread to call set_num_threads owns OpenBLAS's count, and calls
        # from other threads do nothing. Fits start and end on any thread, and must not own what users set.
        getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _read_counts(libraries: list[Any]) -> Counts:
    return [(library, library.num_threads) for library in libraries]


def _limit(libraries: list[Any]) -> Counts:
    """Returns the counts that it replaced."""
    found = [(library, count) for library, count in _read_counts(libraries) if count != 1]
    set_counts([(library, 1) for library, _ in found])
    return found


def _restore(found: Counts) -> None:
    """A count that is no longer 1 was set by the user in the meantime, and stays."""
    set_counts([(library, count) for library, count in found if library.num_threads == 1])


class BlasLimit:
    """The first holder limits a count and the last restores it: of the process, and of each thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: dict[object, int] = {}  # with their threads
        self._shared: Counts = []
        self._by_thread: dict[int, Counts] = {}
        if hasattr(os, "register_at_fork"):
            # A fork waits for the lock, so that no child sees the limit half set.
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_holders,
            )

    def hold(self, holder: object) -> None:
        with self._lock:
            (shared, per_thread), thread = _libraries(), threading.get_ident()
            # In this order, because an OpenBLAS that follows OpenMP then has nothing left to limit.
            if thread not in self._by_thread:
                self._by_thread[thread] = _limit(per_thread)
            if not self._holders:
                self._shared = _limit(shared)
            self._holders[holder] = thread

    def release(self, holder: object) -> None:
        """Call it on the thread that called `hold`."""
        with self._lock:
            self._holders.pop(holder, None)
            if (thread := threading.get_ident()) not in self._holders.values():
                _restore(self._by_thread.pop(thread, []))
            if not self._holders:
                _restore(self._shared)
                self._shared = []

    def _forget_holders(self) -> None:
        # The fits that held the limit do not go on in a forked child.
        self._holders.clear()
        self._lock.release()
        self.release(None)
        self._by_thread.clear()


BLAS_LIMIT = BlasLimit()


class Pool:
    """Up to `size` threads, started as tasks need them, each under the BLAS limits of the submitting thread.

    ThreadPoolExecutor will not do: it refuses work once the main thread has ended, though others may go on.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[threading.Thread] = []
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._is_closed = False

    def submit[Result](self, tasks: list[Callable[[], Result]]) -> list[Future[Result]]:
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


def start_detached[Result](task: Callable[[], Result]) -> Future[Result]:
    """For a LAPACK call, which cannot be stopped: a thread that an interrupted fit can walk away from."""
    future: Future[Result] = Future()
    job = partial(_run, task, counts_of_this_thread(), future)
    threading.Thread(target=job, name=_DETACHED_NAME, daemon=True).start()
    return future


def _run[Result](task: Callable[[], Result], counts: Counts, future: Future[Result]) -> None:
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
