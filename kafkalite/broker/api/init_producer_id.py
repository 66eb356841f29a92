"""InitProducerId: an id and an epoch, for an idempotent producer or a transactional one."""

from kafkalite.broker.api.authorization import Call
from kafkalite.broker.api.context import Context
from kafkalite.broker.api.delayed import drop_if_abandoned
from kafkalite.broker.api.handler import Handler
from kafkalite.broker.api.producer_transactions import code_for_producer
from kafkalite.broker.api.refusal import Whole
from kafkalite.broker.transactions.transaction import ProducerIdAndEpoch
from kafkalite.protocol.acls import Operation, Resource
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.protocol.messages.init_producer_id import (
    INIT_PRODUCER_ID,
    InitProducerIdRequest,
    InitProducerIdResponse,
)


async def init_producer_id(
    context: Context, request: InitProducerIdRequest
) -> InitProducerIdResponse:
    services = context.services
    claimed = ProducerIdAndEpoch(request.producer_id, request.producer_epoch)
    try:
        if (claimed.id == -1) != (claimed.epoch == -1):
            raise ApiError(ErrorCode.INVALID_REQUEST)
        if request.transactional_id is None:
            producer = ProducerIdAndEpoch(await services.producer_ids.allocate(), 0)
        else:
            drop_if_abandoned(context)  # it would fence the epoch that its retry was given
            services.limits.admit_transactional_id(services.transactions, request.transactional_id)
            producer = await services.transactions.init(
                request.transactional_id,
                None if claimed.id == -1 else claimed,
                request.transaction_timeout_ms,
            )
    except ApiError as error:
        return _refuse(context, request, code_for_producer(error, context.version >= 4))
    return InitProducerIdResponse(0, 0, *producer)


async def _guard(
    call: Call[InitProducerIdRequest, InitProducerIdResponse],
) -> InitProducerIdResponse:
    if (id_ := call.request.transactional_id) is not None:
        return await call.unless(call.denial(Operation.WRITE, Resource.TRANSACTIONAL_ID, id_))
    if call.may_on_some(Operation.WRITE, Resource.TOPIC):  # KIP-679
        return await call.proceed()
    return await call.unless(call.denial(Operation.IDEMPOTENT_WRITE, Resource.CLUSTER))


def _refuse(context: Context, request: InitProducerIdRequest, code: int) -> InitProducerIdResponse:
    return InitProducerIdResponse(error_code=code, producer_id=-1, producer_epoch=-1)


HANDLER = Handler(INIT_PRODUCER_ID, init_producer_id, _guard, Whole(_refuse))
