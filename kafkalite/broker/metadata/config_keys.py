"""Every setting, under Kafka's name. Validation, DescribeConfigs and the docs all read this."""

from typing import Any, TypeVar

from kafkalite.broker.metadata.settings import Setting
from kafkalite.broker.metadata.value_kinds import (
    ASSIGNORS,
    BOOLEAN,
    GZIP_LEVEL,
    KAFKA_VERSION,
    LIST,
    LIST_AS_TEXT,
    MAX_INT,
    MAX_LONG,
    MIGRATION,
    NUMBER,
    OFF,
    RATIO,
    REPLICAS,
    SECRET,
    TEXT,
    Kind,
    integer,
    long,
    one_of,
    short,
    some_of,
)
from kafkalite.system.data_directories import BROKER_DATA

T = TypeVar("T")

SETTINGS: list[Setting[Any]] = []

_AUTHORIZERS = (
    "kafka.security.authorizer.AclAuthorizer",
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
)
_NEVER = str(MAX_LONG)
_MINUTE, _HOUR, _DAY = 60_000, 3_600_000, 86_400_000


def _broker(
    name: str, kind: Kind[T], default: object, doc: str = "", *aliases: tuple[str, int]
) -> Setting[T]:
    SETTINGS.append(Setting(name, kind, str(default), doc, aliases=aliases))
    return SETTINGS[-1]


def _topic(
    names: str, kind: Kind[T], default: object, doc: str = "", *aliases: tuple[str, int]
) -> Setting[T]:
    """`names` is the topic's name for it, then the broker's if it has one."""
    topic_name, _, name = names.partition(" ")
    SETTINGS.append(Setting(name or None, kind, str(default), doc, topic_name, True, aliases))
    return SETTINGS[-1]


def _live(name: str, kind: Kind[T], default: object, doc: str = "") -> Setting[T]:
    """A broker's setting that Kafka's tools may change while it runs."""
    SETTINGS.append(Setting(name, kind, str(default), doc, live=True))
    return SETTINGS[-1]


# fmt: off

BROKER_ID = _broker("broker.id", integer(-1), -1,
    "Unique in the cluster. With -1, the data directory's id, or else a new one.", ("node.id", 1))
BROKER_ID_GENERATION = _broker("broker.id.generation.enable", BOOLEAN, "true",
    "Give an id to a broker that has none. `broker.id` may then not be above the next setting.")
RESERVED_BROKER_MAX_ID = _broker("reserved.broker.max.id", integer(0), 1000,
    "Generated broker ids start above this.")
BROKER_RACK = _broker("broker.rack", TEXT, "",
    "Replicas are spread over racks. With one in sync in another rack, no write waits for a disk.")
LISTENERS = _broker("listeners", LIST_AS_TEXT, "PLAINTEXT://localhost:9092",
    "NAME://host:port to listen on. An empty host is every interface, and port 0 is a free port.")
ADVERTISED_LISTENERS = _broker("advertised.listeners", LIST_AS_TEXT, "",
    "The addresses given to clients and other brokers, if not those in `listeners`.")
LISTENER_PROTOCOLS = _broker("listener.security.protocol.map", LIST_AS_TEXT, "PLAINTEXT:PLAINTEXT",
    "NAME:PROTOCOL for each listener not named PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.")
INTER_BROKER_LISTENER = _broker("inter.broker.listener.name", TEXT, "PLAINTEXT",
    "The listener on which brokers reach each other.", ("security.inter.broker.protocol", 1))
METRICS_LISTENER = _broker("metrics.listener", TEXT, "",
    "host:port for [metrics and health checks](monitoring.md) over HTTP. Off if empty.")
LOG_DIRS = _broker("log.dirs", LIST_AS_TEXT, BROKER_DATA.default,
    "The data directories, one for each disk.", ("log.dir", 1))
ZOOKEEPER_CONNECT = _broker("zookeeper.connect", TEXT, "",
    "host:port,host:port/chroot. Required, but in KRaft mode.")
SESSION_TIMEOUT_MS = _broker("zookeeper.session.timeout.ms", integer(1), 6000,
    "How long a silent broker keeps its place.")
CONNECTION_TIMEOUT_MS = _broker("zookeeper.connection.timeout.ms", integer(1), 6000,
    "How long a starting broker waits for ZooKeeper.")
