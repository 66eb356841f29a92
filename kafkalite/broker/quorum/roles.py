"""A process in KRaft mode: a voter, a broker, or both."""

import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

import trio

from kafkalite.broker.api import quorum as quorum_api
from kafkalite.broker.broker import Broker, listen, run_broker
from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.host import Host
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.broker.quorum.formatting import not_formatted, read_cluster_id
from kafkalite.broker.quorum.listener import ControllerListener
from kafkalite.broker.quorum.storage import LOCK_FILE, JournalFile
from kafkalite.broker.quorum.voter import Voter
from kafkalite.broker.quorum_config import QuorumConfig
from kafkalite.net.peer import Dialer
from kafkalite.store.raft.link import QuorumClient

logger = logging.getLogger(__name__)

_QUIET_WAIT = 3.0
_SLOW_START = 10.0
_REMINDER_INTERVAL = 60.0


@dataclass
class RunningNode:
    client: QuorumClient
    voter: Voter | None = None
    broker: Broker | None = None
    is_waiting: bool = False  # Its broker will start once the quorum has a leader.


async def run_node(
    config: BrokerConfig,
    host: Host,
    stop_requested: trio.Event,
    on_progress: Callable[[RunningNode], None] = lambda node: None,
    run: Callable[..., Awaitable[None]] = run_broker,
    *,
    task_status: trio.TaskStatus[RunningNode] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Run until a stop is requested. The host's `connect_store` is not used."""
    quorum = config.quorum
    assert quorum
    cluster_id = read_cluster_id(host.disk, config)
    dialer = Dialer(host.network, cluster_id, quorum.listener_name, quorum.credentials)
    with contextlib.ExitStack() as stack:
        async with trio.open_nursery() as nursery:
            node = RunningNode(QuorumClient(dialer, quorum.addresses, quorum.node_id, nursery))
            if quorum.is_voter:
                node.voter = await _start_voter(quorum, host, node.client, stack, nursery)
            on_progress(node)
            # The others may be started only once this start has returned.
            if quorum.is_voter and quorum.is_broker:
                node.is_waiting = not await _wait_for_leader(node.client, _QUIET_WAIT)
            if node.is_waiting or not quorum.is_broker:
                task_status.started(node)
            if not quorum.is_broker:
                logger.info("[ControllerServer id=%d] started", quorum.node_id)
                await stop_requested.wait()
            elif not node.is_waiting or await _keep_waiting(node.client, stop_requested):
                async with trio.open_nursery() as serving:
                    watching = trio.CancelScope()
                    if quorum.is_voter and not node.is_waiting:
                        serving.start_soon(_report_lost_leader, node, watching, task_status)
                    await _start_broker(run, config, host, node, stop_requested, serving)
                    watching.cancel()
                    on_progress(node)
                    if not node.is_waiting:
                        task_status.started(node)
            if node.voter:
                await node.voter.hand_over()
            nursery.cancel_scope.cancel()


async def _start_broker(
    run: Callable[..., Awaitable[None]],
    config: BrokerConfig,
    host: Host,
    node: RunningNode,
    stop_requested: trio.Event,
    nursery: trio.Nursery,
) -> None:
    """Unless a stop comes first."""
    assert config.quorum
    connect = partial(node.client.connect, config.quorum.session_timeout, config.quorum.patience)
    run = partial(run, more_apis=quorum_api.handlers(node.client))
    async with trio.open_nursery() as starting:
        starting.start_soon(_cancel_on, stop_requested, starting.cancel_scope)
        node.broker = await nursery.start(
            run, config, replace(host, connect_store=connect), stop_requested
        )
        starting.cancel_scope.cancel()


async def _report_lost_leader(
    node: RunningNode, scope: trio.CancelScope, task_status: trio.TaskStatus[RunningNode]
) -> None:
    """A broker's start would otherwise wait in silence, for voters that are started after it."""
    with scope:
        await trio.sleep(_SLOW_START)
        while await _wait_for_leader(node.client, _SLOW_START):
            await trio.sleep(_SLOW_START)
        if not scope.cancel_called:
            node.is_waiting = True
            task_status.started(node)


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()


async def _wait_for_leader(client: QuorumClient, timeout: float) -> bool:
    with trio.move_on_after(timeout), await client.dial_leader():
        return True
    logger.warning("%s. The broker will start once it has one", client.explain(timeout))
    return False


async def _keep_waiting(client: QuorumClient, stop_requested: trio.Event) -> bool:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_cancel_on, stop_requested, nursery.cancel_scope)
        while not await _wait_for_leader(client, _REMINDER_INTERVAL):
            pass
        nursery.cancel_scope.cancel()
    return not stop_requested.is_set()


async def _start_voter(
    config: QuorumConfig,
    host: Host,
    client: QuorumClient,
    stack: contextlib.ExitStack,
    nursery: trio.Nursery,
) -> Voter:
    file = JournalFile(host.disk, config.directory, host.rng)
    if not host.disk.exists(file.path):
        raise not_formatted(config.directory)
    try:
        stack.enter_context(host.disk.lock(f"{config.directory}/{LOCK_FILE}"))
    except BlockingIOError:
        raise UnusableData(
            f"The data directory {config.directory} is in use by another node. "
            "Stop that one, or give this one its own log.dirs."
        ) from None
    voter = Voter(config, host, file, file.load_own(client.dialer.cluster_id, config.node_id))
    members = voter.node.log.members
    if members and config.static_voters and members.keys() != config.static_voters.keys():
        logger.warning(
            "The quorum's members are %s, whatever controller.quorum.voters says. To change them, "
            "use kl-metadata-quorum",
            sorted(members),
        )
    listener = ControllerListener(config, host, voter, client)
    for address in config.listen_on:
        for each in await listen(host, address, stack):
            nursery.start_soon(listener.accept, each)
    nursery.start_soon(voter.run, client)
    return voter
