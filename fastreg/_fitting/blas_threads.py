"""Holds BLAS to one thread while any fit runs threads of its own."""

import os
import threading
from typing import Any


class BlasLimit:
    """The limit is process-wide, so the first holder sets it and the last one restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._libraries: Any = None
        self._limiter: Any = None
        if hasattr(os, "register_at_fork"):
            # A fork waits for the lock, so that no child sees the limit half set.
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_holders,
            )

    def hold(self, holder: object) -> None:
        with self._lock:
            if self._libraries is None:
                from threadpoolctl import ThreadpoolController

                self._libraries = ThreadpoolController().select(user_api="blas")
            if self._limiter is None:
                self._limiter = self._libraries.limit(limits=1)
            self._holders.add(holder)

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            if self._limiter is not None and not self._holders:
                self._limiter.restore_original_limits()
                self._limiter = None

    def _forget_holders(self) -> None:
        # The threads that held the limit do not exist in a forked child.
        self._holders.clear()
        self._lock.release()
        self.release(None)


BLAS_LIMIT = BlasLimit()
