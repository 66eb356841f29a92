"""Runs a broker with the hooks that faults need. No other way of starting one installs them."""

import contextlib
import logging
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from kafkalite.broker.api.context import Context, Disconnect, RequestPart, Verdict
from kafkalite.broker.api.handler import ServedApi
from kafkalite.broker.api.registry import HANDLERS
from kafkalite.broker.broker import Broker, run_broker
from kafkalite.broker.config import BrokerConfig
from kafkalite.broker.host import Host
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.metadata import znodes
from kafkalite.local.control_server import serve_control
from kafkalite.local.errors import ClusterError
from kafkalite.local.readiness import CLIENT_ID
from kafkalite.local.server import broker_files
from kafkalite.net.pipeline import PendingReply
from kafkalite.protocol.api import Response
from kafkalite.protocol.errors import ErrorCode
from kafkalite.store.interface import Connector, Set, Store, StoreError
from kafkalite.store.session import Session
from kafkalite.testing._faults import FaultBoard
from kafkalite.testing._links import CuttableNetwork

logger = logging.getLogger("kafkalite.broker.faults")


async def run_with_hooks(
    config: BrokerConfig,
    host: Host,
    stop_requested: trio.Event,
    set_store_cut: Callable[[bool], None],
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
    more_apis: Sequence[ServedApi] = (),
) -> None:
    broker_id, directory = config.broker_id, Path(config.log_dirs[0]).parents[1]
    assert broker_id is not None
    commands = _Commands(host.connect_store, set_store_cut)
    with (
        contextlib.closing(FaultBoard(directory)) as board,
        contextlib.closing(_ScratchDisk()) as disk,
    ):
        network = CuttableNetwork(host.network, lambda port: board.read().blocks(broker_id, port))
        host = replace(host, network=network, disk=disk, connect_store=commands.connect)
        async with trio.open_nursery() as controlling:
            control = broker_files(directory, broker_id).control
            await controlling.start(serve_control, control, commands.carry_out)
            async with trio.open_nursery() as nursery:
                run = partial(run_broker, more_apis=more_apis)
                commands.broker = await nursery.start(run, config, host, stop_requested)
                assert commands.broker
                commands.broker.services.interceptor = partial(_apply_rules, board)
                task_status.started()
            controlling.cancel_scope.cancel()


async def _apply_rules(
    board: FaultBoard,
    context: Context,
    parts: Callable[[], list[RequestPart]],
    proceed: Callable[[], Awaitable[Response]],
    refuse: Callable[[Verdict], Awaitable[Response]],
) -> Response:
    """The broker's `Interceptor`, which sees each request."""
    header, broker_id = context.header, context.services.cache.broker_id
    for rule in board.read().rules if header.client_id != CLIENT_ID else ():
        if rule.api_key != header.api_key or rule.broker_id not in (None, broker_id):
            continue
        if not (any(rule.covers(*part) for part in parts()) and board.claim(rule)):
            continue
        await context.turns.leave()
        what = f"a {HANDLERS[rule.api_key].api.name} request from {header.client_id}"
        if rule.action == "delay":
            logger.info("Fault: delaying %s by %g s", what, rule.seconds)
            await trio.sleep(rule.seconds)
        elif rule.action == "fail":
            logger.info("Fault: failing %s with %s", what, ErrorCode(rule.error_code).name)
            return await refuse(rule.verdict)
        else:
            if isinstance(reply := await proceed(), PendingReply):
                await reply.finish()
            raise Disconnect(f"a fault drops the reply to {what}")
    return await proceed()


class _Commands:
    """What a test tells the broker to do. Most of it needs a hold on the broker's session."""

    def __init__(self, connect: Connector, set_cut: Callable[[bool], None]) -> None:
        self.broker: Broker | None = None
        self._connect = connect
        self._set_cut = set_cut
        self._session: Session | None = None
        self._may_connect = trio.Event()
        self._may_connect.set()

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[Store]:
        await self._may_connect.wait()
        async with self._connect() as store:
            assert isinstance(store, Session)
            self._session = store
            yield store

    async def carry_out(self, *command: object) -> object:
        match command:
            case ("reached",):
                peers = self.broker.services.reached_peers if self.broker else ()
                return [peer.broker_id for peer in peers]
            case "cut_store", bool(is_cut):
                self._set_cut(is_cut)
            case ("expire",) if self._session:
                self._may_connect = trio.Event()
                self._session.on_expired()  # The broker then leaves it, which ends it for all.
            case ("reconnect",):
                self._may_connect.set()
            case "prefer", str(topic), int(partition), int(broker_id) if self._session:
                await _put_first(self._session, topic, partition, broker_id)
        return None


async def _put_first(store: Store, topic: str, partition: int, broker_id: int) -> None:
    path = znodes.topic_path(topic)
    try:
        if node := await store.get(path):
            znode = znodes.decode(path, node, znodes.TopicZnode)
            others = (each for each in znode.partitions[partition] if each != broker_id)
            znode.partitions[partition] = (broker_id, *others)
            await store.write(Set(path, znodes.encode(znode), node.version))
    except StoreError as error:
        raise ClusterError(f"Cannot reorder the replicas of {topic}-{partition}: {error}") from None


class _ScratchDisk(OsDisk):
    """Data that ends with the test need not survive a power cut, nor keep worker threads alive."""

    def close(self) -> None:
        """Left to the garbage collector, a dead broker's files would stay open for a while."""
        self._files.clear()

    async def sync(self, *paths: str) -> None:
        await trio.lowlevel.checkpoint()

    def sync_now(self, *paths: str) -> None:
        """There is nothing to wait for."""

    async def remove_directory(self, path: str) -> None:
        await trio.lowlevel.checkpoint()
        shutil.rmtree(path)