ZOOKEEPER_SET_ACL = _broker("zookeeper.set.acl", BOOLEAN, "false",
    "Let only the brokers change znodes. See [Securing ZooKeeper](zookeeper-security.md).")
_broker("zookeeper.ssl.client.enable", BOOLEAN, "false",
    "Reach ZooKeeper over TLS. That page has the other `zookeeper.ssl.*` settings, and the login.")
PROCESS_ROLES = _broker("process.roles", some_of("broker", "controller"), "",
    "`broker`, `controller` or both. It turns on [KRaft mode](kraft.md), which needs no ZooKeeper.")
QUORUM_VOTERS = _broker("controller.quorum.voters", LIST, "",
    "ID@host:port of each controller that founds the quorum.")
QUORUM_BOOTSTRAP = _broker("controller.quorum.bootstrap.servers", LIST, "",
    "host:port of some controllers, if `kl-storage format` names the founders instead.")
CONTROLLER_LISTENERS = _broker("controller.listener.names", LIST_AS_TEXT, "",
    "The listener on which controllers are reached.")
CONTROLLER_REQUIRES_LOGIN = _broker("controller.listener.requires.login", BOOLEAN, "false",
    "Refuse to start if that listener has no login. Unless set, it is true if any other has one.")
METADATA_LOG_DIR = _broker("metadata.log.dir", TEXT, "",
    "Where a controller keeps the quorum's log, if not in the first of `log.dirs`.")
SNAPSHOT_BYTES = _broker("metadata.log.max.record.bytes.between.snapshots", long(1), 4 * 1024**2,
    "A snapshot replaces that log once it is this large, and larger than the last snapshot.")
ELECTION_TIMEOUT_MS = _broker("controller.quorum.election.timeout.ms", integer(10), 1000,
    "A controller that hears no leader for between once and twice this time calls an election.")
QUORUM_SESSION_TIMEOUT_MS = _broker("broker.session.timeout.ms", integer(1), 6000,
    "How long a silent broker keeps its place, in KRaft mode.")
REGISTRATION_TIMEOUT_MS = _broker("initial.broker.registration.timeout.ms", integer(1), _MINUTE,
    "How long a starting broker waits for the quorum.")
AUTHORIZER = _broker("authorizer.class.name",
    TEXT.only(" or ".join(_AUTHORIZERS), lambda name: name in ("", *_AUTHORIZERS)), "",
    f"`{_AUTHORIZERS[0]}`, or KRaft's `StandardAuthorizer` by its full name, denies whatever no "
    "[ACL](acls.md) allows.")
SUPER_USERS = _broker("super.users", TEXT, "",
    "Principals whom no ACL binds, as in `User:admin;User:broker`.")
ALLOW_WITHOUT_ACLS = _broker("allow.everyone.if.no.acl.found", BOOLEAN, "false",
    "Leave open to everyone a resource that no ACL covers.")
SOCKET_REQUEST_MAX_BYTES = _broker("socket.request.max.bytes", integer(1), 100 * 1024**2,
    "A larger request closes its connection.")
QUEUED_MAX_REQUEST_BYTES = _broker("queued.max.request.bytes", long(-1), 256 * 1024**2,
    "Memory for all clients' requests and replies. Past it, hoarders are cut off. -1 is no limit.")
MAX_CONNECTIONS = _broker("max.connections", integer(0), 2**31 - 1,
    "Of clients. The limit on open files may allow fewer.")
MAX_CONNECTIONS_PER_IP = _broker("max.connections.per.ip", integer(1), 2**31 - 1,
    "Of the clients at one address.")
CONNECTIONS_MAX_IDLE_MS = _broker("connections.max.idle.ms", long(-1), 10 * _MINUTE,
    "Close a client's connection that has been idle this long. -1 is never.")
FETCH_MAX_BYTES = _broker("fetch.max.bytes", integer(1024), 55 * 1024**2,
    "The most that one Fetch returns, unless a single batch is larger. "
    "While it is not set, a reply usually ends at 10 MiB.")

# security/listeners.py reads the rest of these, since each listener may have its own.
SASL_MAX_RECEIVE_BYTES = _broker("sasl.server.max.receive.size", integer(1024, 1024**2), 16 * 1024,
    "The largest request from a client that has yet to log in.")
FAILED_LOGIN_DELAY_MS = _broker("connection.failed.authentication.delay.ms", integer(0, 5000), 100,
    "How long a client waits to hear that it was refused.")
