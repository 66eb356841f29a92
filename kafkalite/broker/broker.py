"""A broker's life: start, serve through as many ZooKeeper sessions as it takes, hand over, stop."""

import contextlib
import errno
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import trio

from kafkalite.broker.api.context import Services
from kafkalite.broker.api.handler import ServedApi
from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.controller.controller_election import ControllerElection
from kafkalite.broker.controller.eviction import watch_peers
from kafkalite.broker.groups.coordinator import GroupCoordinator
from kafkalite.broker.host import BrokerError, Host
from kafkalite.broker.log.directories import LogDirectories, open_directories
from kafkalite.broker.log.last_start import LastStart
from kafkalite.broker.membership.reachability import check_reachability
from kafkalite.broker.membership.registration import (
    Registration,
    check_cluster_id,
    generate_broker_id,
    join_cluster,
    look_up_unlisted_logs,
    read_last_start,
)
from kafkalite.broker.membership.zookeeper_outage import warn_of_outages
from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.broker.metadata.control import WITHDRAW, Withdrawal
from kafkalite.broker.metadata.entities import EntityConfigs
from kafkalite.broker.network.connections import Connections
from kafkalite.broker.replication.controller_link import ControllerLink
from kafkalite.broker.replication.disk_faults import report_disk_faults
from kafkalite.broker.replication.housekeeping import run_housekeeping
from kafkalite.broker.replication.manager import ReplicaManager
from kafkalite.broker.security.unenforced_acls import unenforced_acls
from kafkalite.broker.server.dispatch import accept_connections
from kafkalite.broker.takeover import plan as takeover
from kafkalite.broker.transactions.coordinator import TransactionCoordinator
from kafkalite.broker.transactions.markers import Markers
from kafkalite.broker.transactions.producer_ids import ProducerIds
from kafkalite.broker.transactions.verification import Verifier
from kafkalite.net.network import Address, Listener
from kafkalite.net.peer import Dialer
from kafkalite.protocol.errors import ApiError
from kafkalite.store.interface import SessionExpired, Store, Unreachable

if TYPE_CHECKING:
    from kafkalite.broker.security.acl_store import AclStore

logger = logging.getLogger(__name__)

_LAST_RECORD_TIMEOUT = 2.0
_HANDOVER_TIMEOUT = 5.0
_RETRY_DELAY = 0.1


@dataclass
class Broker:
    """A running broker."""

    services: Services
    endpoints: dict[str, Address]
    stop_requested: trio.Event


