"""kafkalite, started on the same properties as Kafka. `LocalCluster` would add its own."""

import contextlib

from kafkalite.local.broker_process import spawn_broker
from tests.support.apache_kafka.cluster import KafkaCluster


class TwinCluster(KafkaCluster):
    def start(self, *broker_ids):
        with contextlib.ExitStack() as stack:
            starting = {
                id_: stack.enter_context(spawn_broker(self.properties(id_), log=self._log(id_)))
                for id_ in broker_ids
            }
            self._children |= {id_: broker.wait_ready() for id_, broker in starting.items()}

    def errors(self):
        logs = [log for log in map(self._log, self.broker_ids) if log.exists()]
        return [line for log in logs for line in log.read_text().splitlines() if "] ERROR" in line]

    def _log(self, broker_id):
        return self.properties(broker_id).with_name("kafkalite.log")


class Successor(TwinCluster):
    """A twin on the very files and ports of `kafka`. No broker starts until it is told to."""

    def __init__(self, kafka):
        vars(self).update(vars(kafka), _children={})

    def __enter__(self):
        return self
