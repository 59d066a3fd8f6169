"""The progress bar of a long fit."""

import functools
import sys
import threading
import time
from typing import Any

lazy from tqdm import tqdm

_DELAY_SECONDS = 2.0
_NOTHING_TO_COUNT = "{desc} [{elapsed}]"


def _someone_is_watching() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    # A stand-in that forwards to a logger often has only `write`.
    return in_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


@functools.cache
def _bar_class() -> Any:
    """tqdm, without the monitor thread it leaves running or the lock that fixes how processes start."""
    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})


class Progress:
    """True shows a bar at once; "auto" waits, and keeps out of logs and pipes."""

    def __init__(self, setting: bool | str) -> None:
        self._setting = setting
        self._started = time.monotonic()
        self._bar: Any = None

    def show(self, done: int, total: int | None, unit: str) -> None:
        if self._bar is None and not self._is_due():
            return
        done = min(done, total or done)
        bar_format = None if total or done else _NOTHING_TO_COUNT
        style = {"total": total, "unit": f" {unit}", "bar_format": bar_format}
        if self._bar is None:
            # With miniters=0 the clock keeps moving through one long step.
            self._bar = _bar_class()(desc="Fitting", initial=done, leave=False, miniters=0, **style)
        vars(self._bar).update(style)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _is_due(self) -> bool:
        if self._setting == "auto" and time.monotonic() - self._started <= _DELAY_SECONDS:
            return False
        # A windowed program or a daemon has no standard error.
        if not self._setting or sys.stderr is None or getattr(sys.stderr, "closed", False):
            return False
        return self._setting != "auto" or _someone_is_watching()