async def run_broker(
    config: BrokerConfig,
    host: Host,
    stop_requested: trio.Event,
    *,
    more_apis: Sequence[ServedApi] = (),
    task_status: trio.TaskStatus[Broker] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Run until a stop is requested. Cancelling is a crash: nothing is handed over or synced."""
    with contextlib.ExitStack() as stack:
        where = host.disk, host.now_ms, config.log_dirs, config.broker_id, host.rng
        directories = stack.enter_context(open_directories(*where, is_kraft=bool(config.quorum)))
        stack.callback(host.network.selector.close)
        listeners = {
            name: await listen(host, address, stack) for name, address in config.listeners.items()
        }
        endpoints = {
            name: Address(address.host, address.port or listeners[name][0].port)
            for name, address in config.advertised.items()
        }
        http: list[Listener] = []
        if config.metrics_listener:
            http = await listen(host, config.metrics_listener, stack, "metrics.listener")
            logger.info("Metrics are at %s", config.metrics_listener._replace(port=http[0].port))
        own = endpoints[config.inter_broker_listener]
        cache, last_start = await _identify(config, host, directories, own)
        directories.load(last_start)
        await directories.count_start(cache.broker_id, cache.cluster_id)
        async with trio.open_nursery() as nursery:
            services = _assemble(config, host, directories, cache, nursery)
            services.handlers = HANDLERS | {each.api.key: each for each in more_apis}
            broker = Broker(services, endpoints, stop_requested)
            nursery.start_soon(directories.stop_when_none_is_left)
            if http:
                from kafkalite.broker.metrics.endpoints import Endpoints

                nursery.start_soon(Endpoints(services, stop_requested).serve, http)
            # It leaves ZooKeeper while still serving, so that peers see a departure, not a death.
            async with trio.open_nursery() as session:
                registration = Registration(services, endpoints, config, host)
                await session.start(_keep_session, broker, registration, config, host)
                await directories.claim(cache.broker_id, cache.cluster_id)
                # Not sooner: it saves the state that vouches for the logs.
                partitions = services.replicas.partitions
                nursery.start_soon(run_housekeeping, partitions, cache, directories)
                for name, sockets in listeners.items():
                    security = config.secured_listeners.get(name)
                    for listener in sockets:
                        nursery.start_soon(accept_connections, listener, name, security, services)
                await services.wait_until_joined()
                logger.info("[KafkaServer id=%d] started", cache.broker_id)
                task_status.started(broker)

                async with trio.open_nursery() as serving:
                    serving.start_soon(report_disk_faults, cache, directories, services.controller)
                    await stop_requested.wait()
                    serving.cancel_scope.cancel()
                await _hand_over(services)
                await _record_last_writes(services, registration)
                session.cancel_scope.cancel()
            nursery.cancel_scope.cancel()
        for listener in (listener for sockets in listeners.values() for listener in sockets):
            listener.close()
        await directories.close()
    logger.info("[KafkaServer id=%d] shut down completed", cache.broker_id)


async def listen(
    host: Host, address: Address, stack: contextlib.ExitStack, setting: str = "listeners"
) -> list[Listener]:
    try:
        listeners = await host.network.listen(address)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BrokerError(
                f"Port {address.port} is already in use. Stop what is using it, or set "
                f"{setting} to another port."
            ) from None
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BrokerError(f"Cannot listen on {address}: {cause}. Check {setting}.") from None
    for listener in listeners:
        stack.callback(listener.close)
    return listeners


async def _identify(
    config: BrokerConfig, host: Host, directories: LogDirectories, own: Address
) -> tuple[MetadataCache, LastStart | None]:
    """Settle which broker of which cluster this is, before any log is touched.

    If Apache Kafka was here last, take over from it.
    """
    broker_id = directories.broker_id if config.broker_id is None else config.broker_id
    async with host.connect_store() as store:
        cluster_id = await check_cluster_id(store, directories)
        known = None if broker_id is None else await read_last_start(store, broker_id)
        directories.look_for_absent(known)
        plan = await takeover.inspect(store, directories, config.settings)
        if plan.has_work and cluster_id and broker_id is not None:
            # Also now, so that a start which is refused leaves Kafka's data as it was.
            await (entities := EntityConfigs()).load(store)
            dialer = _dialer(config, host, cluster_id)
            await check_reachability(store, host, dialer, entities, broker_id, own)
        await takeover.carry_out(plan, store, directories, host.rng)
        cluster_id = await join_cluster(store, directories, host)
        if broker_id is None:
            reserved = config.settings[config_keys.RESERVED_BROKER_MAX_ID]
            broker_id = await generate_broker_id(store, reserved)
        last_start = known or await read_last_start(store, broker_id)
        await look_up_unlisted_logs(store, directories, broker_id)
    return MetadataCache(cluster_id, broker_id, config.settings), last_start


def _dialer(config: BrokerConfig, host: Host, cluster_id: str) -> Dialer:
    return Dialer(host.network, cluster_id, config.inter_broker_listener, config.peer_credentials)


def _assemble(
    config: BrokerConfig,
    host: Host,
    directories: LogDirectories,
    cache: MetadataCache,
    nursery: trio.Nursery,
) -> Services:
    dialer = _dialer(config, host, cache.cluster_id)
    controller = ControllerLink(cache, dialer)
    replicas = ReplicaManager(cache, directories, dialer, controller, nursery)
    nursery.start_soon(replicas.run)
    groups = GroupCoordinator(cache, host.rng, host.now_ms, nursery)
    replicas.role_listeners.append(groups.shards.role_changed)
    nursery.start_soon(groups.run)
    producer_ids = ProducerIds(controller)
    markers = Markers(cache, replicas, groups.append_marker, dialer, host.now_ms, nursery)
    transactions = TransactionCoordinator(
        cache, markers.deliver, producer_ids.allocate, host.now_ms, nursery
    )
    replicas.role_listeners.append(transactions.shards.role_changed)
    nursery.start_soon(transactions.run)
    connections = Connections(cache.settings, host.max_descriptors, bool(config.secured_listeners))
    nursery.start_soon(connections.sweep)
    nursery.start_soon(connections.turns.run, host.network.selector)
    return Services(
        cache=cache,
        directories=directories,
        replicas=replicas,
        dialer=dialer,
        controller=controller,
        election=ControllerElection(cache, dialer, host.rng, host.now_ms),
        groups=groups,
        transactions=transactions,
        markers=markers,
        verifier=Verifier(cache, transactions, dialer, nursery),
        producer_ids=producer_ids,
        now_ms=host.now_ms,
        connections=connections,
        acls=_acl_store(config),
        has_sasl=any(security.mechanisms for security in config.secured_listeners.values()),
    )


def _acl_store(config: BrokerConfig) -> "AclStore | None":
    if not config.settings[config_keys.AUTHORIZER]:
        return None
    from kafkalite.broker.security.acl_store import AclStore
    from kafkalite.broker.security.authorizer import Authorizer

    return AclStore(Authorizer(config.super_users, config.settings[config_keys.ALLOW_WITHOUT_ACLS]))


async def _keep_session(
    broker: Broker,
    registration: Registration,
    config: BrokerConfig,
    host: Host,
    *,
    task_status: trio.TaskStatus[None],
) -> None:
    """While there is no session the broker goes on serving, in the roles that it last had."""
    services, has_started = broker.services, False
    dialer, entities, broker_id = services.dialer, services.entities, services.cache.broker_id
    own = broker.endpoints[config.inter_broker_listener]
    while True:
        try:
            async with host.connect_store() as store:
                await join_cluster(store, services.directories, host)
                await entities.load(store)
                if services.acls:
                    await services.acls.load(store)
                elif problem := await unenforced_acls(store):
                    raise BrokerError(problem)
                if not has_started:
                    await check_reachability(store, host, dialer, entities, broker_id, own)
                await registration.register(store)
                services.store = store
                if not has_started:
                    task_status.started()
                    has_started = True
                await _take_part(store, registration, services)
        except* (SessionExpired, Unreachable) as group:
            name = "KRaft" if config.quorum else "ZooKeeper"
            logger.warning("No %s session: %s", name, group.exceptions[0])
        await trio.sleep(_RETRY_DELAY)


async def _take_part(store: Store, registration: Registration, services: Services) -> None:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(registration.keep, store)
        nursery.start_soon(registration.keep_recording_progress, store)
        nursery.start_soon(warn_of_outages, store)
        nursery.start_soon(services.entities.follow, store)
        if services.acls:
            nursery.start_soon(services.acls.follow, store)
        nursery.start_soon(services.election.run, store)
        reached, lost = services.reached_peers, services.lost_peers
        cache, on_loss = services.cache, services.election.expect_failover
        nursery.start_soon(watch_peers, store, cache, services.dialer, reached, lost, on_loss)
        await store.wait_expired()
        raise SessionExpired("it has expired")


async def _hand_over(services: Services) -> None:
    """Have the controller move this broker's leaderships away while it can still serve them."""
    cache = services.cache
    if not cache.settings[config_keys.CONTROLLED_SHUTDOWN] or len(cache.brokers) < 2:
        return
    with trio.move_on_after(_HANDOVER_TIMEOUT):
        while True:
            with contextlib.suppress(ApiError):
                await services.controller.call(WITHDRAW, Withdrawal(cache.identity))
                logger.info("Leadership has been handed over")
                return
            await trio.sleep(_RETRY_DELAY)
    logger.warning("The controller did not answer, so stopping without handing over")


async def _record_last_writes(services: Services, registration: Registration) -> None:
    """A stop does not wait long for a ZooKeeper that is away."""
    if store := services.store:
        with trio.move_on_after(_LAST_RECORD_TIMEOUT), contextlib.suppress(SessionExpired):
            await registration.record_progress(store)
