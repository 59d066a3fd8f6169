import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastreg as fr
from fastreg._base import progress
from fastreg._base.workers import Workers
from tests.processes import python_command, run_python

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or a pseudo-terminal")

# A cost, in operations, that is certain to get threads.
HEAVY = 1e12

PREAMBLE = """
    import multiprocessing, signal, sys, threading, time
    import numpy as np
    import fastreg as fr
    from fastreg._base.workers import Workers

    # A test run in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng = np.random.default_rng(0)
"""


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def three_blas_threads():
    with threadpool_limits(3, "blas"):
        if blas_threads() != {3}:
            pytest.skip("this BLAS has no thread count to set")
        yield


@pytest.fixture(scope="module")
def tall():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 80))
    return X, X[:, :5].sum(axis=1) + rng.normal(size=len(X))


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(60, 3000))
    return X, X[:, :5].sum(axis=1) + rng.normal(size=len(X))


def test_tasks_run_side_by_side_and_return_in_order():
    meeting = threading.Barrier(2, timeout=30)
    with Workers(2) as workers:
        assert workers.map(lambda item: (meeting.wait(), item)[1], range(6), HEAVY) == list(range(6))


def test_one_job_is_one_thread():
    with Workers(1) as workers:
        threads = workers.map(lambda _: (time.sleep(0.01), threading.get_ident())[1], range(6), HEAVY)
    assert len(set(threads)) == 1


@pytest.mark.parametrize("method", ["run", "run_lapack"])
def test_an_error_on_another_thread_reaches_the_caller(method):
    with pytest.raises(ZeroDivisionError), Workers(2) as workers:
        getattr(workers, method)(lambda: 1 / 0, HEAVY)


@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_the_thread_count_does_not_change_the_model(shape, request):
    X, y = request.getfixturevalue(shape)
    alone, shared = (fr.LassoCV(alphas=20, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 4))
    assert shared.alpha_ == pytest.approx(alone.alpha_, rel=1e-12)
    np.testing.assert_allclose(shared.coef_, alone.coef_, atol=1e-9)


def test_no_thread_outlives_a_fit(tall):
    before = set(threading.enumerate())
    fr.LassoCV(n_jobs=2, progress=True).fit(*tall)
    assert set(threading.enumerate()) <= before


@pytest.mark.usefixtures("three_blas_threads")
def test_concurrent_fits_equal_lone_fits_and_leave_blas_as_found(tall, wide):
    def fit(job):
        kind, data = job
        return kind(alphas=20, n_jobs=2).fit(*data).coef_

    jobs = [(kind, data) for kind in (fr.LassoCV, fr.RidgeCV) for data in (tall, wide)]
    expected = list(map(fit, jobs))
    with ThreadPoolExecutor(4) as callers:
        for found, wanted in zip(callers.map(fit, jobs * 2), expected * 2, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-12)
    assert blas_threads() == {3}


@pytest.mark.usefixtures("three_blas_threads")
def test_blas_is_limited_until_the_last_of_overlapping_fits_ends():
    with Workers(2) as second:
        with Workers(2) as first:
            assert first.run(blas_threads, HEAVY) == second.run(blas_threads, HEAVY) == {1}
        assert blas_threads() == {1}
    assert blas_threads() == {3}


