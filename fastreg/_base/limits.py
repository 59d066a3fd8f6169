"""The memory and the cores that this process may use, and the refusal of work that needs more."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_ALWAYS_AFFORDABLE = 2**24
_ASSUMED_WINDOWS_MEMORY = 2**34
_MEMBERSHIPS = Path("/proc/self/cgroup")
_MOUNTS = Path("/sys/fs/cgroup")


def memory_budget() -> float:
    """Bytes that one step may allocate: FASTREG_MEMORY_GB, or half of what this process can have."""
    if gigabytes := os.environ.get("FASTREG_MEMORY_GB"):
        return float(gigabytes) * 1e9
    if sys.platform == "win32":
        return _ASSUMED_WINDOWS_MEMORY / 2
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), memory_limit()]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0) / 2


def fits_in_memory(n_bytes: float) -> bool:
    return n_bytes <= _ALWAYS_AFFORDABLE or n_bytes <= memory_budget()


def require_memory(n_bytes: float, purpose: str, remedy: str) -> None:
    """Refuse, before anything is allocated, work that would exceed the budget."""
    if not fits_in_memory(n_bytes):
        raise MemoryError(
            f"{purpose} would need {n_bytes / 1e9:,.2f} GB, and the budget is {memory_budget() / 1e9:,.2f} "
            f"GB. {remedy} The environment variable FASTREG_MEMORY_GB sets the budget."
        )


def visible_cores() -> int:
    """BLAS starts a thread for each of these, whatever the quota."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_cores() -> int:
    return math.ceil(min(visible_cores(), cpu_quota()))


@functools.cache
def cpu_quota() -> float:
    """The cores that Linux control groups allow, as containers, systemd and Slurm set them; or infinity."""
    quotas = (
        _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    )
    return min((time / period for time, period in filter(None, quotas)), default=math.inf)


@functools.cache
def memory_limit() -> float:
    """The bytes that control groups allow, or infinity."""
    files = (group / name for group in _groups("memory") for name in ("memory.max", "memory.limit_in_bytes"))
    return min((limit for file in files for limit in _numbers(file)), default=math.inf)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of those above it. Inside a container, some do not exist.

    A limit at any of these levels applies. joblib and Dask each read one level only.
    """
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
