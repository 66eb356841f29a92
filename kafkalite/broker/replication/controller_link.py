"""A broker's way to the controller, whichever broker that is at the moment."""

import contextlib
from typing import TypeVar

import trio

from kafkalite.broker.metadata.cache import MetadataCache
from kafkalite.net.peer import Call, Dialer
from kafkalite.protocol.errors import ApiError, ErrorCode

Arguments = TypeVar("Arguments")
Result = TypeVar("Result")

_RETRY_DELAY = 0.05


class ControllerLink:
    def __init__(self, cache: MetadataCache, dialer: Dialer) -> None:
        self._cache = cache
        self._dialer = dialer

    async def call(self, call: Call[Arguments, Result], arguments: Arguments) -> Result:
        """Wait for there to be a controller, and call it. The caller sets the time limit.

        Raises NOT_CONTROLLER if the role moved in mid-call, when the call may have had its effect.
        """
        outcome: list[Result] = []
        async with trio.open_nursery() as nursery:
            error = ApiError(ErrorCode.NOT_CONTROLLER, "The controller changed. Try again.")
            try:
                outcome.append(await self._call(call, arguments, nursery))
            except ApiError as refusal:
                error = refusal
            except OSError:
                pass
            nursery.cancel_scope.cancel()
        if not outcome:
            raise error
        return outcome[0]

    async def tell(
        self, call: Call[Arguments, Result], arguments: Arguments, timeout: float
    ) -> Result | None:
        """One attempt, for a caller that will repeat it. None if it was refused or not answered."""
        with trio.move_on_after(timeout), contextlib.suppress(ApiError):
            return await self.call(call, arguments)
        return None

    async def _call(
        self, call: Call[Arguments, Result], arguments: Arguments, nursery: trio.Nursery
    ) -> Result:
        while True:
            if controller := self._cache.brokers.get(self._cache.controller_id):
                try:
                    peer = await self._dialer.dial(controller.endpoints)
                    break
                except OSError:
                    pass
            await trio.sleep(_RETRY_DELAY)
        with peer:
            nursery.start_soon(self._cancel_when_replaced, controller.id, nursery.cancel_scope)
            return await peer.call(call, arguments)

    async def _cancel_when_replaced(self, controller_id: int, scope: trio.CancelScope) -> None:
        """A paused controller never answers, and never closes the connection either."""
        while self._cache.controller_id == controller_id:
            await self._cache.wait_for_change()
        scope.cancel()
