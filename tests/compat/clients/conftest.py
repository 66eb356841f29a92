import contextlib

import pytest

from kafkalite.client import blocking
from tests.support.clients.program import Program
from tests.support.clients.witness import Witness
from tests.support.clusters import LOG_TAIL_LINES, _throwaway


class Programs:
    """Each client's processes, numbered from 0. They serve test after test: a JVM starts slowly."""

    def __init__(self, bootstrap, directory):
        self._bootstrap, self._directory = bootstrap, directory
        self._running, self._used = {}, set()

    def __call__(self, client, number):
        program = self._running.get((client, number))
        if not (program and program.is_alive):
            log = self._directory / f"{client.id}-{number}.log"
            program = Program(client.command(), self._bootstrap, log)
            self._running[client, number] = program
        self._used.add(program)
        return program

    def logs(self, client):
        return sorted(self._directory.glob(f"{client.id}-*.log"))

    def reset(self):
        while self._used:
            self._used.pop().reset()

    def close(self):
        for program in self._running.values():
            program.kill()


@pytest.fixture(scope="module")
def cluster(request, tmp_path_factory):
    if request.config.getoption("--apache-kafka"):
        pytest.skip("the Apache Kafka of these tests is shared, and must not be killed")
    # The session has to outlast the pause in ride.py, however busy the machine.
    settings = {"zookeeper.session.timeout.ms": 30_000, "log.cleaner.backoff.ms": 200}
    directory, zookeeper = tmp_path_factory.mktemp("clients"), request.getfixturevalue("zookeeper")
    with _throwaway(directory, zookeeper, settings=settings) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def servers(request):
    if request.config.getoption("--apache-kafka"):
        return request.getfixturevalue("kafka_bootstrap")
    return request.getfixturevalue("cluster").bootstrap


@pytest.fixture(scope="module")
def witness(servers):
    with blocking.Admin(servers) as admin:
        yield Witness(admin)


@pytest.fixture(scope="module")
def producer(servers):
    with blocking.Producer(servers) as producer:
        yield producer


@pytest.fixture(scope="module")
def programs(servers, tmp_path_factory):
    with contextlib.closing(Programs(servers, tmp_path_factory.mktemp("programs"))) as programs:
        yield programs


@pytest.fixture
def program(case, programs, topic):
    """It is closed before the topic is deleted, or kcat hangs on its way out, on Kafka too."""
    yield programs(case.client, 0)
    programs.reset()


@pytest.fixture
def peer(case, programs, program):
    """A second process of the same client."""
    return programs(case.client, 1)


@pytest.fixture
def topic(topic, witness):
    """It has two partitions. Groups and transactional ids are named after it."""
    witness.create_topic(topic)
    yield topic
    witness.admin.delete_topic(topic)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Note the result for the table. A failed setup, such as a build, says nothing of a client."""
    report = yield
    fixtures = getattr(item, "funcargs", None) or {}
    if (case := fixtures.get("case")) and report.when == "call" and not report.skipped:
        case.passed = report.passed
        for log in fixtures["programs"].logs(case.client) if report.failed else ():
            tail = log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
            report.sections.append((f"End of {log}", "\n".join(tail)))
    return report
