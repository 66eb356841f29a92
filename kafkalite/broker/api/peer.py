"""The calls that only other brokers, and the dashboard, make."""

from kafkalite.broker.api.context import Context, Disconnect
from kafkalite.broker.api.peer_checks import check_administration, check_update
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.control import (
    ADMINISTER,
    ALLOCATE_PRODUCER_IDS,
    ALTER_PARTITIONS,
    IDENTIFY,
    REPORT_DAMAGE,
    UPDATE_CLUSTER,
    WITHDRAW,
)
from kafkalite.broker.replication.messages import REPLICA_FETCH
from kafkalite.broker.replication.report import (
    REPORT_ENDS,
    REPORT_REPLICAS,
    report_ends,
    report_replicas,
)
from kafkalite.broker.transactions.markers import WRITE_MARKERS
from kafkalite.broker.transactions.verification import VERIFY
from kafkalite.net.peer import Empty, PeerRequest
from kafkalite.net.pipeline import Reply
from kafkalite.protocol.errors import ApiError, ErrorCode


async def handle(context: Context, request: PeerRequest) -> Reply:
    services = context.services
    # Another cluster's broker may once have had this address.
    if request.cluster_id != services.cache.cluster_id:
        return request.refuse(ApiError(ErrorCode.INCONSISTENT_CLUSTER_ID))
    try:
        if request.name == REPLICA_FETCH.name:
            return services.replicas.follower_sessions.fetch(
                request, request.arguments(REPLICA_FETCH)
            )
        if request.name == VERIFY.name:
            return request.reply(services.verifier.answer(request.arguments(VERIFY)))
        if request.name == WRITE_MARKERS.name:
            markers = request.arguments(WRITE_MARKERS)
            return request.reply(await services.markers.answer(markers, context.new_wakeup()))
        await context.turns.leave()
        return request.reply(await _answer(context, request))
    except ApiError as error:
        return request.refuse(error)


async def _answer(context: Context, request: PeerRequest) -> object:
    services, election = context.services, context.services.election
    match request.name:
        case IDENTIFY.name:
            return services.cache.identity
        case UPDATE_CLUSTER.name:
            update = check_update(request.arguments(UPDATE_CLUSTER))
            return await services.replicas.confirm_removals(services.replicas.apply(update))
        case REPORT_REPLICAS.name:
            connected = bool(services.store and services.store.is_connected)
            is_kraft = bool(services.cache.settings[config_keys.PROCESS_ROLES])
            partitions = services.replicas.partitions.values()
            return report_replicas(partitions, has_zookeeper=connected, is_kraft=is_kraft)
        case REPORT_ENDS.name:
            return report_ends(services.replicas.partitions, request.arguments(REPORT_ENDS))
        case ALTER_PARTITIONS.name:
            return await election.controller.alter_partitions(request.arguments(ALTER_PARTITIONS))
        case ADMINISTER.name:
            operations = check_administration(request.arguments(ADMINISTER))
            return await election.controller.administer(operations)
        case WITHDRAW.name:
            return await election.controller.withdraw(request.arguments(WITHDRAW))
        case REPORT_DAMAGE.name:
            return await election.controller.report_damage(request.arguments(REPORT_DAMAGE))
        case ALLOCATE_PRODUCER_IDS.name:
            return await election.controller.allocate_producer_ids(Empty())
    raise Disconnect(f"there is no broker call named {request.name[:50]!r}")
