"""One run: who goes when, with what time limit, and what is kept."""

import os
import platform
import shlex
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import scipy
import scipy.linalg
from threadpoolctl import threadpool_info

from harness import CORES
from harness.contender import Contender
from harness.job import Job
from harness.results import Record

SHORTEST_LIMIT = 1.0


def entries(jobs: Iterable[Job], contenders: Sequence[Contender]) -> list[Any]:
    """Test parameters, job by job: ourselves and the floor, then the favourites, then the other peers."""
    return [
        pytest.param(job, contender, id=f"{job.name}-{contender.name}")
        for job in jobs
        for contender in sorted(contenders, key=lambda contender: starting_place(job, contender))
        if contender.enters(job)
    ]


def starting_place(job: Job, contender: Contender) -> int:
    if contender.role != "peer":
        return -1
    return (*job.favourites, contender.name).index(contender.name)


def time_limit(record: Record, contender: Contender, patience: float, longest: float) -> float:
    """Cut a peer off once it is clearly slower than both the best peer so far and ourselves."""
    if contender.role != "peer":
        return longest
    ours = record.seconds("ours") if record.finished("ours") else 0.0
    return min(max(patience * max(record.seconds("peer"), ours), SHORTEST_LIMIT), longest)


def describe_setting(arguments: Sequence[str], seed: int, scale: float) -> dict[str, str]:
    cpu = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip(" \t:")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    system = f"{CORES} cores, {memory / 2**30:.0f} GiB, {platform.system()}"
    libraries = (info for info in threadpool_info() if info["user_api"] == "blas")
    blas = {
        f"{info['internal_api']} {info['version']} ({info.get('architecture')} kernel)" for info in libraries
    }
    return {
        "Command": shlex.join(["pytest", *arguments]),
        "Date": date.today().isoformat(),
        "Data": f"seed {seed}, scale {scale:g}",
        "Hardware": f"{cpu or platform.machine()}, {system}",
        "BLAS": ", ".join(sorted(blas)),
        "Python": f"{sys.version.split()[0]}, NumPy {np.__version__}, SciPy {scipy.__version__}, "
        f"pandas {pd.__version__}",
    }
