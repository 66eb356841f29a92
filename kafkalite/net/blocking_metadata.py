"""One Metadata request on a blocking socket, without TLS or a login.

It is for callers that need one particular broker's answer, or that would spend longer on importing
the client and trio than on all the rest of their work.
"""

import socket

from kafkalite.net.network import Address
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest, MetadataResponse

_VERSION = 7  # the first with leader epochs
_MAX_BYTES = 16 * 1024 * 1024  # below what a TLS alert or an HTTP reply would seem to announce


def request_metadata(
    address: Address, request: MetadataRequest, client_id: str, timeout_s: float
) -> MetadataResponse | None:
    """None unless the broker gives a whole, valid response."""
    parts = METADATA.encode_request(request, _VERSION, 0, client_id)
    try:
        with (
            socket.create_connection(address, timeout_s) as connection,
            connection.makefile("rb") as replies,
        ):
            connection.sendall(b"".join(p for p in parts if isinstance(p, bytes | bytearray)))
            if (size := int.from_bytes(replies.read(4))) > _MAX_BYTES:
                return None
            return METADATA.decode_response(replies.read(size), _VERSION)
    except (OSError, ValueError, MalformedMessage):
        return None
