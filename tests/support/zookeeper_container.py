"""A real ZooKeeper server for tests, in a Docker container. `--zookeeper-container` chooses it."""

import contextlib

from testcontainers.core.container import DockerContainer

import docker
from kafkalite_zk.server.fetch import VERSION
from kafkalite_zk.server.probe import grants_session
from tests.support.wait import wait_until
from tests.support.zookeeper import SETTINGS


def docker_answers():
    try:
        with contextlib.closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextlib.contextmanager
def container_zookeeper():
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
