"""What a fit takes from its process, and leaves as it found it."""

import os
import sys

import pytest

import fastreg as fr
from fastreg._base import limits
from fastreg._base.workers import Workers
from tests.chunked import sales
from tests.processes import run_python

# In a process of its own, because threadpoolctl lets the first thread that sets a count own it.
PREAMBLE = """
    import threading
    from concurrent.futures import ThreadPoolExecutor
    import numpy as np
    import fastreg as fr
    from fastreg._base.workers import Workers
    from threadpoolctl import threadpool_info, threadpool_limits

    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    rng = np.random.default_rng(0)
    X, y, found = rng.normal(size=(20_000, 100)), rng.normal(size=20_000), counts()
"""


def test_overlapping_fits_on_a_pool_leave_blas_as_found_and_under_the_users_control():
    script = """
        with ThreadPoolExecutor(2) as first, ThreadPoolExecutor(1) as second:
            for _ in range(5):
                list(first.map(lambda kind: kind().fit(X, y), [fr.Ridge, fr.LassoCV] * 2))
                assert counts() == found
            # The fit that sets the limit ends before the other, and its thread lives on.
            with Workers(2) as last:
                earlier = second.submit(Workers(2).__enter__).result()
                second.submit(earlier.run, counts, 1e12).result()
                assert last.run(counts, 1e12) == {1}
                second.submit(earlier.__exit__, None).result()
            assert counts() == second.submit(counts).result() == found
            with threadpool_limits(1):
                assert counts() == {1}
            assert counts() == found
    """
    run_python(PREAMBLE, script)


def test_one_job_is_one_blas_thread_on_any_thread_and_for_any_size():
    script = """
        class Splitter:
            def split(self, *_):
                seen.append(counts())
                return [(np.arange(20), np.arange(20, 40))]

        def fit():
            fr.RidgeCV(cv=Splitter(), n_jobs=1).fit(X[:40], y[:40])
            with Workers(1) as workers:
                seen.extend([workers.run(counts, 1e12), workers.run_lapack(counts, 1e12)])

        seen = []
        with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
            pool.submit(fit).result()
            fit()
            assert counts() == {2}
        assert seen == [{1}] * 6, seen
    """
    run_python(PREAMBLE, script)


def test_one_job_is_one_blas_thread_in_predicting_too():
    script = """
        class Rows:
            def __array__(self, *_, **__):
                assert counts() == {1}
                return X

        fr.Ridge(n_jobs=1).fit(X, y).predict(Rows())
        assert counts() == found
    """
    run_python(PREAMBLE, script)


def test_a_factorisation_stays_under_the_users_limit():
    script = """
        with threadpool_limits(1), Workers() as workers:
            assert workers.run_lapack(counts, 1e12) == {1}
    """
    run_python(PREAMBLE, script)


@pytest.mark.parametrize("preset", [None, "FALSE"])
def test_neither_importing_nor_fitting_changes_the_environment(preset):
    script = """
        import os
        before = dict(os.environ)
        import numpy as np, fastreg as fr
        fr.LassoCV().fit(np.random.default_rng(0).normal(size=(20_000, 100)), np.arange(20_000))
        assert dict(os.environ) == before
    """
    environment = {name: value for name, value in os.environ.items() if name != "KMP_DUPLICATE_LIB_OK"}
    run_python(script, env=environment | ({"KMP_DUPLICATE_LIB_OK": preset} if preset else {}))


def test_a_large_fit_may_outlive_the_main_thread():
    script = """
        def fit():
            threading.main_thread().join()
            fr.LassoCV(n_jobs=2, progress=True).fit(X, y)
            fr.LinearRegression().fit(rng.normal(size=(2500, 2000)), y[:2500])
            print("fitted")

        threading.Thread(target=fit).start()
    """
    assert run_python(PREAMBLE, script).stdout == "fitted\n"


@pytest.mark.parametrize("setting", [True, "auto"])
def test_progress_needs_no_standard_error(setting, monkeypatch, tmp_path):
    monkeypatch.setattr("fastreg._base.progress._DELAY_SECONDS", -1)
    with (tmp_path / "log").open("w") as closed:
        pass
    for stream in None, closed:
        monkeypatch.setattr(sys, "stderr", stream)
        assert fr.LassoCV(progress=setting).fit(sales(), "sales").score(sales(), "sales") > 0.8


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Lays out a process's memberships and its groups' files, on a machine with 64 cores."""

    def lay_out(memberships, files):
        for name, text in (files | {"memberships": memberships}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(limits, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(limits, "_MOUNTS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("FASTREG_MEMORY_GB", raising=False)
    caches = limits.cpu_quota, limits.memory_limit
    for cache in caches:
        cache.cache_clear()
    yield lay_out
    for cache in caches:
        cache.cache_clear()


@pytest.mark.skipif(sys.platform == "win32", reason="has no control groups")
@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 10**8}),
        (
            "0::/job/step/task",
            {
                "job/cpu.max": "150000 50000",
                "job/memory.max": 10**8,
                "job/step/cpu.max": "800000 100000",
                "job/step/memory.max": 10**9,
                "job/step/task/cpu.max": "max 100000",
                "job/step/task/memory.max": "max",
                "other/memory.max": 10**6,
            },
        ),
        (
            "4:memory:/job/step\n2:cpu,cpuacct:/only/on/the/host\n1:name=systemd:/\n0::/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/step/memory.limit_in_bytes": 10**8,
                "cpu/cpu.cfs_quota_us": 300000,
                "cpu/cpu.cfs_period_us": 100000,
                "cpu/only/cpu.cfs_quota_us": -1,
                "cpu/only/cpu.cfs_period_us": 100000,
            },
        ),
    ],
    ids=["container", "nested", "version 1"],
)
def test_the_tightest_control_group_sets_the_defaults(cgroups, memberships, files):
    cgroups(memberships, files)
    assert [Workers(n_jobs).threads_for(1e12) for n_jobs in (None, -2, 8)] == [3, 2, 8]
    assert limits.memory_budget() == 10**8 / 2


def test_without_control_groups_every_core_is_used(cgroups):
    assert Workers().threads_for(1e12) == 64
