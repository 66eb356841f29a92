"""A Kafka client for trio. `kafkalite.client.blocking` has the same for plain scripts.

Only the names listed here are public. Each is loaded when first used, so that a command does not
wait at start-up for the parts that it never calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_EXPORTS = {
    "admin.admin": ["Admin"],
    "admin.results": [
        "Acl",
        "BrokerInfo",
        "ClusterInfo",
        "ConfigInfo",
        "ElectionResult",
        "GroupInfo",
        "MemberInfo",
        "PartitionInfo",
        "LogDirInfo",
        "ProducerInfo",
        "ReplicaInfo",
        "ReplicaAssignment",
        "TopicInfo",
        "TransactionInfo",
    ],
    "consumer.consumer": ["Consumer"],
    "errors": [
        "AbortedError",
        "AuthenticationError",
        "BadRecordError",
        "BrokerError",
        "KafkaError",
        "UnavailableError",
    ],
    "consumer.record": ["Record"],
    "model": ["Receipt", "TopicPartition"],
    "producer.delivery": ["Delivery"],
    "producer.producer": ["Producer"],
    "security": ["Security"],
    "serializers": ["BYTES", "JSON", "MSGPACK", "TEXT", "Serializer"],
}

if TYPE_CHECKING:
    from kafkalite.client.admin.admin import Admin as Admin
    from kafkalite.client.admin.results import Acl as Acl
    from kafkalite.client.admin.results import BrokerInfo as BrokerInfo
    from kafkalite.client.admin.results import ClusterInfo as ClusterInfo
    from kafkalite.client.admin.results import ConfigInfo as ConfigInfo
    from kafkalite.client.admin.results import ElectionResult as ElectionResult
    from kafkalite.client.admin.results import GroupInfo as GroupInfo
    from kafkalite.client.admin.results import LogDirInfo as LogDirInfo
    from kafkalite.client.admin.results import MemberInfo as MemberInfo
    from kafkalite.client.admin.results import PartitionInfo as PartitionInfo
    from kafkalite.client.admin.results import ProducerInfo as ProducerInfo
    from kafkalite.client.admin.results import ReplicaAssignment as ReplicaAssignment
    from kafkalite.client.admin.results import ReplicaInfo as ReplicaInfo
    from kafkalite.client.admin.results import TopicInfo as TopicInfo
    from kafkalite.client.admin.results import TransactionInfo as TransactionInfo
    from kafkalite.client.consumer.consumer import Consumer as Consumer
    from kafkalite.client.consumer.record import Record as Record
    from kafkalite.client.errors import AbortedError as AbortedError
    from kafkalite.client.errors import AuthenticationError as AuthenticationError
    from kafkalite.client.errors import BadRecordError as BadRecordError
    from kafkalite.client.errors import BrokerError as BrokerError
    from kafkalite.client.errors import KafkaError as KafkaError
    from kafkalite.client.errors import UnavailableError as UnavailableError
    from kafkalite.client.model import Receipt as Receipt
    from kafkalite.client.model import TopicPartition as TopicPartition
    from kafkalite.client.producer.delivery import Delivery as Delivery
    from kafkalite.client.producer.producer import Producer as Producer
    from kafkalite.client.security import Security as Security
    from kafkalite.client.serializers import BYTES as BYTES
    from kafkalite.client.serializers import JSON as JSON
    from kafkalite.client.serializers import MSGPACK as MSGPACK
    from kafkalite.client.serializers import TEXT as TEXT
    from kafkalite.client.serializers import Serializer as Serializer
else:
    __all__ = sorted(name for names in _EXPORTS.values() for name in names)

    def __getattr__(name):
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
