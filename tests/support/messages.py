"""Every API there is, and seeded random messages for them."""

import importlib
import pkgutil
import struct

import kafkalite.protocol.messages
from kafkalite.protocol.api import Api, read_request_header
from kafkalite.protocol.fields import (
    BOOLEAN,
    BYTES,
    FLOAT64,
    RECORDS,
    STRING,
    UUID,
    Array,
    fields_at,
)

APIS = [
    value
    for module in pkgutil.iter_modules(
        kafkalite.protocol.messages.__path__, "kafkalite.protocol.messages."
    )
    for value in vars(importlib.import_module(module.name)).values()
    if isinstance(value, Api)
]

# Around 127, a flexible length grows from one byte to two.
SIZES = [0, 1, 2, 5, 20, 126, 127, 128, 300]


def random_message(rng, cls, version):
    values = {}
    for field in fields_at(cls, version):
        if not field.present or (field.tag is not None and rng.random() < 0.3):
            continue
        null = field.nullable and rng.random() < 0.25
        values[field.name] = None if null else _random_value(rng, field.kind, version, field.name)
    return cls(**values)


def _random_value(rng, kind, version, name):
    if isinstance(kind, type):
        return random_message(rng, kind, version)
    if isinstance(kind, Array):
        count = rng.choice([0, 1, 2, 3] if isinstance(kind.element, type) else [0, 1, 2, 3, 127])
        return [_random_value(rng, kind.element, version, name) for _ in range(count)]
    if kind is STRING:
        return "".join(rng.choices(rng.choice(["abc-_.", "aé日🙂"]), k=rng.choice(SIZES)))
    if kind is BYTES:
        return rng.randbytes(rng.choice(SIZES))
    if kind is RECORDS:
        return rng.randbytes(rng.choice([*SIZES, 5000, 20_000]))
    if kind is UUID:
        return rng.randbytes(16)
    if kind is FLOAT64:
        return rng.choice([0.0, 1024.0, rng.uniform(-1e20, 1e20)])
    if kind is BOOLEAN:
        return rng.random() < 0.5
    # kio reads these into an enum, a datetime and a timedelta, which hold less than the wire can.
    if name.endswith("error_code"):
        return rng.randint(-1, 127)
    if name == "transaction_start_time_ms":
        return rng.randrange(2**31) * 1000
    if name == "log_append_time_ms":
        return rng.choice([-1, rng.randrange(2**31) * 1000])
    is_duration = name in ("retention_time_ms", "session_lifetime_ms")
    bits = 32 if is_duration else 8 * struct.calcsize(">" + kind.format)
    if kind.format == "H":
        return rng.choice([0, 2**bits - 1, rng.randrange(2**bits)])
    limit = 2 ** (bits - 1)
    return rng.choice([-limit, -1, 0, limit - 1, *(rng.randrange(-limit, limit) for _ in range(4))])


def frame_of(parts):
    """Join what an encoder returned, and take off the length after checking it."""
    data = b"".join(parts)
    assert int.from_bytes(data[:4]) == len(data) - 4
    return data[4:]


def decode_request(api, frame):
    return api.decode_request(frame, read_request_header(frame))


def random_response(rng, api, version):
    response = random_message(rng, api.response_type, version)
    if api.name == "ApiVersions" and response.error_code == 35:  # which changes the layout
        response.error_code = 0
    return response
