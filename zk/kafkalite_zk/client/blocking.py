"""kazoo's own blocking client, for tools that only look. It is let in the same way as a `Store`."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kazoo.client import KazooClient
from kazoo.handlers.threading import KazooTimeoutError, SequentialThreadingHandler

from kafkalite.net.tls_errors import explain_tls_failure
from kafkalite.store.interface import Unreachable
from kafkalite_zk.access import Access
from kafkalite_zk.connect_string import parse_connect_string

# kazoo logs a warning for every failed attempt, and passwords when debugging.
MUTED = logging.Logger("kazoo", level=logging.CRITICAL + 1)


@contextmanager
def open_client(connect: str, access: Access, timeout: float) -> Iterator[KazooClient]:
    target = parse_connect_string(connect)
    hosts = (
        f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in target.servers
    )
    handler = _TlsHandler(access.tls) if access.tls else None
    client = KazooClient(
        ",".join(hosts) + target.chroot,
        handler=handler,
        auth_data=[("digest", access.digest)] if access.digest else [],
        read_only=True,
        logger=MUTED,
    )
    try:
        client.start(timeout=timeout)
    except KazooTimeoutError:
        if handler and handler.failure:
            cause = explain_tls_failure(handler.failure)
            raise Unreachable(f"Cannot use ZooKeeper at {connect}: {cause}.") from None
        raise Unreachable(
            f"No ZooKeeper answers at {connect}. Check the address, that it is running, and "
            + ("that it serves TLS and trusts this client." if handler else "if it needs TLS.")
        ) from None
    try:
        yield client
    finally:
        client.stop()
        client.close()


class _TlsHandler(SequentialThreadingHandler):  # type: ignore[misc]
    """kazoo's own TLS trusts the system's authorities as well as those that it is given."""

    def __init__(self, context: ssl.SSLContext) -> None:
        super().__init__()
        self.failure: ssl.SSLError | None = None
        self._context = context

    def create_connection(
        self, address: tuple[str, int], hostname: str, timeout: float, **_: Any
    ) -> ssl.SSLSocket:
        with socket.create_connection(address, timeout) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            try:
                return self._context.wrap_socket(plain, server_hostname=hostname)
            except ssl.SSLError as error:
                if not isinstance(error, ssl.SSLEOFError):
                    self.failure = error
                raise

    def select(self, readers: list[Any], *rest: Any) -> Any:
        """kazoo would wait for the network while a second reply lies decrypted."""
        ready = [each for each in readers if isinstance(each, ssl.SSLSocket) and each.pending()]
        return (ready, [], []) if ready else super().select(readers, *rest)