_broker("sasl.enabled.mechanisms", LIST, "",
    "Some of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512. [Security](security.md) explains all these.")
_broker("sasl.mechanism.inter.broker.protocol", TEXT, "",
    "The one that brokers log in to each other with.")
_broker("sasl.jaas.config", SECRET, "",
    "PLAIN's users, and the broker's own login. It needs `listener.name.NAME.MECHANISM.` in front.")
_broker("ssl.keystore.location", TEXT, "",
    "A PEM file with the broker's key and certificate chain. It is read again when it changes.")
_broker("ssl.keystore.key", SECRET, "", "The key itself, instead of that file.")
_broker("ssl.keystore.certificate.chain", SECRET, "", "The chain that goes with it.")
_broker("ssl.key.password", SECRET, "", "For an encrypted key.")
_broker("ssl.truststore.location", TEXT, "",
    "A PEM file of trusted certificates. It is read again when it changes.")
_broker("ssl.truststore.certificates", SECRET, "", "The certificates themselves, instead.")
_broker("ssl.keystore.type", TEXT, "PEM", "There is no other.")
_broker("ssl.truststore.type", TEXT, "PEM", "There is no other.")
_broker("ssl.client.auth", TEXT, "none",
    "Whether a client's certificate is `required` or `requested`.")
_broker("ssl.principal.mapping.rules", TEXT, "DEFAULT",
    "How the subject of a client's certificate becomes a user's name.")
_broker("ssl.endpoint.identification.algorithm", TEXT, "https",
    "If empty, brokers do not check the host names in each other's certificates.")
_broker("ssl.enabled.protocols", LIST, "TLSv1.2,TLSv1.3", "Older versions are never offered.")
_broker("ssl.cipher.suites", LIST, "", "By their Java names. If empty, Python's own choice.")

NUM_PARTITIONS = _broker("num.partitions", integer(1), 1,
    "For topics created without a count.")
DEFAULT_REPLICATION_FACTOR = _broker("default.replication.factor", integer(1, 32767), 3,
    "For topics created without one. Unless it is set, no more than there are live brokers.")
AUTO_CREATE_TOPICS = _broker("auto.create.topics.enable", BOOLEAN, "true",
    "Create a topic when a client asks for it.")
DELETE_TOPIC_ENABLE = _broker("delete.topic.enable", BOOLEAN, "true",
    "Allow topics to be deleted. The controller's value counts.")
AUTO_LEADER_REBALANCE = _broker("auto.leader.rebalance.enable", BOOLEAN, "true",
    "Give leadership back to each partition's first replica.")
IMBALANCE_CHECK_SECONDS = _broker("leader.imbalance.check.interval.seconds", long(1), 300,
    "How often to do so.")
IMBALANCE_PERCENTAGE = _broker("leader.imbalance.per.broker.percentage", integer(0), 10,
    "The share of its preferred partitions that a broker may go without leading.")
CONTROLLED_SHUTDOWN = _broker("controlled.shutdown.enable", BOOLEAN, "true",
    "Hand leadership over before stopping.")
REPLICA_LAG_TIME_MAX_MS = _broker("replica.lag.time.max.ms", long(1), 30_000,
    "A follower that has not caught up for this long leaves the ISR.")
REPLICA_FETCH_WAIT_MAX_MS = _broker("replica.fetch.wait.max.ms", integer(1), 500,
    "How long a follower's fetch waits for records.")
HIGH_WATERMARK_CHECKPOINT_MS = _broker(
    "replica.high.watermark.checkpoint.interval.ms", long(1), 5000,
    "How often high watermarks are saved.")
LOG_CHECKPOINT_MS = _broker("log.flush.offset.checkpoint.interval.ms", integer(1), _MINUTE,
    "How often logs are synced and checkpointed, which bounds the work of recovery.")
RETENTION_CHECK_MS = _broker("log.retention.check.interval.ms", long(1), 5 * _MINUTE,
    "How often expired segments are deleted.")
CLEANER_ENABLE = _broker("log.cleaner.enable", BOOLEAN, "true",
    "Compact the topics whose policy says so.")
CLEANER_BACKOFF_MS = _broker("log.cleaner.backoff.ms", long(0), 15_000,
    "How long the cleaner rests when there is nothing to compact.")
CLEANER_BUFFER_BYTES = _broker("log.cleaner.dedupe.buffer.size", long(1024), 16 * 1024**2,
    "Memory for the keys of one compaction pass. More keys go to a scratch file.")
