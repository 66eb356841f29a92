"""Buffered records whose topic has been deleted since they were sent.

The broker is asked to create the topic again, as on its first use. If it will not, the records fail
soon, so that they do not fill the buffer and hold up every other topic.
"""

import contextlib

import trio

from kafkalite.client._cluster import Cluster, backoff
from kafkalite.client._errors import KafkaError
from kafkalite.client._model import TopicPartition
from kafkalite.client._producer.accumulator import Accumulator
from kafkalite.net.wakeup import Wakeup
from kafkalite.protocol.errors import ErrorCode


class MissingTopics:
    def __init__(self, cluster: Cluster, accumulator: Accumulator, creates: bool) -> None:
        self._creates = creates
        self.suspected = Wakeup()
        self._cluster = cluster
        self._accumulator = accumulator

    async def run(self) -> None:
        while True:
            await self.suspected.wait()
            since: dict[TopicPartition, float] = {}
            attempts = 0
            while missing := list(filter(self._cluster.is_missing, self._accumulator.busy)):
                since = {each: since.get(each, trio.current_time()) for each in missing}
                with contextlib.suppress(KafkaError):
                    await self._look_for(since)
                self._accumulator.changed.set()
                await trio.sleep(backoff(attempts))
                attempts += 1

    async def _look_for(self, missing_since: dict[TopicPartition, float]) -> None:
        cluster = self._cluster
        topics = sorted({partition.topic for partition in missing_since})
        codes = await cluster.look_up(topics, create=False)
        for topic, code in codes.items() if self._creates else ():
            if code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
                message = "Topic %r no longer exists. Asking the broker to create it again."
                cluster.warnings.give(("deleted", topic), message, topic)
        if self._creates:
            codes = await cluster.look_up(topics, create=True)
        for partition, since in missing_since.items():
            if not cluster.is_missing(partition):
                continue
            error = await cluster.absence(
                partition, codes.get(partition.topic, 0), since, self._creates
            )
            if not (queue := self._accumulator.busy.get(partition)):
                continue
            if error.retriable:
                queue.last_error = error
            else:
                queue.abort(error)
