"""Raw bytes, as a request or a broker message, are either decoded or called malformed."""

import contextlib

from kafkalite.broker.api.registry import HANDLERS
from kafkalite.net.connection import BadFrame
from kafkalite.net.peer import PeerRequest
from kafkalite.protocol.api import read_request_header
from kafkalite.protocol.errors import MalformedMessage
from tests.fuzz.broker_messages import CALLS, frame_of
from tests.fuzz.choices import Choices

APIS = [handler.api for handler in HANDLERS.values()]


def check(data):
    choices, body = Choices(data), data[2:]
    api = choices.pick([*APIS, None])
    if api is None:
        call = choices.pick(CALLS)
        with contextlib.suppress(BadFrame):
            PeerRequest.read(bytearray(frame_of("c", call.name, None)[:-1] + body)).arguments(call)
        return
    version = choices.pick(api.versions)
    frame = api.key.to_bytes(2) + version.to_bytes(2) + bytes(6) + body
    with contextlib.suppress(MalformedMessage):
        _, elements = api.decode_and_count(frame, read_request_header(frame))
        assert elements <= len(body)
