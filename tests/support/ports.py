"""Ports for servers that must be told theirs in advance."""

import itertools
import os
import socket

# Below the range that the kernel gives to outgoing connections, so that none takes a port between
# our choosing it and a server binding it. Each test process starts in a stretch of its own.
_PORTS = range(12_000, 32_000)
_counter = itertools.count(os.getpid() * 1_237)


def free_port() -> int:
    """A loopback port that is free, and that this process has not handed out before."""
    for _ in _PORTS:
        port = _PORTS[next(_counter) % len(_PORTS)]
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise RuntimeError("no free port")


def free_ports(count: int) -> list[int]:
    return [free_port() for _ in range(count)]
