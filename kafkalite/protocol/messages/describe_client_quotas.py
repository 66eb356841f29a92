"""DescribeClientQuotas: the quotas of the entities that match a filter."""

from enum import IntEnum

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, float64, int8, int16, int32, message, string
from kafkalite.protocol.messages.client_quotas import EntityData


class MatchType(IntEnum):
    EXACT = 0
    DEFAULT = 1
    ANY = 2


@message
class ComponentData:
    entity_type: str = string()
    match_type: int = int8()
    match: str | None = string(None)


@message
class DescribeClientQuotasRequest:
    components: list[ComponentData] = array(ComponentData)
    strict: bool = boolean()  # leave out entities with a part that no component mentions


@message
class ValueData:
    key: str = string()
    value: float = float64()


@message
class EntryData:
    entity: list[EntityData] = array(EntityData)
    values: list[ValueData] = array(ValueData)


@message
class DescribeClientQuotasResponse:
    throttle_time_ms: int = int32()
    error_code: int = int16()
    error_message: str | None = string(None)
    entries: list[EntryData] | None = array(EntryData, null_by_default=True)


DESCRIBE_CLIENT_QUOTAS = Api(
    48,
    DescribeClientQuotasRequest,
    DescribeClientQuotasResponse,
    versions=range(2),
    flexible_since=1,
)
