"""Kafka's broker settings that stop a start, since going on without them would mislead."""

_KRAFT = (
    "kafkalite runs Kafka's ZooKeeper mode, not KRaft. Remove it, set broker.id and "
    "zookeeper.connect, and start ZooKeeper with kl-zookeeper-start."
)
_INSECURE = "kafkalite does not offer that protection, and will not run as if it did. Remove it."

# Refused unless empty or false.
REFUSED = {
    "process.roles": _KRAFT,
    "controller.quorum.voters": _KRAFT,
    "controller.quorum.bootstrap.servers": _KRAFT,
    "zookeeper.metadata.migration.enable": _KRAFT,
    "authorizer.zookeeper.url": "ACLs are read only from zookeeper.connect. Move them there.",
    "create.topic.policy.class.name": _INSECURE,
    "alter.config.policy.class.name": _INSECURE,
    "remote.log.storage.system.enable": "kafkalite has no tiered storage. Remove it.",
}
