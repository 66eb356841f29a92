"""What a topic may be called. A name becomes a znode and a directory, so the rules are strict."""

import re

from kafkalite.protocol.errors import ApiError, ErrorCode

OFFSETS_TOPIC = "__consumer_offsets"
TRANSACTIONS_TOPIC = "__transaction_state"
INTERNAL_TOPICS = (OFFSETS_TOPIC, TRANSACTIONS_TOPIC)

MAX_NAME_LENGTH = 249
_LEGAL = re.compile(r"[a-zA-Z0-9._-]+")


def check_topic_name(name: str) -> None:
    if not name:
        problem = "it is empty"
    elif name in (".", ".."):
        problem = f"'{name}' is not allowed"
    elif len(name) > MAX_NAME_LENGTH:
        problem = f"it has {len(name)} characters, and the limit is {MAX_NAME_LENGTH}"
    elif not _LEGAL.fullmatch(name):
        problem = f"{name!r} may hold only ASCII letters, digits, '.', '_' and '-'"
    else:
        return
    raise ApiError(ErrorCode.INVALID_TOPIC_EXCEPTION, f"Topic name is invalid: {problem}.")


def collision_key(name: str) -> str:
    """Kafka's metric names treat '.' and '_' alike, so it refuses topics that differ only so."""
    return name.replace(".", "_")
