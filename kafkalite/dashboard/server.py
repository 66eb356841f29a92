"""Puts the dashboard together and serves it."""

import socket
from pathlib import Path

import trio

from kafkalite.client import Security
from kafkalite.connect._remote.worker import ConnectWorker
from kafkalite.dashboard.connectors import Connectors
from kafkalite.dashboard.guard import Guard
from kafkalite.dashboard.model import Processes
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.routes import make_routes
from kafkalite.dashboard.sql.runs import Runs
from kafkalite.dashboard.subjects import Subjects
from kafkalite.dashboard.znodes import BrokersZooKeeper, ZnodeSource
from kafkalite.registry import RegistryClient
from kafkalite.sql._remote.server import SqlServer
from kafkalite.web.app import make_app, read_files
from kafkalite.web.server import serve_app


async def serve(
    bootstrap: str,
    listener: socket.socket,
    guard: Guard,
    *,
    security: Security | None = None,
    processes: Processes | None = None,
    zookeeper: str | None = None,
    read_znode: ZnodeSource | None = None,
    registry: RegistryClient | None = None,
    sql: SqlServer | None = None,
    connect: ConnectWorker | None = None,
) -> None:
    """Serve until cancelled, whether or not the cluster is there.

    `processes` adds the kill, pause and restart buttons. Without `read_znode`, the tree comes from
    `zookeeper`, or else from the one that the brokers name.
    """
    monitor = Monitor(bootstrap, processes, security)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(monitor.run)
        if not read_znode:
            source = BrokersZooKeeper(monitor, nursery, connect=zookeeper)
            nursery.start_soon(source.watch)
            read_znode = source.read
        connectors = Connectors(monitor, connect)
        routes = make_routes(monitor, guard, read_znode, Subjects(registry), Runs(sql), connectors)
        files = read_files(Path(__file__).with_name("static"))
        await serve_app(make_app("dashboard", routes, files, guard), listener)
