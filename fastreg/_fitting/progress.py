"""The progress bar of a long fit."""

import sys
import time
from typing import Any

_DELAY_SECONDS = 2.0


def _someone_is_watching() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """True shows a bar at once; "auto" waits, and keeps out of logs and pipes."""

    def __init__(self, setting: bool | str) -> None:
        self._setting = setting
        self._started = time.monotonic()
        self._bar: Any = None

    def show(self, done: int, total: int | None, unit: str) -> None:
        if self._bar is None and self._is_due():
            from tqdm import tqdm

            self._bar = tqdm(desc="Fitting", total=total, unit=f" {unit}", leave=False)
        if self._bar is not None:
            self._bar.total, self._bar.unit = total, f" {unit}"
            self._bar.update(min(done, total or done) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _is_due(self) -> bool:
        if self._setting == "auto":
            return time.monotonic() - self._started > _DELAY_SECONDS and _someone_is_watching()
        return bool(self._setting)
