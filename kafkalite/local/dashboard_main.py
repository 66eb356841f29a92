"""What runs in the process that `DashboardProcess` starts."""

import argparse
import socket

import trio

from kafkalite.broker.process.log_format import log_to_stderr
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.dashboard.guard import Guard
from kafkalite.dashboard.server import serve
from kafkalite.dashboard.subjects import REGISTRY_TIMEOUT
from kafkalite.dashboard.znodes import Snapshots
from kafkalite.local.cluster import LocalCluster
from kafkalite.local.dashboard_controls import LocalProcesses
from kafkalite.local.ports import HOST
from kafkalite.registry import RegistryClient
from kafkalite.sql._remote.server import SqlServer


async def _run(directory: str, listener_fd: int, lifeline_fd: int | None) -> None:
    cluster = LocalCluster(directory, detach=lifeline_fd is None)
    processes = LocalProcesses(cluster)
    has_zookeeper = not (cluster.is_embedded or cluster.voter_ids)
    urls, login = cluster.service_urls, None
    if cluster.is_secure:
        login = cluster.security_files.admin.name, cluster.security_files.admin.password
    registry = sql = connect = None
    if "registry" in urls:
        registry = RegistryClient(urls["registry"], login, timeout=REGISTRY_TIMEOUT)
    if "sql" in urls:
        sql = SqlServer(urls["sql"], login)
    if "connect" in urls:
        connect = ConnectWorker(urls["connect"], login)

    async def end_with_owner(fd: int) -> None:
        await trio.lowlevel.wait_readable(fd)
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        if lifeline_fd is not None:
            nursery.start_soon(end_with_owner, lifeline_fd)
        listener = socket.socket(fileno=listener_fd)
        await serve(
            cluster.bootstrap,
            listener,
            Guard(HOST, cluster.dashboard.read_token(), is_private=cluster.is_secure),
            security=cluster.security,
            processes=processes,
            zookeeper=cluster.zookeeper if has_zookeeper else None,
            read_znode=None if has_zookeeper else Snapshots(processes.znodes).read,
            registry=registry,
            sql=sql,
            connect=connect,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("directory")
    parser.add_argument("--listener-fd", type=int, required=True)
    parser.add_argument("--lifeline-fd", type=int, help="the dashboard ends when this closes")
    arguments = parser.parse_args()
    log_to_stderr()
    trio.run(_run, arguments.directory, arguments.listener_fd, arguments.lifeline_fd)
