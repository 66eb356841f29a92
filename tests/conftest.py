import uuid

import pytest

from kafkalite.system.processes import records
from tests.support.zookeeper import local_zookeeper

pytest_plugins = ["tests.support.clusters", "tests.support.security"]


def pytest_addoption(parser):
    parser.addoption(
        "--zookeeper-container",
        action="store_true",
        help="run ZooKeeper in Docker, and skip the tests that need this machine's Java",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_java: starts a ZooKeeper of its own, or keytool")
    if config.getoption("--zookeeper-container"):
        from tests.support.zookeeper_container import docker_answers

        if not docker_answers():
            raise pytest.UsageError("--zookeeper-container needs Docker, and no engine answers")


def pytest_runtest_setup(item):
    if item.config.getoption("--zookeeper-container") and item.get_closest_marker("needs_java"):
        pytest.skip("it needs this machine's Java")


@pytest.fixture(scope="session")
def zookeeper(pytestconfig, tmp_path_factory):
    """The "host:port" of a real ZooKeeper. Each pytest-xdist worker has its own."""
    if pytestconfig.getoption("--zookeeper-container"):
        from tests.support.zookeeper_container import container_zookeeper

        server = container_zookeeper()
    else:
        server = local_zookeeper(tmp_path_factory.mktemp("zookeeper"))
    with server as address:
        yield address


@pytest.fixture
def zookeeper_connect(zookeeper):
    """A value for zookeeper.connect, with a chroot that does not exist yet."""
    return f"{zookeeper}/test-{uuid.uuid4().hex}"


@pytest.fixture(scope="session", autouse=True)
def _session_state(tmp_path_factory):
    """Keep fixtures that outlive one test away from the user's own servers too."""
    yield from _private_state(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def state_dir(tmp_path_factory):
    """Keep pid records and logs apart, so that a stop command reaches only this test's servers."""
    yield from _private_state(tmp_path_factory.getbasetemp() / "states" / uuid.uuid4().hex)


def _private_state(directory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KL_STATE_DIR", str(directory))
        yield directory
        patch.setenv("KL_STATE_DIR", str(directory))  # The test may have changed it.
        for record in records.running("broker") + records.running("zookeeper"):
            record.process.kill()
