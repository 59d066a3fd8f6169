"""Builds the problems, runs each solver in a process of its own, and judges the answers."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PEERS = Path(os.environ.get("FASTREG_PEERS", ROOT / ".peers")).absolute()
CORES = len(os.sched_getaffinity(0))
