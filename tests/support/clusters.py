"""Fixtures for clusters of real broker processes on a real ZooKeeper."""

import contextlib
import re
import uuid

import psutil
import pytest

from kafkalite.local.cluster import LocalCluster

LOG_TAIL_LINES = 40
# As in `kafkalite.testing`, no write waits for the disk. A test sets it to None for the default.
_NO_SYNCS = {"log.flush.interval.messages": 2**63 - 1}


def processes_in(directory):
    """The servers that were given a file under `directory`, whether or not anyone recorded them."""
    # pytest's own directory names can be prefixes of each other, hence the slash.
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if any(
            word.startswith(f"{directory}/") and word.endswith((".properties", "/embedded"))
            for word in process.info["cmdline"] or ()
        )
    ]


@contextlib.contextmanager
def _throwaway(directory, zookeeper, brokers=3, settings=None):
    settings = _NO_SYNCS | (settings or {})
    with LocalCluster(directory) as cluster:
        cluster.up(
            brokers=brokers,
            port=0,
            zookeeper=f"{zookeeper}/test-{uuid.uuid4().hex}",
            settings={name: str(value) for name, value in settings.items() if value is not None},
        )
        try:
            yield cluster
        finally:
            cluster.down(abruptly=True)


@pytest.fixture(scope="session")
def shared_cluster(zookeeper, tmp_path_factory):
    """Three brokers for tests that break nothing. Each pytest-xdist worker has its own."""
    with _throwaway(tmp_path_factory.mktemp("shared-cluster"), zookeeper) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def bootstrap(shared_cluster):
    return shared_cluster.bootstrap


@pytest.fixture
def topic(request):
    """A name that no other test uses. The topic does not exist yet."""
    return f"{re.sub('[^a-zA-Z0-9]+', '-', request.node.name)[:60]}-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def make_cluster(zookeeper, tmp_path):
    """Starts a `LocalCluster` that is this test's to break."""
    with contextlib.ExitStack() as stack:

        def make(brokers=3, settings=None):
            directory = tmp_path / f"cluster-{uuid.uuid4().hex[:8]}"
            return stack.enter_context(_throwaway(directory, zookeeper, brokers, settings))

        yield make


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Add the end of each broker's log to the report of a failed test."""
    report = yield
    if report.failed:
        fixtures = getattr(item, "funcargs", None) or {}
        roots = [fixtures["tmp_path"]] if "tmp_path" in fixtures else []
        if "shared_cluster" in fixtures:
            roots.append(fixtures["shared_cluster"].directory)
        for log in sorted(log for root in roots for log in root.glob("**/broker-*/server.log")):
            tail = log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
            report.sections.append((f"End of {log}", "\n".join(tail)))
    return report
