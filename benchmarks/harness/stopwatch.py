"""Repeats a call, and measures its time and its memory."""

import ctypes
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")
MOST_ROUNDS = 2000
SLOW = 3  # A call that takes this many times `repeat_for` is not repeated.


def resident(figure: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{figure}:"))


def with_added_memory(call: Callable[[], Result]) -> tuple[Result, int]:
    """The call's result, and how far it raised the resident set, less the library code that it paged in."""
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory that the allocator still holds would hide new use.
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's high-water mark.
    before = resident("VmRSS") - resident("RssFile")
    result = call()
    return result, max(resident("VmHWM") - resident("RssFile") - before, 0)


@dataclass
class Run:
    """A solver's settings, and the stopwatch for the one call of its that counts."""

    folder: Path  # Empty, and removed afterwards.
    threads: int
    tolerance: float | None  # None is the solver's default.
    limit: float
    repeat_for: float
    not_before: float
    times: list[float] = field(default_factory=list)
    memory: int = 0

    def tolerance_as(self, keyword: str) -> dict[str, float]:
        return {} if self.tolerance is None else {keyword: self.tolerance}

    def time(self, call: Callable[[], Result], clock: Callable[[], float] = time.perf_counter) -> Result:
        """Make one cold call, then repeat it for `repeat_for` seconds unless it is slow."""
        time.sleep(max(self.not_before - time.time(), 0))
        # The alarm's default action ends the process, even inside compiled code.
        signal.setitimer(signal.ITIMER_REAL, self.limit)
        result, self.memory = with_added_memory(lambda: self._round(call, clock))
        signal.setitimer(signal.ITIMER_REAL, 0)
        repeats = self.times[0] < SLOW * max(self.repeat_for, 0.1)
        deadline = time.perf_counter() + self.repeat_for
        while repeats and time.perf_counter() < deadline and len(self.times) < MOST_ROUNDS:
            self._round(call, clock)
        return result

    def _round(self, call: Callable[[], Any], clock: Callable[[], float]) -> Any:
        start = clock()
        result = call()
        self.times.append(clock() - start)
        return result
