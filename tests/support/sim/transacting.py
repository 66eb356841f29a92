"""A transactional producer that is driven one request at a time."""

from collections import Counter

import trio

from kafkalite.broker.coordination.placement import partition_for
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import add_partitions_to_txn as adding
from kafkalite.protocol.messages import fetch as fetching
from kafkalite.protocol.messages import offset_fetch, txn_offset_commit
from kafkalite.protocol.messages.add_offsets_to_txn import (
    ADD_OFFSETS_TO_TXN,
    AddOffsetsToTxnRequest,
)
from kafkalite.protocol.messages.common import TopicIndexes
from kafkalite.protocol.messages.end_txn import END_TXN, EndTxnRequest
from kafkalite.protocol.messages.find_coordinator import FIND_COORDINATOR, FindCoordinatorRequest
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from kafkalite.protocol.messages.produce import PRODUCE
from tests.support.logs import make_batch
from tests.support.sim.wire import ask
from tests.support.sim.world import eventually, now_ms
from tests.support.wire import fetch_request, produce_request

GROUP = "g"


async def patiently(attempt):
    """The first code that is not retriable."""
    with trio.fail_after(60):
        while (code := ErrorCode(await attempt())).retriable:
            await trio.sleep(0.05)
    return code


class Transactor:
    """Each request returns its error code."""

    def __init__(self, world, id_="tx", timeout_ms=60_000):
        self.world, self.id, self.timeout_ms = world, id_, timeout_ms
        self.producer = -1, -1
        self.sequences = Counter()

    def home(self, topic=TRANSACTIONS_TOPIC):
        cache = self.world.up()[0].broker.services.cache
        return partition_for(cache, topic, self.id if topic == TRANSACTIONS_TOPIC else GROUP)

    def coordinator(self, topic=TRANSACTIONS_TOPIC):
        return self.world.leader(*self.home(topic))

    def stored(self):
        """What its coordinator holds, if there is one."""
        coordinator = self.coordinator()
        shards = coordinator.broker.services.transactions.shards if coordinator.broker else None
        shard = shards and shards.loaded.get(self.home())
        return shard and shard.transactions.get(self.id)

    async def until(self, state, within=60):
        await eventually(lambda: (txn := self.stored()) and txn.state is state, state, within)

    async def _ask(self, api, request, topic=TRANSACTIONS_TOPIC):
        await eventually(lambda: self.coordinator(topic) in self.world.up(), "it has a coordinator")
        return await ask(self.world, self.coordinator(topic), api, request)

    async def init(self, claimed=(-1, -1)):
        for key_type in 0, 1:
            finding = FindCoordinatorRequest(key_type=key_type, coordinator_keys=[self.id])
            await ask(self.world, self.world.up()[0], FIND_COORDINATOR, finding)

        async def attempt():
            request = InitProducerIdRequest(self.id, self.timeout_ms, *claimed)
            response = await self._ask(INIT_PRODUCER_ID, request)
            if not response.error_code:
                self.producer = response.producer_id, response.producer_epoch
                self.sequences.clear()
            return response.error_code

        return await patiently(attempt)

    async def add_once(self, *topics):
        wanted = [adding.AddPartitionsToTxnTopic(topic, [0]) for topic in topics]
        request = adding.AddPartitionsToTxnRequest(self.id, *self.producer, wanted)
        response = await self._ask(adding.ADD_PARTITIONS_TO_TXN, request)
        return response.results[0].results_by_partition[0].partition_error_code

    async def add(self, *topics):
        return await patiently(lambda: self.add_once(*topics))

    async def send_once(self, value, topic="t"):
        batch = make_batch(
            value,
            timestamp=now_ms(),
            producer_id=self.producer[0],
            producer_epoch=self.producer[1],
            base_sequence=self.sequences[topic],
            is_transactional=True,
        )
        request = produce_request(topic, batch)
        request.transactional_id = self.id
        response = await ask(self.world, self.world.leader(topic), PRODUCE, request)
        code = response.responses[0].partition_responses[0].error_code
        self.sequences[topic] += not code
        return code

    async def write(self, value, topic="t"):
        """Add the partition and send to it, both of which must succeed."""
        assert not await self.add(topic)
        assert not await patiently(lambda: self.send_once(value, topic))

    def end_request(self, commit):
        return EndTxnRequest(self.id, *self.producer, commit)

    async def end(self, commit):
        async def attempt():
            return (await self._ask(END_TXN, self.end_request(commit))).error_code

        return await patiently(attempt)

    async def send_offset(self, offset, *, add=True, **member):
        partitions = [txn_offset_commit.TxnOffsetCommitRequestPartition(0, offset)]
        topics = [txn_offset_commit.TxnOffsetCommitRequestTopic("t", partitions)]

        async def add_group():
            request = AddOffsetsToTxnRequest(self.id, *self.producer, GROUP)
            return (await self._ask(ADD_OFFSETS_TO_TXN, request)).error_code

        async def commit():
            request = txn_offset_commit.TxnOffsetCommitRequest(
                self.id, GROUP, *self.producer, topics=topics, **member
            )
            response = await self._ask(txn_offset_commit.TXN_OFFSET_COMMIT, request, OFFSETS_TOPIC)
            return response.topics[0].partitions[0].error_code

        return (add and await patiently(add_group)) or await patiently(commit)

    async def committed_offset(self, require_stable=True):
        """The offset, or the name of the partition's error."""
        topics = [TopicIndexes("t", [0])]
        request = offset_fetch.OffsetFetchRequest(
            groups=[offset_fetch.OffsetFetchRequestGroup(GROUP, topics=topics)],
            require_stable=require_stable,
        )
        found = []

        async def attempt():
            (group,) = (await self._ask(offset_fetch.OFFSET_FETCH, request, OFFSETS_TOPIC)).groups
            found[:] = group.topics
            return group.error_code

        assert not await patiently(attempt)
        (result,) = found[0].partitions
        return ErrorCode(result.error_code).name if result.error_code else result.committed_offset


async def fetch_once(world, isolation_level, **options):
    topic_id = world.leader("t").partition("t").topic_id
    request = fetch_request(topic_id, {0: 0}, isolation_level=isolation_level, **options)
    response = await ask(world, world.leader("t"), fetching.FETCH, request)
    return response.responses[0].partitions[0]
