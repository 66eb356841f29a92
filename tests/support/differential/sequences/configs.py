"""Settings are read and changed. Changes to brokers are only validated, since others share them."""

from kafkalite.broker.metadata import config_keys
from kafkalite.protocol.messages import alter_configs as whole
from kafkalite.protocol.messages import describe_configs as reading
from kafkalite.protocol.messages import incremental_alter_configs as incremental
from kafkalite.protocol.messages.describe_configs import ConfigSource, ResourceType
from tests.support.differential.sequences.base import Sequence, step

_BOUNDS = ("-3", "-2", "-1", "0", "1", "3", "13", "14", "2147483648", "9223372036854775808")
_ODD_VALUES = (*_BOUNDS, "", " 20 ", "+20", "0.5", "1e-1", "x", "TRUE", "true", "a,b", None)
_USUAL = {
    "cleanup.policy": ("compact", "delete", "compact,delete", "delete, compact"),
    "compression.type": ("gzip", "zstd", "uncompressed", "producer"),
    "message.timestamp.type": ("LogAppendTime", "CreateTime"),
    "min.cleanable.dirty.ratio": ("0.25", "1"),
    "min.insync.replicas": ("1", "2"),
    "retention.ms": ("-1", "86400000"),
    "segment.bytes": ("1048576",),
    "unclean.leader.election.enable": ("true", "False"),
    "leader.replication.throttled.replicas": ("0:1", "0:1,1:2", "*"),
}
# Kafka does not have these.
OUR_OWN = {"metrics.listener", "max.groups", "max.producer.ids", "max.transactional.ids"}
OUR_OWN.add("controller.listener.requires.login")
# These came with Kafka 4.
OUR_OWN |= {"group.consumer.assignment.interval.ms", "group.consumer.migration.policy"}
_SECURITY = "ssl.", "sasl.", "super.users", "allow.everyone."
_NEWER = "controller.listener.", "metadata.log.", "group.consumer.", "broker.session."
_BROKER_SETTINGS = ("log.retention.ms", "log.cleanup.policy", "message.max.bytes", "log.dirs")


def draw_setting(sequence):
    if sequence.chance(0.7):
        name = sequence.pick(*_USUAL)
        return name, sequence.pick(*_USUAL[name])
    return sequence.pick("no.such", *sorted(config_keys.BY_TOPIC_NAME)), sequence.pick(*_ODD_VALUES)


def comparable_names(pair):
    """Those of security, KRaft and KIP-848 need a pair of clusters that use them."""
    names = config_keys.BY_BROKER_NAME.keys() - _names_in_files(pair, 1) - OUR_OWN
    return sorted(name for name in names if not name.startswith(_SECURITY + _NEWER))


def _names_in_files(pair, broker):
    """The broker settings that either side was started with, under any of their names."""
    return {
        name
        for side in pair.sides
        for entry in side.wire(broker).settings(str(broker), ResourceType.BROKER).values()
        if entry.config_source == ConfigSource.STATIC_BROKER_CONFIG
        and entry.name in config_keys.BY_BROKER_NAME
        for name, _ in config_keys.BY_BROKER_NAME[entry.name].broker_names
    }


class Configs(Sequence):
    apis = reading.DESCRIBE_CONFIGS, whole.ALTER_CONFIGS, incremental.INCREMENTAL_ALTER_CONFIGS
    steps = 400

    def set_up(self):
        self.topics = [self.create_topic([self.replicas()]).name for _ in range(2)]
        self.broker_names = comparable_names(self.pair)

    def resources(self):
        def resource():
            if self.chance(0.2):
                return ResourceType.BROKER, self.mostly(self.pick("1", ""), "2", "x", "-1")
            return ResourceType.TOPIC, self.mostly(self.pick(*self.topics), self.name(), "", "a b")

        if self.chance(0.03):  # alone, as Kafka would refuse the others with it
            return [(self.pick(0, 3), self.pick(*self.topics))]
        return [resource() for _ in range(self.mostly(1, 0, 2, 3))]

    def settings(self, kind):
        if kind == ResourceType.BROKER:
            return [(self.pick(*_BROKER_SETTINGS), self.pick("100000", "compact", "x", None))]
        return [draw_setting(self) for _ in range(self.mostly(1, 0, 2, 3))]

    def operation(self, name):
        """Kafka fails with an exception on appending to what it does not know."""
        return self.pick(0, 1) if name == "no.such" else self.pick(0, 0, 0, 0, 1, 2, 3)

    def only_check(self, resources):
        return any(kind == ResourceType.BROKER for kind, _ in resources) or self.chance(0.3)

    @step(2)
    def describe(self):
        wanted = []
        for kind, name in dict.fromkeys(self.resources()):
            if kind == ResourceType.BROKER:
                keys = self.pick(self.broker_names, self.some(self.broker_names))
            else:
                keys = self.pick(None, None, [], self.some([*_USUAL, "no.such"]))
            wanted.append(reading.DescribeConfigsResource(kind, name, keys))
        request = reading.DescribeConfigsRequest(wanted, self.chance(0.5), self.chance(0.2))
        self.call(reading.DESCRIBE_CONFIGS, request, 1)

    @step(1)
    def replace(self):
        def entries(kind):
            return [whole.AlterableConfig(*item) for item in self.settings(kind)]

        resources = dict.fromkeys(self.resources())  # Kafka never answers if one is named twice
        wanted = [whole.AlterConfigsResource(kind, name, entries(kind)) for kind, name in resources]
        request = whole.AlterConfigsRequest(wanted, self.only_check(resources))
        self.call(whole.ALTER_CONFIGS, request, 1)

    @step(2)
    def edit(self):
        def edits(kind):
            return [
                incremental.AlterableConfig(name, self.operation(name), value)
                for name, value in self.settings(kind)
            ]

        resources = self.resources()
        wanted = [incremental.AlterConfigsResource(k, name, edits(k)) for k, name in resources]
        request = incremental.IncrementalAlterConfigsRequest(wanted, self.only_check(resources))
        self.call(incremental.INCREMENTAL_ALTER_CONFIGS, request, 1)
