"""A real ZooKeeper server for tests: in a container where Docker runs, else on this machine."""

import contextlib

from kafkalite.system.properties import format_properties
from kafkalite_zk.server import read_config, start_server
from kafkalite_zk.server.fetch import VERSION
from kafkalite_zk.server.probe import grants_session
from tests.support.ports import free_port
from tests.support.wait import wait_until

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


@contextlib.contextmanager
def container_zookeeper():
    from testcontainers.core.container import DockerContainer

    container = (
        DockerContainer(f"zookeeper:{VERSION}")
        .with_env("ZOO_TICK_TIME", SETTINGS["tickTime"])
        .with_env("ZOO_MAX_CLIENT_CNXNS", SETTINGS["maxClientCnxns"])
        .with_env("ZOO_CFG_EXTRA", f"maxSessionTimeout={SETTINGS['maxSessionTimeout']}")
        .with_env("ZOO_ADMINSERVER_ENABLED", "false")
        .with_exposed_ports(2181)
    )
    with container:
        host, port = container.get_container_host_ip(), int(container.get_exposed_port(2181))
        wait_until(lambda: grants_session(host, port), "ZooKeeper's container", timeout_s=60)
        yield f"{host}:{port}"


def docker_answers():
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False
