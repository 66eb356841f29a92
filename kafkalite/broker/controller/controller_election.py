"""Electing the controller: the broker that creates the ephemeral znode /controller has the role.

The winner also raises /controller_epoch, and each of its writes checks that znode's version. So a
controller that has been replaced without knowing it can change nothing. For the election of a
partition's leader, see `leader_election`.
"""

import logging
import random
from collections.abc import Callable

import trio

from kafkalite.broker.controller.controller import Controller
from kafkalite.broker.controller.decisions import ControllerMoved
from kafkalite.broker.controller.writes import Term
from kafkalite.broker.metadata import znodes
from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.net.peer import Dialer
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ApiError, ErrorCode
from kafkalite.store.interface import ConnectionLost, Create, Node, Rejected, Set, Store

logger = logging.getLogger(__name__)

_PAUSE_AFTER_FAILURE = 0.05


class ControllerElection:
    def __init__(
        self, cache: MetadataCache, dialer: Dialer, rng: random.Random, now_ms: Callable[[], int]
    ) -> None:
        self._cache = cache
        self._dialer = dialer
        self._rng = rng
        self._now_ms = now_ms
        self._controller: Controller | None = None
        self._changed = Wakeup()

    @property
    def is_won(self) -> bool:
        return self._controller is not None

    @property
    def controller(self) -> Controller:
        """This broker's controller. Raises NOT_CONTROLLER if another broker has the role."""
        if self._controller is None:
            raise ApiError(ErrorCode.NOT_CONTROLLER)
        return self._controller

    def expect_failover(self) -> None:
        """A leader's connection has broken. Its eviction should not queue behind bulk writes."""
        if self._controller:
            self._controller.expect_failover()

    async def run(self, store: Store) -> None:
        while True:
            # The epoch is read first, so that its version fences what is read after it.
            epoch_node = await store.get(znodes.CONTROLLER_EPOCH)
            if epoch_node is None:
                await store.ensure(znodes.CONTROLLER_EPOCH, b"0")
                continue
            epoch = znodes.decode(znodes.CONTROLLER_EPOCH, epoch_node, int)
            self._cache.fence_controllers_before(epoch)
            holder = await store.get(znodes.CONTROLLER, self._changed.set)
            if holder and holder.ephemeral_owner != store.session_id:
                await self._changed.wait()
            elif term := await self._claim(store, epoch_node, holder):
                await self._serve(store, term)

    async def _claim(self, store: Store, epoch_node: Node, holder: Node | None) -> Term | None:
        """Take the role and raise the epoch, in one multi. A holder in doubt claims it again."""
        broker_id = self._cache.broker_id
        term = Term(broker_id, int(epoch_node.data) + 1, epoch_node.version + 1)
        path = znodes.CONTROLLER
        znode = znodes.ControllerZnode(brokerid=broker_id, timestamp=str(self._now_ms()))
        data = znodes.encode(znode)
        take_role = Set(path, data) if holder else Create(path, data, ephemeral=True)
        raise_epoch = Set(znodes.CONTROLLER_EPOCH, str(term.epoch).encode(), epoch_node.version)
        try:
            await store.write(take_role, raise_epoch)
        except (Rejected, ConnectionLost):
            return None
        return term

    async def _serve(self, store: Store, term: Term) -> None:
        logger.info("Broker %d is the controller, in epoch %d", term.broker_id, term.epoch)
        try:
            async with trio.open_nursery() as nursery:
                settings = self._cache.static_settings
                controller = Controller(term, store, self._dialer, settings, self._rng, nursery)
                self._controller = controller
                try:
                    nursery.start_soon(self._watch_role, store)
                    await controller.run()
                finally:
                    self._controller = None
                    controller.resign()
        except* (ControllerMoved, Rejected, ConnectionLost, znodes.MalformedZnode) as group:
            logger.info("Controller epoch %d is over: %s", term.epoch, group.exceptions[0])
        await trio.sleep(_PAUSE_AFTER_FAILURE)

    async def _watch_role(self, store: Store) -> None:
        while True:
            holder = await store.get(znodes.CONTROLLER, self._changed.set)
            if holder is None or holder.ephemeral_owner != store.session_id:
                raise ControllerMoved("/controller was removed")
            await self._changed.wait()
