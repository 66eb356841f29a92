"""Ports that stay a broker's own while it is dead, so that it can return to them."""

import contextlib
import random
import socket
import time

from kafkalite.local.errors import ClusterError

HOST = "127.0.0.1"

# Below the range that Linux and macOS give to outgoing connections and to bind(0).
_POOL = range(10_000, 12_000)
_BLOCK_SIZE = 10

_claimed_at: dict[range, float] = {}  # by this process


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def claim_ports(count: int, claims: contextlib.ExitStack) -> list[int]:
    """Choose ports that other clusters will keep away from.

    They come in blocks. Others pass over a block if anything listens in it, or if its first port
    is bound for UDP. That lasts until `claims` closes, and covers the times when nothing listens.
    """
    blocks = [_POOL[start : start + _BLOCK_SIZE] for start in range(0, len(_POOL), _BLOCK_SIZE)]
    random.SystemRandom().shuffle(blocks)  # Parallel tests may all have seeded `random` alike.
    # A client that an earlier test left open is still trying its old cluster's ports.
    blocks.sort(key=lambda block: _claimed_at.get(block, 0))
    ports: list[int] = []
    for block in blocks:
        with contextlib.ExitStack() as attempt, contextlib.suppress(OSError):
            attempt.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind((HOST, block[0]))
            if all(map(is_free, block)):
                claims.push(attempt.pop_all())
                _claimed_at[block] = time.monotonic()
                ports += block
        if len(ports) >= count:
            return ports[:count]
    raise ClusterError(
        f"Too few ports are free from {_POOL[0]} to {_POOL[-1]}. Choose others with --port."
    )
