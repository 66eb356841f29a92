"""How the topics that hold the coordinators' state are made."""

from typing import NamedTuple

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.model import Config
from kafkalite.broker.metadata.settings import Settings
from kafkalite.broker.metadata.topic_names import OFFSETS_TOPIC


class Layout(NamedTuple):
    partitions: int
    replication_factor: int  # once there are that many brokers
    config: Config


def layout_of(name: str, settings: Settings) -> Layout:
    if name == OFFSETS_TOPIC:
        return Layout(
            settings[config_keys.OFFSETS_TOPIC_PARTITIONS],
            settings[config_keys.OFFSETS_TOPIC_REPLICATION],
            {
                "cleanup.policy": "compact",
                "compression.type": "producer",
                "segment.bytes": str(settings[config_keys.OFFSETS_TOPIC_SEGMENT_BYTES]),
            },
        )
    return Layout(
        settings[config_keys.TRANSACTIONS_TOPIC_PARTITIONS],
        settings[config_keys.TRANSACTIONS_TOPIC_REPLICATION],
        {
            "cleanup.policy": "compact",
            "compression.type": "uncompressed",
            "min.insync.replicas": str(settings[config_keys.TRANSACTIONS_TOPIC_MIN_ISR]),
            "segment.bytes": str(settings[config_keys.TRANSACTIONS_TOPIC_SEGMENT_BYTES]),
            "unclean.leader.election.enable": "false",
        },
    )
