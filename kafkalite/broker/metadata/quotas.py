"""Quotas as they are stored: which znode is whose, and which settings there can be enforced."""

from kafkalite.broker.metadata.entities import Entity, escape, unescape
from kafkalite.broker.metadata.value_kinds import MAX_LONG
from kafkalite.protocol.messages.client_quotas import DEFAULT, QuotaEntity

PRODUCER_BYTE_RATE, CONSUMER_BYTE_RATE = BYTE_RATES = "producer_byte_rate", "consumer_byte_rate"

_DEFAULT_ZNODE = "<default>"  # a user who really has this name is stored with it escaped


def path_of(entity: QuotaEntity) -> Entity:
    """Raises `ApiError` for a name that no znode can have."""
    return "/".join(
        f"{kind}/{_DEFAULT_ZNODE if name == DEFAULT else escape(name)}"
        for kind, name in (("users", entity.user), ("clients", entity.client_id))
        if name is not None
    )


def entity_at(path: Entity) -> QuotaEntity:
    steps = path.split("/")
    names = {
        kind: DEFAULT if name == _DEFAULT_ZNODE else unescape(name)
        for kind, name in zip(steps[::2], steps[1::2], strict=True)
    }
    return QuotaEntity(names.get("users"), names.get("clients"))


def is_quota(key: str) -> bool:
    """A user's credentials are kept in the same znode."""
    return not key.startswith("SCRAM-")


def quota_problem(key: str, value: str | float) -> str | None:
    if key not in BYTE_RATES:
        return f"Only {' and '.join(BYTE_RATES)} are enforced, not {key[:50]!r}."
    try:
        rate = float(value)
    except ValueError:
        rate = 0.0
    if not (1 <= rate <= float(MAX_LONG) and rate.is_integer()):
        return f"{key} must be a whole number of bytes a second, from 1 to {MAX_LONG}."
    return None
