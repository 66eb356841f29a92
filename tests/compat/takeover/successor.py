"""kafkalite's brokers, on the properties files of a `KafkaCluster`."""

from kafkalite.cluster.broker_process import start_broker


class Successor:
    """As a context manager, it kills on exit what still runs."""

    def __init__(self, kafka):
        self._kafka = kafka
        self._children = {}
        self._logs = {}

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        while self._children:
            self._children.popitem()[1].kill()

    def start(self, *broker_ids):
        for id_ in broker_ids:
            properties = self._kafka.properties(id_)
            self._logs[id_] = properties.with_name("kafkalite.log")
            self._children[id_] = start_broker(properties, log=self._logs[id_])

    def stop(self, *broker_ids):
        for id_ in broker_ids:
            self._children.pop(id_).stop()

    def errors(self):
        lines = (line for log in self._logs.values() for line in log.read_text().splitlines())
        return [line for line in lines if "] ERROR" in line]
