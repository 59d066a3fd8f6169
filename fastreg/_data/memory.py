"""How much memory a fit may use, and the refusal of work that needs more."""

import os
import sys

from fastreg._data.cgroups import memory_limit

_ALWAYS_AFFORDABLE = 2**24
_ASSUMED_WINDOWS_MEMORY = 2**34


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
