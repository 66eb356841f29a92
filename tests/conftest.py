import uuid

import pytest

from kafkalite.system.processes import records
from tests.support.zookeeper import container_zookeeper, docker_answers, local_zookeeper

pytest_plugins = ["tests.support.clusters", "tests.support.security"]


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory):
    """The "host:port" of a real ZooKeeper. Each pytest-xdist worker has its own."""
    if docker_answers():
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
