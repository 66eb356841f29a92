"""A real ZooKeeper server for tests, as a Java process on this machine."""

import contextlib

from kafkalite.system.properties import format_properties
from kafkalite_zk.server import read_config, start_server
from tests.support.ports import free_port

# Short ticks allow short sessions, but would cap them at 20 ticks.
SETTINGS = {"tickTime": "200", "maxSessionTimeout": "60000", "maxClientCnxns": "0"}


def write_config(directory, **settings):
    """Write a zookeeper.properties with a free port, and its data directory beside it."""
    directory.mkdir(parents=True, exist_ok=True)
    values = {"dataDir": directory / "data", "clientPort": free_port(), **SETTINGS, **settings}
    path = directory / "zookeeper.properties"
    path.write_text(format_properties({key: str(value) for key, value in values.items()}))
    return path


@contextlib.contextmanager
def local_zookeeper(directory):
    server = start_server(read_config(write_config(directory)), log=directory / "zookeeper.log")
    with server.child:
        yield server.config.address
