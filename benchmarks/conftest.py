"""Options, the fixtures that measure and record, and the terminal summary."""

import pytest

from harness import results, wording
from harness.results import DEFAULT_GAP, Record
from harness.runner import Runner
from harness.session import describe_setting, time_limit

RESULTS = pytest.StashKey[results.Results]()


class ReplayClock:
    """pytest-benchmark's timer. It replays the rounds that were timed in a solver's own process."""

    def __init__(self):
        self.now = 0.0

    def __call__(self):
        return self.now

    def replay(self, benchmark, times):
        rounds = iter(times)

        def advance():
            self.now += next(rounds)

        benchmark.pedantic(advance, rounds=len(times))


CLOCK = ReplayClock()


def pytest_addoption(parser):
    add = parser.getgroup("fastreg").addoption
    add("--quick", action="store_true", help="run only fastreg and each job's fastest known peers")
    add("--save", action="store_true", help="merge this run's jobs into results/saved.json, for report.py")
    add("--seed", type=int, default=0, help="seed of the data and the folds")
    add("--scale", type=float, default=1.0, help="multiply the rows and the columns")
    add("--repeat-for", type=float, default=0.3, help="seconds for which a call is repeated")
    add("--patience", type=float, default=2.0, help="stop a peer at this multiple of the best peer's time")
    add("--time-limit", type=float, default=120.0, help="seconds after which any call is stopped")


def pytest_configure(config):
    config.stash[RESULTS] = {}


def pytest_collection_modifyitems(config, items):
    def is_outsider(item):
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        job, contender = parameters.get("job"), parameters.get("contender")
        return job and job.favourites and contender.role == "peer" and contender.name not in job.favourites

    for item in items:
        if "benchmark" in item.fixturenames:
            item.add_marker(pytest.mark.benchmark(timer=CLOCK))
    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if is_outsider(item)])
        items[:] = [item for item in items if not is_outsider(item)]


@pytest.fixture(scope="session")
def setting(pytestconfig):
    option = pytestconfig.option
    return describe_setting(pytestconfig.invocation_params.args, option.seed, option.scale)


@pytest.fixture(scope="session")
def runner(pytestconfig, tmp_path_factory):
    option = pytestconfig.option
    runner = Runner(tmp_path_factory.mktemp("exchange"), option.seed, option.scale, option.repeat_for)
    yield runner
    runner.close()


@pytest.fixture
def section(request):
    """The records of this test's file, by job."""
    return request.config.stash[RESULTS].setdefault(request.path.stem.removeprefix("test_"), {})


@pytest.fixture
def keep(benchmark, section):
    """Add a measurement to its job's record and to pytest-benchmark's."""

    def keep(job_name, solver_name, measurement):
        section[job_name].measurements[solver_name] = measurement
        if measurement.times:
            benchmark.group = job_name
            benchmark.extra_info.update(gap=measurement.gap, threads=measurement.threads)
            CLOCK.replay(benchmark, measurement.times)

    return keep


@pytest.fixture
def compare(pytestconfig, runner, setting, section, keep):
    """Measure a contender on a job. Only fastreg's errors and gaps fail a test, and times never do."""
    option = pytestconfig.option

    def compare(job, contender, limit=None):
        data = job.data.scaled(option.scale)
        blank = Record(str(data), data.rows, setting, job.goal, job.baseline, job.memory_goal)
        record = section.setdefault(job.name, blank)
        limit = limit or time_limit(record, contender, option.patience, option.time_limit)
        measurement = runner.measure(job, contender, limit, record.seconds("peer"))
        measurement.role = contender.role
        keep(job.name, contender.name, measurement)
        if contender.role in ("ours", "variant"):
            assert measurement.times, f"{wording.outcome(measurement)} {measurement.note}"
            assert measurement.figures or measurement.gap <= (contender.gap or job.gap or DEFAULT_GAP)
        elif measurement.status != "ok":
            pytest.skip(f"{contender.name}: {wording.outcome(measurement)} {measurement.note}")
        return record

    return compare


def pytest_terminal_summary(terminalreporter, config):
    sections = {name: section for name, section in config.stash[RESULTS].items() if section}
    for name, section in sections.items():
        terminalreporter.section(f"{name}: best time, and worst relative gap")
        for job in section:
            headline, *lines = wording.terminal_lines(job, section)
            terminalreporter.line(headline, bold=True)
            terminalreporter.line("\n".join(lines))
    if sections:
        results.write(sections, results.LATEST)
        if config.option.save:
            results.merge(sections, results.SAVED)
