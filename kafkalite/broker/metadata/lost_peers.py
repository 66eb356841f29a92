"""The brokers whose connections have just broken, and which may have died.

Their clients have noticed too, and ask at once who leads now. Told that it is still the dead
broker, librdkafka may not ask again for a second. The true answer is usually milliseconds away.
"""

import trio

from kafkalite.broker.metadata.control import Identity

_PATIENCE = 0.5
# A large cluster's failover takes longer, and each useless answer would delay it further.
_PATIENCE_PER_PARTITION = 0.00005


class LostPeers:
    def __init__(self) -> None:
        self._deadlines: dict[Identity, float] = {}
        self._waiting = trio.lowlevel.ParkingLot()

    def add(self, peer: Identity, partitions: int) -> None:
        patience = _PATIENCE + partitions * _PATIENCE_PER_PARTITION
        self._deadlines[peer] = trio.current_time() + patience

    def discard(self, peer: Identity) -> None:
        """It has answered again, or the controller has said that it is gone."""
        if self._deadlines.pop(peer, None):
            self._waiting.unpark_all()

    async def wait_for_news(self) -> None:
        """Until the fate of each is known, but not for long."""
        # A peer that is cut off stays lost past its deadline, and is not waited for again.
        for peer, deadline in list(self._deadlines.items()):
            while peer in self._deadlines and trio.current_time() < deadline:
                with trio.move_on_at(deadline):
                    await self._waiting.park()
