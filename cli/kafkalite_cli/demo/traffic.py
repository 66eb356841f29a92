"""Writes numbered records without a pause, and reads them back."""

import itertools

import trio

from kafkalite.client import Admin, Consumer, Delivery, Producer, TopicPartition
from kafkalite_cli.demo.tally import Write

_ROUND_INTERVAL_S = 0.002
_READ_TIMEOUT_S = 10


class Writer:
    """Sends a record to each partition every few milliseconds, even while none is acknowledged."""

    def __init__(self, bootstrap: str, partitions: list[TopicPartition]) -> None:
        self.writes: list[Write] = []
        self._bootstrap = bootstrap
        self._partitions = partitions
        self._is_finishing = False

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        numbers = itertools.count()
        async with (
            Producer(self._bootstrap, acks="all", linger=0, delivery_timeout=30) as producer,
            trio.open_nursery() as nursery,
        ):
            task_status.started()
            while not self._is_finishing:
                for topic, partition in self._partitions:
                    number, sent_at = next(numbers), trio.current_time()
                    delivery = await producer.send(topic, b"%d" % number, partition=partition)
                    nursery.start_soon(self._note, delivery, number, sent_at)
                await trio.sleep(_ROUND_INTERVAL_S)

    def finish(self) -> None:
        """Have `run` return, once all that it has sent is acknowledged."""
        self._is_finishing = True

    async def _note(self, delivery: Delivery, number: int, sent_at: float) -> None:
        receipt = await delivery.wait()
        self.writes.append(Write(receipt.partition, number, sent_at, trio.current_time()))


async def read_back(
    admin: Admin, bootstrap: str, partitions: list[TopicPartition]
) -> list[list[int]]:
    """The numbers in each partition, from its start to the end that its leader reports."""
    ends = await admin.list_offsets(partitions)
    numbers: dict[int, list[int]] = {index: [] for _, index in partitions}
    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        await consumer.assign(partitions)
        while any([await consumer.position(each) < ends[each] for each in partitions]):
            if not (records := await consumer.poll(timeout=_READ_TIMEOUT_S)):
                break  # What cannot be read counts as lost.
            for record in records:
                numbers[record.partition].append(int(record.value or b""))
    return list(numbers.values())
