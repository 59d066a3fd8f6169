"""The limits that Linux control groups put on this process, as containers, systemd and Slurm set them.

A limit on any group above the process's own applies too. joblib and Dask each read one level only.
"""

import functools
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIPS = Path("/proc/self/cgroup")
_MOUNTS = Path("/sys/fs/cgroup")


@functools.cache
def cpu_quota() -> float:
    """In cores, or infinity."""
    quotas = (
        _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    )
    return min((time / period for time, period in filter(None, quotas)), default=math.inf)


@functools.cache
def memory_limit() -> float:
    """In bytes, or infinity."""
    files = (group / name for group in _groups("memory") for name in ("memory.max", "memory.limit_in_bytes"))
    return min((limit for file in files for limit in _numbers(file)), default=math.inf)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of those above it. Inside a container, some do not exist."""
    for line in _read(_MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        # Version 2 has one hierarchy for all controllers, and names none.
        if not controllers or controller in controllers.split(","):
            mount, group = _MOUNTS / (controllers and controller), PurePosixPath(path.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """Empty where there is no limit, which is written as "max" or -1."""
    words = [word for file in files for word in _read(file).split()]
    return list(map(int, words)) if all(word.isdigit() for word in words) else []


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
