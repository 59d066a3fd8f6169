"""Runs a LAPACK call, which cannot be stopped, on a thread that an interrupted fit can walk away from."""

import atexit
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")

_THREAD_NAME = "fastreg-detached"


def start_detached(task: Callable[[], Result]) -> Future[Result]:
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
    return future


@atexit.register
def _wait_for_detached() -> None:
    """A normal exit unloads BLAS, which is unsafe during a call. A script ended by Ctrl-C unloads nothing."""
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1"):
        return
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join()
