"""The clients, and what each does not offer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from tests.support.clients import builds

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


@dataclass(frozen=True, eq=False)
class Client:
    id: str
    name: str
    command: Callable[[], list]
    lacks: dict[tuple[str, ...], str] = field(default_factory=dict)  # features, and the reason
    is_pinned: bool = True  # or else its version is whichever the system has

    def why_not(self, *features):
        reasons = (why for lacked, why in self.lacks.items() if set(lacked) & set(features))
        return next(reasons, None)


NO_CALL = "Its admin client has no such call"
NO_IDEMPOTENCE = "It has no idempotent producer, so a retry can write a record twice"

CLIENTS = [
    Client("java3", "Java", partial(builds.java, 3)),
    Client("java4", "Java", partial(builds.java, 4)),
    Client(
        "confluent",
        "confluent-kafka",
        partial(builds.python, "confluent_kafka"),
        {("describing transactions",): NO_CALL},
    ),
    Client(
        "kafka_python2",
        "kafka-python",
        builds.old_kafka_python,
        {
            ("transactions",): "It has no transactional producer and no `isolation_level`",
            ("idempotence",): NO_IDEMPOTENCE,
            ("deleting records",): NO_CALL,
        },
    ),
    Client(
        "kafka_python3",
        "kafka-python",
        partial(builds.python, "kafka_python"),
        {
            ("changing transaction coordinator",): (
                "It drops the request that finds its coordinator dead, so a commit hangs. It does"
                " the same on Apache Kafka"
            )
        },
    ),
    Client(
        "aiokafka",
        "aiokafka",
        partial(builds.python, "aiokafka"),
        {("deleting groups", "describing transactions"): NO_CALL},
    ),
    Client(
        "kcat",
        "kcat",
        partial(builds.python, "kcat"),
        {
            ("administration",): "It lists topics and brokers, and has no other admin command",
            ("offsets in a transaction",): "A run either produces or consumes",
        },
        is_pinned=False,
    ),
    Client("franz", "franz-go", partial(builds.golang, "franz")),
    Client("sarama", "sarama", partial(builds.golang, "sarama")),
    Client(
        "kafkago",
        "kafka-go",
        partial(builds.golang, "kafkago"),
        {
            ("transactions",): (
                "Its writer has none, and its reader returns markers and aborted records like any"
                " others"
            ),
            ("idempotence",): NO_IDEMPOTENCE,
            ("deleting records",): NO_CALL,
        },
    ),
    Client(
        "kafkajs",
        "KafkaJS",
        builds.node,
        {
            ("snappy", "lz4", "zstd"): "It leaves these codecs to plug-ins by others",
            ("describing transactions",): NO_CALL,
        },
    ),
]
