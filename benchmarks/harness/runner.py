"""Measures a contender on a job: its thread count, its tolerance, its time limit and its gap."""

import json
import pickle
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness import PEERS, ROOT
from harness.contender import Contender
from harness.gap import worst_gap
from harness.job import Job
from harness.problem import Figures, Fit, Problem
from harness.results import Measurement
from harness.worker import PICKLE_PROTOCOL

PAUSE = 0.3  # Seconds for BLAS threads to stop spinning.
TIGHTENINGS = 5


class Worker:
    """The near end of `harness.worker`."""

    def __init__(self, contender: Contender) -> None:
        python = (
            PEERS / contender.environment / "bin/python" if contender.environment else Path(sys.executable)
        )
        self.process = None
        self.greeting = {"status": "absent", "note": "run benchmarks/install_peers.sh"}
        if python.exists():
            command = [python, "-m", "harness.worker", f"solvers.{contender.module}"]
            self.process = subprocess.Popen(
                command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
            )
            reply = self.process.stdout.readline()
            self.greeting = json.loads(reply) if reply else {"status": "failed", "note": "could not start"}

    def ask(self, request: dict[str, Any]) -> int:
        print(json.dumps(request), file=self.process.stdin)
        return json.loads(self.process.stdout.readline())

    def close(self) -> None:
        if self.process:
            self.process.communicate()


@dataclass
class Runner:
    folder: Path
    seed: int
    scale: float
    repeat_for: float

    def __post_init__(self) -> None:
        self._workers: dict[str, Worker] = {}
        self._job: Job | None = None

    def measure(self, job: Job, contender: Contender, limit: float, fastest: float) -> Measurement:
        """The best of the contender's thread counts. `fastest` is the time of the best peer so far."""
        if contender.module not in self._workers:
            self._workers[contender.module] = Worker(contender)
        greeting = self._workers[contender.module].greeting
        if "version" not in greeting:
            return Measurement(**greeting)
        self._load(job)
        first, *others = [job.threads] if job.threads else dict.fromkeys(contender.threads)
        best = self._reach(contender, first, contender.gap or job.gap, limit)
        for threads in others:
            if best.status == "ok" and best.seconds < 2 * fastest + 0.01:  # Still in the race.
                other = self._attempt(contender, threads, best.tolerance, best.times[0] + 0.05)
                if other.status == "ok" and other.seconds < best.seconds:
                    best = other
        best.version = greeting["version"]
        return best

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        for file in self.folder.glob("*.pickle"):
            file.unlink()

    def _load(self, job: Job) -> None:
        if job != self._job:
            self._problem = job.build(self.seed, self.scale)
            (self.folder / "problem.pickle").write_bytes(pickle.dumps(self._problem, PICKLE_PROTOCOL))
            self._job = job

    def _reach(self, contender: Contender, threads: int, gap: float | None, limit: float) -> Measurement:
        """Run at the default tolerance, or else tighten it until the gap is reached."""
        if gap is None or contender.tolerance is None:
            return self._attempt(contender, threads, None, limit)
        for step in range(TIGHTENINGS if contender.role == "peer" else 1):
            measurement = self._attempt(
                contender, threads, contender.tolerance(gap, self._job) / 10**step, limit
            )
            if measurement.status != "ok" or measurement.gap <= gap:
                return measurement
        measurement.status = "inexact"
        return measurement

    def _attempt(
        self, contender: Contender, threads: int, tolerance: float | None, limit: float
    ) -> Measurement:
        answer_file = self.folder / "answer.pickle"
        request = {
            "problem": str(self.folder / "problem.pickle"),
            "answer": str(answer_file),
            "options": contender.options,
            "run": {
                "threads": threads,
                "tolerance": tolerance,
                "limit": limit,
                "repeat_for": self.repeat_for,
                "not_before": time.time() + PAUSE,
            },
        }
        code = self._workers[contender.module].ask(request)
        if code == -signal.SIGALRM:
            return Measurement("timeout", limit=limit)
        answer = {"error": f"exit code {code}"} if code else pickle.loads(answer_file.read_bytes())
        if isinstance(fit := answer.get("fit"), Figures):
            return Measurement("ok", answer["times"], None, answer["memory"], threads, figures=fit)
        if fault := answer.get("error") or (fit and find_fault(self._problem, fit)):
            return Measurement("failed", note=fault)
        gap = worst_gap(self._problem, fit) if fit else None
        return Measurement("ok", answer["times"], gap, answer["memory"], threads, tolerance)


def find_fault(problem: Problem, fit: Fit) -> str | None:
    """What makes this an answer to a different question, which a small gap would not show."""
    if fit.coefs.shape[1] != problem.X.shape[1]:
        return f"returned {fit.coefs.shape[1]} coefficients for {problem.X.shape[1]} columns"
    if problem.task == "path" and len(fit.alphas) != len(problem.alphas):
        return f"returned {len(fit.alphas)} of {len(problem.alphas)} alphas"
    matches = np.isclose(fit.alphas[:, None], problem.alphas, rtol=1e-6, atol=0)
    if not (matches.diagonal() if problem.task == "path" else matches.any(axis=1)).all():
        return "used other alphas"
    if problem.task == "predict":
        expected = problem.new_rows.dummies() @ fit.coefs.toarray()[0] + fit.intercepts[0]
        if not np.allclose(fit.predictions, expected, rtol=0, atol=1e-9):
            return "predictions do not match its own coefficients"
    return None