PRODUCER_ID_EXPIRATION_MS = _broker("producer.id.expiration.ms", integer(1), _DAY,
    "How long an idle idempotent producer is remembered.")
MAX_PRODUCER_IDS = _broker("max.producer.ids", integer(1), 1_000_000,
    "The most producers that this broker remembers, each counted once for each partition.")

OFFSETS_TOPIC_PARTITIONS = _broker("offsets.topic.num.partitions", integer(1), 8,
    "For `__consumer_offsets`, when it is created.")
OFFSETS_TOPIC_REPLICATION = _broker("offsets.topic.replication.factor", short(1), 3,
    "`__consumer_offsets` starts on the live brokers, and grows to this as more join.")
OFFSETS_TOPIC_SEGMENT_BYTES = _broker("offsets.topic.segment.bytes", integer(14), 2 * 1024**2,
    "For `__consumer_offsets`, when it is created. Small segments keep failover quick.")
OFFSETS_RETENTION_MINUTES = _broker("offsets.retention.minutes", integer(1), MAX_INT,
    "How long the offsets of a group without members are kept. By default, for good.")
OFFSETS_RETENTION_CHECK_MS = _broker("offsets.retention.check.interval.ms", long(1), 10 * _MINUTE,
    "How often offsets are expired.")
OFFSETS_COMMIT_TIMEOUT_MS = _broker("offsets.commit.timeout.ms", integer(1), 5000,
    "How long a commit waits to be replicated.")
OFFSET_METADATA_MAX_BYTES = _broker("offset.metadata.max.bytes", integer(0), 4096,
    "The longest note that may be committed with an offset.")
GROUP_MIN_SESSION_MS = _broker("group.min.session.timeout.ms", integer(0), 6000,
    "The shortest session timeout that a member may ask for.")
GROUP_MAX_SESSION_MS = _broker("group.max.session.timeout.ms", integer(0), 30 * _MINUTE,
    "The longest.")
GROUP_INITIAL_DELAY_MS = _broker("group.initial.rebalance.delay.ms", integer(0), 0,
    "How long an empty group waits for more members after the first.")
GROUP_MAX_SIZE = _broker("group.max.size", integer(1), 10_000,
    "The most members that a group may have.")
CONSUMER_SESSION_MS = _broker("group.consumer.session.timeout.ms", integer(1), 45_000,
    "With `group.protocol=consumer`, how long a silent member keeps its partitions.")
CONSUMER_HEARTBEAT_MS = _broker("group.consumer.heartbeat.interval.ms", integer(1), 5000,
    "How often such a member sends a heartbeat, and so how soon it hears of a change.")
CONSUMER_ASSIGNMENT_INTERVAL_MS = _broker("group.consumer.assignment.interval.ms", integer(0), 1000,
    "The least time between two assignments of such a group.")
CONSUMER_MAX_SIZE = _broker("group.consumer.max.size", integer(1), 10_000,
    "The most members that such a group may have.")
CONSUMER_ASSIGNORS = _broker("group.consumer.assignors", ASSIGNORS, "uniform,range",
    "The assignors that its members may ask for. The first is the default.")
CONSUMER_MIGRATION_POLICY = _broker("group.consumer.migration.policy", MIGRATION, "bidirectional",
    "Which way a group with members may change its protocol: `upgrade` is from `classic`.")
MAX_GROUPS = _broker("max.groups", integer(1), 100_000,
    "The most groups that this broker coordinates.")

TRANSACTIONS_TOPIC_PARTITIONS = _broker("transaction.state.log.num.partitions", integer(1), 8,
    "For `__transaction_state`, when it is created.")
TRANSACTIONS_TOPIC_REPLICATION = _broker("transaction.state.log.replication.factor", short(1), 3,
    "`__transaction_state` starts on the live brokers, and grows to this as more join.")
TRANSACTIONS_TOPIC_MIN_ISR = _broker("transaction.state.log.min.isr", integer(1), 2,
    "Its `min.insync.replicas`, when it is created.")
TRANSACTIONS_TOPIC_SEGMENT_BYTES = _broker(
    "transaction.state.log.segment.bytes", integer(14), 2 * 1024**2,
    "Its `segment.bytes`, when it is created.")
TRANSACTION_MAX_TIMEOUT_MS = _broker("transaction.max.timeout.ms", integer(1), 15 * _MINUTE,
    "The longest transaction timeout that a producer may ask for.")
