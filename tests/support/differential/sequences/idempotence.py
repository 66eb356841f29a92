"""Idempotent producers write in order, retry, skip ahead and change their epochs."""

from dataclasses import dataclass, field, replace

from kafkalite.protocol.compression import Compression
from kafkalite.protocol.messages import delete_records as deletion
from kafkalite.protocol.messages.describe_producers import DESCRIBE_PRODUCERS
from kafkalite.protocol.messages.init_producer_id import INIT_PRODUCER_ID, InitProducerIdRequest
from tests.support.differential.batches import Batch
from tests.support.differential.sequences.base import TIMEOUT_MS, Sequence, step


@dataclass
class Producer:
    id: int
    epoch: int = 0
    written: dict = field(default_factory=dict)  # the batches that each partition took

    def next_batch(self, key, records, **options):
        last = self.written.get(key, [None])[-1]
        is_same_epoch = last and last.producer_epoch == self.epoch
        sequence = (last.base_sequence + len(last.records)) % 2**31 if is_same_epoch else 0
        return Batch(records, Compression.NONE, self.id, self.epoch, sequence, **options)


class Idempotence(Sequence):
    apis = INIT_PRODUCER_ID, DESCRIBE_PRODUCERS

    def set_up(self):
        self.topic = self.create_topic([self.replicas(2)] * 2)
        self.producers = []
        while not self.producers:
            self.init()

    @step(1)
    def init(self):
        known = self.pick(*self.producers).id if self.producers else -1
        former = self.pick((-1, -1), (-1, -1), (known, 0), (known, -1), (-1, 0))
        request = InitProducerIdRequest(self.mostly(None, ""), self.pick(60_000, -1), *former)
        reply = self.call(INIT_PRODUCER_ID, request)
        if not reply.error_code and (len(self.producers) < 2 or self.chance(0.2)):
            self.producers = [*self.producers[-2:], Producer(reply.producer_id)]

    @step(8)
    def produce(self):
        producer, index = self.pick(*self.producers), self.pick(0, 1)
        batch = producer.next_batch(index, self.records())
        if self.chance(0.25):
            sequence = batch.base_sequence
            batch.base_sequence = self.pick(sequence + 1, max(sequence - 1, 0), 0, 2**31 - 2, -1)
        if self.chance(0.15):
            batch.producer_epoch = abs(batch.producer_epoch + self.pick(-1, 1))
            batch.base_sequence = self.pick(0, 0, batch.base_sequence)
        if not self.write(self.topic, index, batch):
            producer.written.setdefault(index, []).append(batch)
            producer.epoch = max(producer.epoch, batch.producer_epoch)

    @step(3)
    def retry(self):
        """A broker remembers five batches."""
        index = self.pick(0, 1)
        if batches := self.pick(*self.producers).written.get(index):
            batch = self.pick(*batches[-7:])
            self.write(
                self.topic, index, self.mostly(batch, replace(batch, records=self.records()))
            )

    @step(1)
    def look(self):
        index = self.pick(0, 1)
        self.read(self.topic, index, by_time=index == 0)
        self.describe_producers(self.topic)

    @step(0.1)
    def delete_all_records(self):
        wanted = deletion.DeleteRecordsTopic(
            self.topic.name, [deletion.DeleteRecordsPartition(1, -1)]
        )
        request = deletion.DeleteRecordsRequest([wanted], TIMEOUT_MS)
        self.call(deletion.DELETE_RECORDS, request, self.topic.partitions[1].leader_id)
