"""A coordinator's long requests leave the broker time for its other work."""

from unittest.mock import patch

import trio

from kafkalite.broker.coordination import placement
from kafkalite.broker.replication.partition import Partition
from kafkalite.protocol.messages import write_txn_markers as writing
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.describe_groups import DESCRIBE_GROUPS, DescribeGroupsRequest
from kafkalite.protocol.messages.describe_transactions import (
    DESCRIBE_TRANSACTIONS,
    DescribeTransactionsRequest,
)
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.offset_fetch import (
    OFFSET_FETCH,
    OffsetFetchRequest,
    OffsetFetchRequestGroup,
)
from tests.support.sim.scenes import scenario
from tests.support.sim.transacting import Transactor
from tests.support.sim.wire import ask

IDS = [str(number) for number in range(100)]
STEP = 0.002


async def longest_stall(world, api, request, owner, name):
    """In virtual time, if each call of that function takes a `STEP`."""
    clock, function, calls, gaps = trio.lowlevel.current_clock(), getattr(owner, name), [], []

    def slow(*arguments):
        calls.append(arguments)
        clock._now += STEP
        return function(*arguments)

    async def tick():
        while True:
            before = trio.current_time()
            await trio.sleep(STEP)
            gaps.append(trio.current_time() - before)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(tick)
        with patch.object(owner, name, slow):
            await ask(world, world.leader("t"), api, request)
        await trio.sleep(2 * STEP)
        nursery.cancel_scope.cancel()
    assert len(calls) >= len(IDS)
    return max(gaps)


@scenario(brokers=1, replicas=[1], seeds=[0], offsets_topic_num_partitions=1)
async def test_a_request_for_many_ids_or_markers_gives_way(world, *_):
    assert not await Transactor(world).init()
    hashing = placement, "java_hash"
    marker = writing.WritableTxnMarker(9, 0, False, [TopicIndexes("t", [0])], 0)
    markers = writing.WriteTxnMarkersRequest([marker] * len(IDS))
    cases = [
        (FIND_COORDINATOR, FindCoordinatorRequest(coordinator_keys=IDS), *hashing),
        (DESCRIBE_TRANSACTIONS, DescribeTransactionsRequest(IDS), *hashing),
        (DESCRIBE_GROUPS, DescribeGroupsRequest(IDS), *hashing),
        (OFFSET_FETCH, OffsetFetchRequest(groups=[*map(OffsetFetchRequestGroup, IDS)]), *hashing),
        (writing.WRITE_TXN_MARKERS, markers, Partition, "append_marker"),
    ]
    stalls = {type(case[1]).__name__: await longest_stall(world, *case) for case in cases}
    assert {name: stall for name, stall in stalls.items() if stall > 20 * STEP} == {}