TRANSACTION_TIMEOUT_CHECK_MS = _broker(
    "transaction.abort.timed.out.transaction.cleanup.interval.ms", integer(1), 10_000,
    "How often transactions that have outlived their timeout are aborted.")
TRANSACTIONAL_ID_EXPIRATION_MS = _broker("transactional.id.expiration.ms", integer(1), 7 * _DAY,
    "How long an unused transactional id is remembered.")
TRANSACTIONAL_ID_CHECK_MS = _broker(
    "transaction.remove.expired.transaction.cleanup.interval.ms", integer(1), _HOUR,
    "How often transactional ids are expired.")
MAX_TRANSACTIONAL_IDS = _broker("max.transactional.ids", integer(1), 1_000_000,
    "The most transactional ids that this broker coordinates.")

MIN_INSYNC_REPLICAS = _topic("min.insync.replicas min.insync.replicas", integer(1), 2,
    "With fewer replicas in sync, `acks=all` writes are refused, and no record is committed. "
    "Unless it is set, a topic with one or two replicas has 1.")
UNCLEAN_LEADER_ELECTION = _topic(
    "unclean.leader.election.enable unclean.leader.election.enable", BOOLEAN, "false",
    "With no complete replica alive, elect the fullest live one. This can lose records.")
MAX_MESSAGE_BYTES = _topic("max.message.bytes message.max.bytes", integer(0), 1024**2 + 12,
    "The largest record batch, after compression.")
COMPRESSION_TYPE = _topic("compression.type compression.type",
    one_of("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"), "producer",
    "The codec of stored batches. Anything but `producer` may make the leader recompress.")
TIMESTAMP_TYPE = _topic("message.timestamp.type log.message.timestamp.type",
    one_of("CreateTime", "LogAppendTime"), "CreateTime",
    "Whether records carry the producer's time or the leader's.")
TIMESTAMP_DIFFERENCE_MAX_MS = _topic(
    "message.timestamp.difference.max.ms log.message.timestamp.difference.max.ms", long(0), _NEVER,
    "Stands in for the next two where they are not set.")
TIMESTAMP_BEFORE_MAX_MS = _topic(
    "message.timestamp.before.max.ms log.message.timestamp.before.max.ms", long(0), _NEVER,
    "Refuse a CreateTime further than this behind the leader's clock.")
TIMESTAMP_AFTER_MAX_MS = _topic(
    "message.timestamp.after.max.ms log.message.timestamp.after.max.ms", long(0), _NEVER,
    "Refuse a CreateTime further than this ahead of it.")
FLUSH_MESSAGES = _topic("flush.messages log.flush.interval.messages", long(1), _NEVER,
    "Each replica syncs after this many records. With 1, nothing is acknowledged before fsync. "
    "Unless it is set, a leader syncs before it commits if its whole ISR is on one machine.")
FLUSH_MS = _topic("flush.ms log.flush.interval.ms", long(0), _NEVER,
    "Each replica syncs within this long of a write. 0 is the same as `flush.messages=1`.")
SEGMENT_BYTES = _topic("segment.bytes log.segment.bytes", integer(14), 1024**3,
    "Start a new segment at this size.")
SEGMENT_MS = _topic("segment.ms log.roll.ms", long(1), 7 * _DAY,
    "Start a new segment when its records span this long.", ("log.roll.hours", _HOUR))
CLEANUP_POLICY = _topic("cleanup.policy log.cleanup.policy", some_of("compact", "delete"), "delete",
    "`delete` applies retention. `compact` keeps the latest record of each key.")
RETENTION_MS = _topic("retention.ms log.retention.ms", long(-1), 7 * _DAY,
    "Delete a segment when its newest record is this old. -1 is never.",
    ("log.retention.minutes", _MINUTE), ("log.retention.hours", _HOUR))
RETENTION_BYTES = _topic("retention.bytes log.retention.bytes", long(-MAX_LONG), -1,
    "Delete old segments as long as this much of the partition remains. -1 is never.")
DELETE_RETENTION_MS = _topic("delete.retention.ms log.cleaner.delete.retention.ms", long(0), _DAY,
    "How long a tombstone stays once every replica has compacted past it.")
MIN_COMPACTION_LAG_MS = _topic(
    "min.compaction.lag.ms log.cleaner.min.compaction.lag.ms", long(0), 0,
    "Younger records are not compacted.")
