"""What a stopped cluster leaves on disk and in ZooKeeper: to compare, and to copy."""

import contextlib
import shutil

from kazoo.client import KazooClient

from tests.support.commands import run


@contextlib.contextmanager
def zookeeper_client(connect):
    client = KazooClient(connect, timeout=60)
    client.start(timeout=60)
    try:
        yield client
    finally:
        client.stop()
        client.close()


def znodes_in(connect):
    """Each znode's data and the transaction that last changed it, parents first."""
    found, level = {}, [""]
    with zookeeper_client(connect) as client:
        while level:
            asked = [
                (p, client.get_async(p or "/"), client.get_children_async(p or "/")) for p in level
            ]
            level = []
            for path, node, children in asked:
                data, stat = node.get()
                found[path] = data, stat.mzxid
                level += [f"{path}/{name}" for name in children.get()]
    return found


def create_znodes(connect, znodes):
    servers, _, chroot = connect.partition("/")
    with zookeeper_client(servers) as client:
        multi = client.transaction()
        for path, (data, _) in znodes.items():
            multi.create(f"/{chroot}{path}", data or b"")
        assert not [result for result in multi.commit() if isinstance(result, Exception)]


def files_in(directory):
    return {
        path.relative_to(directory): path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in directory.rglob("*")
    }


class Picture:
    """A stopped cluster as it is now, from which tests can each have a copy to spoil."""

    def __init__(self, kafka, directory):
        self._directory = shutil.copytree(kafka.directory, directory / "brokers")
        self._znodes = znodes_in(kafka.zookeeper)

    def copy(self, broker_id, directory, connect):
        """Returns the broker's properties file, and the overrides that make it run on the copy."""
        shutil.copytree(self._directory / f"broker-{broker_id}", directory)
        create_znodes(connect, self._znodes)
        overrides = {
            "log.dirs": directory / "data",
            "zookeeper.connect": connect,
            "listeners": "PLAINTEXT://127.0.0.1:0",
        }
        return directory / "server.properties", [f"{k}={v}" for k, v in overrides.items()]


def assert_refused(cause, properties, overrides, data, connect):
    before = files_in(data), znodes_in(connect)
    result = run(
        "kl-server-start", properties, *(f"--override={o}" for o in overrides), check=False
    )
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert (files_in(data), znodes_in(connect)) == before
