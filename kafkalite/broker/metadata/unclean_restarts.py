"""The znode by which a broker that may have lost data says which of its logs are intact."""

from collections.abc import Collection

from kafkalite.broker.metadata import znodes
from kafkalite.protocol.ids import format_id, parse_id
from kafkalite.store.interface import Node

LogId = tuple[bytes, int]  # a topic's id, and a partition

_MAX_BYTES = 512 * 1024  # ZooKeeper takes a megabyte for the whole multi


def encode_intact(logs: Collection[LogId]) -> bytes:
    """If the list is too long it names none, which is always safe."""
    intact: dict[str, list[int]] = {}
    for topic_id, index in sorted(logs):
        intact.setdefault(format_id(topic_id), []).append(index)
    data = znodes.encode(znodes.UncleanRestartZnode(intact=intact))
    return data if len(data) <= _MAX_BYTES else encode_intact(())


def decode_intact(node: Node) -> set[LogId]:
    try:
        intact = znodes.decode(znodes.UNCLEAN_RESTARTS, node, znodes.UncleanRestartZnode).intact
        return {(parse_id(id_), index) for id_, indexes in intact.items() for index in indexes}
    except (znodes.MalformedZnode, ValueError):
        return set()
