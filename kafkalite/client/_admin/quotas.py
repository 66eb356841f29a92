"""Quotas on users and client ids."""

from collections.abc import Mapping

from kafkalite.client._admin.controller import change
from kafkalite.client._cluster import Cluster
from kafkalite.client._errors import check
from kafkalite.client._options import require_text, require_type
from kafkalite.protocol.messages.alter_client_quotas import (
    ALTER_CLIENT_QUOTAS,
    AlterClientQuotasRequest,
    OpData,
    QuotaAlteration,
)
from kafkalite.protocol.messages.client_quotas import QuotaEntity
from kafkalite.protocol.messages.describe_client_quotas import (
    DESCRIBE_CLIENT_QUOTAS,
    DescribeClientQuotasRequest,
)


async def describe(cluster: Cluster) -> dict[tuple[str | None, str | None], dict[str, float]]:
    # Changes go through the controller, so it is the first to know of them.
    response = await cluster.ask_controller(DESCRIBE_CLIENT_QUOTAS, DescribeClientQuotasRequest())
    check(response.error_code, "describe quotas", response.error_message)
    return {
        entity: {each.key: each.value for each in entry.values}
        for entry in response.entries or ()
        if (entity := QuotaEntity.from_wire(entry.entity)) != (None, None)  # an address's
    }


async def alter(
    cluster: Cluster, changes: Mapping[str, float | None], user: str | None, client_id: str | None
) -> None:
    if user is None and client_id is None:
        raise ValueError("give user, client_id or both")
    for option, name in ("user", user), ("client_id", client_id):
        if name is not None:
            require_text(option, name)
    require_type(Mapping, changes=changes)
    ops = []
    for key, value in changes.items():
        require_text("a quota's name", key)
        if isinstance(value, bool) or not isinstance(value, int | float | None):
            raise TypeError(f"{key} must be a number or None, not {value!r}")
        ops.append(OpData(key, float(value or 0), remove=value is None))
    entity = QuotaEntity(user, client_id).to_wire()
    request = AlterClientQuotasRequest([QuotaAlteration(entity, ops)])
    await change(cluster, "change the quotas", ALTER_CLIENT_QUOTAS, request, lambda r: r.entries[0])
