"""Producer ids, which the controller hands out in blocks so that no two producers share one."""

from kafkalite.broker.metadata.control import ALLOCATE_PRODUCER_IDS
from kafkalite.broker.replication.controller_link import ControllerLink
from kafkalite.net.peer import Empty
from kafkalite.protocol.errors import ApiError, ErrorCode

_ALLOCATION_TIMEOUT = 2.0


class ProducerIds:
    def __init__(self, controller: ControllerLink) -> None:
        self._controller = controller
        self._unused = range(0)

    async def allocate(self) -> int:
        if not self._unused:
            block = await self._controller.tell(ALLOCATE_PRODUCER_IDS, Empty(), _ALLOCATION_TIMEOUT)
            if block:
                self._unused = range(block.start, block.end)
        if not self._unused:
            raise ApiError(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)  # which clients retry
        producer_id, self._unused = self._unused[0], self._unused[1:]
        return producer_id