@pytest.mark.usefixtures("three_blas_threads")
def test_a_failed_fit_leaves_blas_as_found(tall):
    X = tall[0].copy()
    X[-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        fr.LassoCV(n_jobs=2).fit(X, tall[1])
    assert blas_threads() == {3}


@posix_only
def test_forked_workers_fit_after_a_threaded_fit_and_during_another():
    run_python(
        PREAMBLE,
        """
        from threadpoolctl import threadpool_info, threadpool_limits

        X, y = rng.normal(size=(20_000, 80)), rng.normal(size=20_000)

        def fit(_):
            coefs = fr.LassoCV(n_jobs=2).fit(X, y + X[:, 0]).coef_
            return coefs.tolist(), [library["num_threads"] for library in threadpool_info()]

        def fit_in_children():
            with multiprocessing.get_context("fork").Pool(2) as pool:
                return pool.map_async(fit, range(2)).get(60)

        threadpool_limits(3)
        expected = [fit(0)] * 2
        assert fit_in_children() == expected
        with Workers(2) as unfinished:
            unfinished.run(lambda: None, 1e12)
            assert fit_in_children() == expected
        """,
    )


@contextlib.contextmanager
def interrupted(*code):
    """A process that has been sent Ctrl-C, a moment after it printed its first line."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(python_command(PREAMBLE, *code), **pipes) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            assert process.stdout.readline(), process.stderr.read()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            yield process
        finally:
            watchdog.cancel()
            process.kill()


LONG_FITS = {
    "tall moments": """
        model, X = fr.Ridge(), np.broadcast_to(rng.normal(size=2000), (3_000_000, 2000))
        run = model.fit
    """,
    "wide path": """
        model, X = fr.ElasticNet(), rng.normal(size=(1000, 5000))
        run = lambda X, y: model.path(X, y, alphas=3000)
    """,
    "Lanczos in folds": """
        from scipy.sparse import random_array
        model, X = fr.RidgeCV(cv=50), random_array((30_000, 20_000), density=5e-4, random_state=rng)
        run = model.fit
    """,
    "ridge without a penalty": """
        model, X = fr.Ridge(0), np.tile(rng.normal(size=(1000, 3000)), (2, 1))
        run = model.fit
    """,
    "least squares": """
        model, X = fr.LinearRegression(), rng.normal(size=(3000, 5000))
        run = model.fit
    """,
    "cross-validation": """
        model, X = fr.ElasticNetCV(cv=200), rng.normal(size=(600, 2000))
        run = model.fit
    """,
}


@posix_only
@pytest.mark.parametrize("kind", LONG_FITS)
def test_ctrl_c_stops_a_fit_and_leaves_the_estimator_as_it_was(kind):
    script = """
        import pickle
        from threadpoolctl import threadpool_info

        model.fit(rng.normal(size=(300, 3)), rng.normal(size=300))
        y, before, blas = rng.normal(size=X.shape[0]), pickle.dumps(model), threadpool_info()
        print("started")
        try:
            run(X, y)
        except KeyboardInterrupt:
            print("stopped")
        assert pickle.dumps(model) == before
        assert threadpool_info() == blas
    """
    with interrupted(LONG_FITS[kind], script) as process:
        sent = time.monotonic()
        assert process.stdout.readline() == "stopped\n"
        assert time.monotonic() - sent < 2
        # Exit waits for the fit's threads, so they too must have stopped.
        assert process.wait(10) == 0, process.stderr.read()


@posix_only
@pytest.mark.parametrize("call", ["factorise()", "workers.run(factorise, 1e12)"])
def test_ctrl_c_ends_a_script_in_the_middle_of_a_factorisation(call):
    script = f"""
        with Workers() as workers:
            factorise = lambda: workers.run_lapack(lambda: (print("started"), time.sleep(600)), 1e12)
            {call}
    """
    with interrupted(script) as process:
        assert process.wait(10) == -signal.SIGINT


@posix_only
def test_a_normal_exit_waits_for_an_abandoned_factorisation():
    script = """
        def factorise():
            print("started")
            stopped.wait()
            time.sleep(0.5)
            print("finished")

        stopped = threading.Event()
        try:
            with Workers() as workers:
                workers.run_lapack(factorise, 1e12)
        except KeyboardInterrupt:
            stopped.set()
    """
    with interrupted(script) as process:
        assert process.stdout.read() == "finished\n"


class Terminal(io.StringIO):
    def isatty(self):
        return True


class LogWriter:
    def write(self, text):
        raise AssertionError(f"{text!r} reached the log")


@pytest.fixture
def every_fit_is_long(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", -1)


def written_by(model, stream, data):
    with contextlib.redirect_stderr(stream):
        model.fit(*data)
    return stream.getvalue()


@pytest.mark.usefixtures("every_fit_is_long")
@pytest.mark.parametrize(
    ("setting", "stream", "is_shown"),
    [
        ("auto", Terminal, True),
        ("auto", io.StringIO, False),
        (False, Terminal, False),
        (True, io.StringIO, True),
    ],
)
def test_the_bar_follows_its_setting_and_stays_out_of_logs(setting, stream, is_shown, tall):
    written = written_by(fr.LassoCV(progress=setting), stream(), tall)
    assert "Fitting" in written if is_shown else written == ""


@pytest.mark.usefixtures("every_fit_is_long")
@pytest.mark.parametrize("stream", [None, LogWriter()])
def test_a_long_fit_needs_no_real_standard_error(stream, tall, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream)
    assert fr.LassoCV().fit(*tall).score(*tall) > 0.8


@posix_only
def test_a_terminal_gets_the_bar_after_two_seconds_and_the_process_is_left_as_found():
    import termios

    script = """
        with Workers(2, "auto") as workers:
            workers.begin_stage(7, "alphas")
            workers.advance(3)
            print("waiting", file=sys.stderr)
            workers.run(lambda: time.sleep(2.3), 1e12)
        assert threading.active_count() == 1
        assert multiprocessing.get_start_method(allow_none=True) is None
    """
    screen, terminal = os.openpty()
    try:
        termios.tcsetwinsize(terminal, (24, 80))
        status = subprocess.run(python_command(PREAMBLE, script), stderr=terminal, timeout=120).returncode
        shown = os.read(screen, 2**16).decode()
    finally:
        os.close(screen)
        os.close(terminal)
    assert status == 0, shown
    assert shown.startswith("waiting")
    assert "3/7" in shown
