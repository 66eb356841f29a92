"""Puts the dashboard together and serves it."""

import errno
import os
import socket

import trio

from kafkalite.client import Security
from kafkalite.dashboard.api import Api
from kafkalite.dashboard.errors import DashboardError
from kafkalite.dashboard.guard import Guard
from kafkalite.dashboard.model import Processes
from kafkalite.dashboard.monitor import Monitor
from kafkalite.dashboard.znodes import BrokersZooKeeper, ZnodeSource
from kafkalite.net.http import converse


async def serve(
    bootstrap: str,
    listener: socket.socket,
    guard: Guard,
    *,
    security: Security | None = None,
    processes: Processes | None = None,
    read_znode: ZnodeSource | None = None,
) -> None:
    """Serve until cancelled, whether or not the cluster is there.

    `processes` adds the kill, pause and restart buttons. Without `read_znode`, the tree comes from
    the ZooKeeper that the brokers name.
    """
    monitor = Monitor(bootstrap, processes, security)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(monitor.run)
        api = Api(monitor, guard, read_znode or BrokersZooKeeper(monitor, nursery).read)

        async def serve_one(stream: trio.SocketStream) -> None:
            await converse(stream, api.answer, stream.socket.getsockname()[0])

        await trio.serve_listeners(
            serve_one,
            [trio.SocketListener(trio.socket.from_stdlib_socket(listener))],
        )


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        remedy = "Choose another with --port." if is_taken else "Check --host and --port."
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "Unknown host"
        raise DashboardError(f"Cannot listen on {host}:{port}: {cause}. {remedy}") from None


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