MAX_COMPACTION_LAG_MS = _topic(
    "max.compaction.lag.ms log.cleaner.max.compaction.lag.ms", long(1), _NEVER,
    "Older records are compacted whatever the dirty ratio.")
MIN_CLEANABLE_RATIO = _topic(
    "min.cleanable.dirty.ratio log.cleaner.min.cleanable.ratio", RATIO, 0.5,
    "Compact when this share of the closed segments has not been compacted yet.")
LEADER_THROTTLED_REPLICAS = _topic("leader.replication.throttled.replicas", REPLICAS, "",
    "The replicas that `leader.replication.throttled.rate` applies to, when they lead.")
FOLLOWER_THROTTLED_REPLICAS = _topic("follower.replication.throttled.replicas", REPLICAS, "",
    "The replicas that `follower.replication.throttled.rate` applies to.")

LEADER_THROTTLED_RATE = _live("leader.replication.throttled.rate", long(0), _NEVER,
    "Bytes a second that a broker's throttled replicas send to followers that are catching up.")
FOLLOWER_THROTTLED_RATE = _live("follower.replication.throttled.rate", long(0), _NEVER,
    "Bytes a second that a broker's throttled replicas receive while they are catching up.")

# Accepted, with a warning, so that Kafka's files and tools work. None can lose or expose a record.

_topic("compression.gzip.level compression.gzip.level", GZIP_LEVEL, -1)
_topic("compression.lz4.level compression.lz4.level", integer(1, 17), 9)
_topic("compression.zstd.level compression.zstd.level", integer(-131072, 22), 3)
_topic("file.delete.delay.ms log.segment.delete.delay.ms", long(0), _MINUTE)
_topic("index.interval.bytes log.index.interval.bytes", integer(0), 4096)
_topic("local.retention.bytes log.local.retention.bytes", long(-2), -2)
_topic("local.retention.ms log.local.retention.ms", long(-2), -2)
_topic("message.downconversion.enable log.message.downconversion.enable", BOOLEAN, "false")
_topic("message.format.version log.message.format.version", KAFKA_VERSION, "3.0-IV1")
_topic("preallocate log.preallocate", BOOLEAN, "false")
_topic("remote.log.copy.disable", OFF, "false")
_topic("remote.log.delete.on.disable", OFF, "false")
_topic("remote.storage.enable", OFF, "false")
_topic("segment.index.bytes log.index.size.max.bytes", integer(4), 10 * 1024**2)
_topic("segment.jitter.ms log.roll.jitter.ms", long(0), 0, "", ("log.roll.jitter.hours", _HOUR))
_live("background.threads", integer(1), 10)
_live("log.cleaner.io.buffer.load.factor", RATIO, 0.9)
_live("log.cleaner.io.buffer.size", integer(0), 512 * 1024)
_live("log.cleaner.io.max.bytes.per.second", NUMBER, "1.7976931348623157E308")
_live("log.cleaner.threads", integer(0), 1)
_live("max.connection.creation.rate", integer(0), MAX_INT)
_live("max.connections.per.ip.overrides", TEXT, "")
_live("metric.reporters", LIST, "")
_live("num.io.threads", integer(1), 8)
_live("num.network.threads", integer(1), 3)
_live("num.recovery.threads.per.data.dir", integer(1), 1)
_live("num.replica.fetchers", integer(1), 1)
_live("remote.fetch.max.wait.ms", integer(1), 500)
_live("remote.log.index.file.cache.total.size.bytes", long(1), 1024**3)
_live("remote.log.manager.copy.max.bytes.per.second", long(1), _NEVER)
_live("remote.log.manager.fetch.max.bytes.per.second", long(1), _NEVER)
_live("transaction.partition.verification.enable", BOOLEAN, "true")
ALTER_LOG_DIRS_RATE = _live("replica.alter.log.dirs.io.max.bytes.per.second", long(0), _NEVER)
_broker("inter.broker.protocol.version", TEXT, "3.9-IV0")
_broker("replica.fetch.max.bytes", integer(0), 1024**2)
_broker("socket.receive.buffer.bytes", integer(-1), 102_400)
_broker("socket.send.buffer.bytes", integer(-1), 102_400)

# fmt: on

BY_BROKER_NAME = {name: setting for setting in SETTINGS for name, _ in setting.broker_names}
BY_TOPIC_NAME = {setting.topic_name: setting for setting in SETTINGS if setting.topic_name}
