"""kafkalite, started on the same properties as Kafka. `LocalCluster` would add its own."""

import contextlib

from kafkalite.cluster.broker_process import spawn_broker
from tests.support.apache_kafka.cluster import KafkaCluster


class TwinCluster(KafkaCluster):
    def start(self, *broker_ids):
        with contextlib.ExitStack() as stack:
            starting = {
                id_: stack.enter_context(spawn_broker(file, log=file.with_name("server.log")))
                for id_, file in zip(broker_ids, map(self.properties, broker_ids), strict=True)
            }
            self._children |= {id_: broker.wait_ready() for id_, broker in starting.items()}
