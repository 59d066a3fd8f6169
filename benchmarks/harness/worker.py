"""Serves one solver module, in that solver's environment: `python -m harness.worker solvers.celer`.

Importing and compiling happen once. Each request then runs in a forked child, which the time limit can end
and whose threads and memory go with it. Requests and replies are lines of JSON.
"""

import contextlib
import importlib
import json
import os
import pickle
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

from threadpoolctl import threadpool_limits

from harness.stopwatch import Run

PICKLE_PROTOCOL = 4  # NumPy 1 cannot read what NumPy 2 writes with protocol 5.


def solve(module: ModuleType, request: dict[str, Any], folder: Path) -> dict[str, Any]:
    problem = pickle.loads(Path(request["problem"]).read_bytes())
    run = Run(folder, **request["run"])
    try:
        with threadpool_limits(run.threads):
            fit = getattr(module, problem.task)(problem, run, **request["options"])
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}
    return {"fit": fit, "times": run.times, "memory": run.memory}


def solve_in_child(module: ModuleType, request: dict[str, Any], folder: Path) -> int:
    """Return the child's exit code."""
    child = os.fork()
    if child == 0:
        code = 1
        try:
            os.setpgid(0, 0)
            Path(request["answer"]).write_bytes(pickle.dumps(solve(module, request, folder), PICKLE_PROTOCOL))
            code = 0
        finally:
            os._exit(code)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)  # Whatever the child started, such as R.


def serve(name: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Solvers may print.
    warnings.simplefilter("ignore")  # The gap says whether a solver converged.
    try:
        module = importlib.import_module(name)
    except Exception as error:
        status = "absent" if isinstance(error, ModuleNotFoundError) else "failed"
        print(json.dumps({"status": status, "note": str(error)}), file=replies)
        return
    print(json.dumps({"version": module.VERSION}), file=replies)
    for line in sys.stdin:
        with tempfile.TemporaryDirectory() as folder:
            code = solve_in_child(module, json.loads(line), Path(folder))
        print(json.dumps(code), file=replies)


if __name__ == "__main__":
    serve(sys.argv[1])
