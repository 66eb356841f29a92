import pytest

from kafkalite.local.cluster import LocalCluster
from tests.support.commands import run


@pytest.fixture(scope="package")
def tried(tmp_path_factory):
    """What `kl-cluster up --secure` starts, with all that it printed in `output`."""
    cluster = LocalCluster(tmp_path_factory.mktemp("tried"))
    flags = "--secure", "--brokers", 2, "--port", 0, "--detach", "--dir", cluster.directory
    try:
        result = run("kl-cluster", "up", *flags)
        cluster.output = result.stdout + result.stderr
        yield cluster
    finally:
        if cluster.has_processes():
            cluster.down(abruptly=True)
