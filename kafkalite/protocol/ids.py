"""Topic, cluster and directory ids: 16 bytes, written as 22 characters of URL-safe base64."""

import base64
import random
import re

NO_ID = bytes(16)


def format_id(id_: bytes) -> str:
    return base64.urlsafe_b64encode(id_).rstrip(b"=").decode()


def parse_id(text: str) -> bytes:
    # The base64 module drops foreign characters silently, so check first.
    if not re.fullmatch(r"[A-Za-z0-9_-]{22}(==)?", text):
        raise ValueError(f"{text!r} is not an id: expected 22 letters, digits, '-' or '_'")
    return base64.urlsafe_b64decode(text[:22] + "==")


def random_id(rng: random.Random) -> bytes:
    """Return an id that Kafka does not reserve (0 and 1) and that cannot be taken for a flag."""
    while True:
        id_ = rng.randbytes(16)
        if int.from_bytes(id_) > 1 and not format_id(id_).startswith("-"):
            return id_
