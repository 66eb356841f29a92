"""One Metadata request on a blocking socket. Loading the client takes longer than all the rest of
`kl-topics --list`, which scripts and health checks call in loops.
"""

import contextlib
import socket

from kafkalite.client._options import parse_bootstrap
from kafkalite.protocol.errors import MalformedMessage
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest

_VERSION = 4  # every broker since Kafka 1.0 has it
_PATIENCE = 0.25
_MAX_BYTES = 16 * 1024 * 1024  # below what a TLS alert or an HTTP reply would seem to announce


def topic_names(bootstrap: str, *, include_internal: bool) -> list[str] | None:
    """None after any trouble at all. The client then retries, and explains what is wrong."""
    parts = METADATA.encode_request(MetadataRequest(None, False), _VERSION, 1, "kafkalite")
    with (
        contextlib.suppress(OSError, ValueError, MalformedMessage),
        socket.create_connection(parse_bootstrap(bootstrap)[0], _PATIENCE) as connection,
        connection.makefile("rb") as replies,
    ):
        connection.sendall(b"".join(part for part in parts if isinstance(part, bytes | bytearray)))
        if (size := int.from_bytes(replies.read(4))) <= _MAX_BYTES:
            response = METADATA.decode_response(replies.read(size), _VERSION)
            if response.brokers:  # a broker that is starting knows of nothing yet
                topics = (t for t in response.topics if include_internal or not t.is_internal)
                return sorted(topic.name or "" for topic in topics)
    return None
