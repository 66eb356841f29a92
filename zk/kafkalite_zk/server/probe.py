"""Asks a starting server how far it has come.

ZooKeeper opens its port before it is ready, and may neither answer nor close a connection made
then. So each probe is a real exchange with a short timeout, and the caller tries again.
"""

import socket
import struct

from kafkalite_zk.server.config import ServerConfig

_TIMEOUT_S = 0.25
# Length, protocol version, last zxid seen, session timeout, session id, password, read-only flag.
_CONNECT_REQUEST = struct.pack(">iiqiqi16x?", 45, 0, 0, 5000, 0, 16, False)
# Length, protocol version, granted timeout, session id.
_CONNECT_RESPONSE = struct.Struct(">iiiq")
_CLOSE_REQUEST = struct.pack(">iii", 8, 1, -11)


def grants_session(host: str, port: int) -> bool:
    if "Mode: " not in status(host, port):
        return False  # A handshake that comes too early leaves a stack trace in the server's log.
    try:
        with socket.create_connection((host, port), _TIMEOUT_S) as connection:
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


def status(host: str, port: int) -> str:
    """The reply to `srvr`, which is always enabled and needs no quorum. Empty if there is none."""
    try:
        with socket.create_connection((host, port), _TIMEOUT_S) as connection:
            connection.sendall(b"srvr")
            with connection.makefile("rb") as reply:
                return reply.read(4096).decode(errors="replace")
    except OSError:
        return ""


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
