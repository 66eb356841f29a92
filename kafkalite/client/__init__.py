"""A Kafka client for trio. `kafkalite.client.blocking` has the same for plain scripts.

Only the names listed here are public. Each is loaded when first used, so that a command does not
wait at start-up for the parts that it never calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_EXPORTS = {
    "_admin.admin": ["Admin"],
    "_admin.results": [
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
    "_consumer.consumer": ["Consumer"],
    "_errors": [
        "AbortedError",
        "AuthenticationError",
        "BadRecordError",
        "BrokerError",
        "KafkaError",
        "UnavailableError",
    ],
    "_consumer.record": ["Record"],
    "_model": ["Receipt", "TopicPartition"],
    "_producer.delivery": ["Delivery"],
    "_producer.producer": ["Producer"],
    "_security": ["Security"],
    "_serializers": ["BYTES", "JSON", "MSGPACK", "TEXT", "Serializer"],
}

if TYPE_CHECKING:
    from kafkalite.client._admin.admin import Admin as Admin
    from kafkalite.client._admin.results import Acl as Acl
    from kafkalite.client._admin.results import BrokerInfo as BrokerInfo
    from kafkalite.client._admin.results import ClusterInfo as ClusterInfo
    from kafkalite.client._admin.results import ConfigInfo as ConfigInfo
    from kafkalite.client._admin.results import ElectionResult as ElectionResult
    from kafkalite.client._admin.results import GroupInfo as GroupInfo
    from kafkalite.client._admin.results import LogDirInfo as LogDirInfo
    from kafkalite.client._admin.results import MemberInfo as MemberInfo
    from kafkalite.client._admin.results import PartitionInfo as PartitionInfo
    from kafkalite.client._admin.results import ProducerInfo as ProducerInfo
    from kafkalite.client._admin.results import ReplicaAssignment as ReplicaAssignment
    from kafkalite.client._admin.results import ReplicaInfo as ReplicaInfo
    from kafkalite.client._admin.results import TopicInfo as TopicInfo
    from kafkalite.client._admin.results import TransactionInfo as TransactionInfo
    from kafkalite.client._consumer.consumer import Consumer as Consumer
    from kafkalite.client._consumer.record import Record as Record
    from kafkalite.client._errors import AbortedError as AbortedError
    from kafkalite.client._errors import AuthenticationError as AuthenticationError
    from kafkalite.client._errors import BadRecordError as BadRecordError
    from kafkalite.client._errors import BrokerError as BrokerError
    from kafkalite.client._errors import KafkaError as KafkaError
    from kafkalite.client._errors import UnavailableError as UnavailableError
    from kafkalite.client._model import Receipt as Receipt
    from kafkalite.client._model import TopicPartition as TopicPartition
    from kafkalite.client._producer.delivery import Delivery as Delivery
    from kafkalite.client._producer.producer import Producer as Producer
    from kafkalite.client._security import Security as Security
    from kafkalite.client._serializers import BYTES as BYTES
    from kafkalite.client._serializers import JSON as JSON
    from kafkalite.client._serializers import MSGPACK as MSGPACK
    from kafkalite.client._serializers import TEXT as TEXT
    from kafkalite.client._serializers import Serializer as Serializer
else:
    __all__ = sorted(name for names in _EXPORTS.values() for name in names)

    def __getattr__(name):
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
