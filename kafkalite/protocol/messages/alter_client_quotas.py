"""AlterClientQuotas: set and remove quotas. Each entity succeeds or fails by itself."""

from kafkalite.protocol.api import Api
from kafkalite.protocol.fields import array, boolean, float64, int16, int32, message, string
from kafkalite.protocol.messages.client_quotas import EntityData


@message
class OpData:
    key: str = string()
    value: float = float64()
    remove: bool = boolean()


@message
class QuotaAlteration:
    entity: list[EntityData] = array(EntityData)
    ops: list[OpData] = array(OpData)


@message
class AlterClientQuotasRequest:
    entries: list[QuotaAlteration] = array(QuotaAlteration)
    validate_only: bool = boolean()


@message
class QuotaResult:
    error_code: int = int16()
    error_message: str | None = string(None)
    entity: list[EntityData] = array(EntityData)


@message
class AlterClientQuotasResponse:
    throttle_time_ms: int = int32()
    entries: list[QuotaResult] = array(QuotaResult)


ALTER_CLIENT_QUOTAS = Api(
    49, AlterClientQuotasRequest, AlterClientQuotasResponse, versions=range(2), flexible_since=1
)
