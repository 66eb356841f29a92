"""What DescribeClientQuotas and AlterClientQuotas share: how they say whose quota it is."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from kafkalite.protocol.fields import message, string

USER, CLIENT_ID, IP = "user", "client-id", "ip"
DEFAULT = ""  # no user or client id may be given a quota under this name, so it is free


@message
class EntityData:
    entity_type: str = string()
    entity_name: str | None = string(None)  # null for the default


class QuotaEntity(NamedTuple):
    """Each part is a name, `DEFAULT`, or None if the quota does not depend on it."""

    user: str | None
    client_id: str | None

    @classmethod
    def from_wire(cls, parts: Iterable[EntityData]) -> Self:
        names = {part.entity_type: part.entity_name or DEFAULT for part in parts}
        return cls(names.get(USER), names.get(CLIENT_ID))

    def to_wire(self) -> list[EntityData]:
        parts = (USER, self.user), (CLIENT_ID, self.client_id)
        return [EntityData(kind, name or None) for kind, name in parts if name is not None]
