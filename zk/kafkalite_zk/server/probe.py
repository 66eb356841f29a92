"""Asks a starting server how far it has come.

ZooKeeper opens its port before it is ready, and may neither answer nor close a connection made
then. So each probe is a real exchange with a short timeout, and the caller tries again.
"""

import socket
import ssl
import struct

from kafkalite.net.tls_errors import refuses_certificate
from kafkalite_zk.server.config import ServerConfig

_TIMEOUT_S = 0.25
_TLS_TIMEOUT_S = 3.0  # A JVM's first handshake is slow.
# Length, protocol version, last zxid seen, session timeout, session id, password, read-only flag.
_CONNECT_REQUEST = struct.pack(">iiqiqi16x?", 45, 0, 0, 5000, 0, 16, False)
# Length, protocol version, granted timeout, session id.
_CONNECT_RESPONSE = struct.Struct(">iiiq")
_CLOSE_REQUEST = struct.pack(">iii", 8, 1, -11)


def grants_session(host: str, port: int, tls: ssl.SSLContext | None = None) -> bool:
    if "Mode: " not in status(host, port, tls):
        return False  # A handshake that comes too early leaves a stack trace in the server's log.
    try:
        with _connect(host, port, tls) as connection:
            connection.sendall(_CONNECT_REQUEST)
            # Granting a session takes an fsync, and a busy disk makes that slow.
            connection.settimeout(4 * _TIMEOUT_S)
            with connection.makefile("rb") as replies:
                *_, session_id = _CONNECT_RESPONSE.unpack(replies.read(_CONNECT_RESPONSE.size))
                connection.sendall(_CLOSE_REQUEST)
                replies.read(64)  # Ends early, when the server hangs up.
            return bool(session_id)
    except (OSError, struct.error):
        return False


def status(host: str, port: int, tls: ssl.SSLContext | None = None) -> str:
    """The reply to `srvr`, which is always enabled and needs no quorum. Empty if there is none."""
    try:
        return _ask_status(host, port, tls)
    except OSError:
        return ""


def turns_us_away(host: str, port: int, tls: ssl.SSLContext) -> bool:
    """Whether the server is up, but does not take its own certificate from a client."""
    try:
        _ask_status(host, port, tls)
    except OSError as error:
        return refuses_certificate(error)
    return False


def _ask_status(host: str, port: int, tls: ssl.SSLContext | None) -> str:
    with _connect(host, port, tls) as connection:
        connection.sendall(b"srvr")
        with connection.makefile("rb") as reply:
            return reply.read(4096).decode(errors="replace")


def _connect(host: str, port: int, tls: ssl.SSLContext | None) -> socket.socket:
    connection = socket.create_connection((host, port), _TLS_TIMEOUT_S if tls else _TIMEOUT_S)
    return tls.wrap_socket(connection) if tls else connection


def quorum_is_possible(config: ServerConfig) -> bool:
    """Whether a majority of the voting members take part in elections."""
    voters = {number: member for number, member in config.members.items() if member.votes}
    present = sum(
        number == config.my_id or _accepts(member.host, member.election_port)
        for number, member in voters.items()
    )
    return present > len(voters) // 2


def _accepts(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), _TIMEOUT_S).close()
    except OSError:
        return False
    return True
