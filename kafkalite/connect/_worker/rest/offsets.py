"""A connector's offsets. A source's are in its offset store, and a sink's are its group's."""

from functools import partial

from kafkalite.client import Admin, BrokerError, TopicPartition
from kafkalite.connect._context import Position
from kafkalite.connect._worker import jobs
from kafkalite.connect._worker.config_state import Config
from kafkalite.connect._worker.jobs import Host, in_thread
from kafkalite.connect._worker.providers import fill_in
from kafkalite.connect._worker.rest.bodies import Offsets
from kafkalite.connect._worker.rest.connectors import Connectors
from kafkalite.web.errors import HttpError

_TOPIC, _PARTITION, _OFFSET = "kafka_topic", "kafka_partition", "kafka_offset"


async def read(connectors: Connectors, name: str) -> Offsets:
    host, config = connectors.host, connectors.find(name).config
    config = await in_thread(lambda: fill_in(config, host.setup.providers.values(config)))
    if jobs.kind_of(config) != "sink":
        return await in_thread(lambda: list(host.setup.runtime.offsets(config).read(name)))
    committed = await host.mode.admin.list_group_offsets(
        host.setup.runtime.sink_group(name, config)
    )
    return [
        ({_PARTITION: partition, _TOPIC: topic}, {_OFFSET: offset})
        for (topic, partition), offset in sorted(committed.items())
    ]


async def change(connectors: Connectors, name: str, offsets: Offsets | None) -> None:
    """None resets them all."""
    host = connectors.host

    def stopped_config() -> Config:
        connector = connectors.find(name)
        if host.mode.config.target(name) != "STOPPED" or connector.tasks:
            raise HttpError(
                "Connectors must be in the STOPPED state before their offsets can be modified. "
                "This can be done for the specified connector by issuing a 'PUT' request to the "
                f"'/connectors/{name}/stop' endpoint"
            )
        return connector.config

    await host.mode.catch_up()
    stopped_config()
    await connectors.wait_for_tasks_to_end(name)  # Each saves its offsets as it stops.
    if jobs.kind_of(config := stopped_config()) == "sink":
        config = await in_thread(lambda: fill_in(config, host.setup.providers.values(config)))
        return await _change_group(
            host.mode.admin, host.setup.runtime.sink_group(name, config), offsets
        )
    await jobs.fence(host, name)
    return await in_thread(partial(_change_store, host, name, stopped_config(), offsets))


def _change_store(host: Host, name: str, config: Config, offsets: Offsets | None) -> None:
    runtime, (configured, values) = host.setup.runtime, host.configure(config)
    store = runtime.offsets(fill_in(config, values))
    changes = []
    for partition, offset in offsets or [(partition, None) for partition, _ in store.read(name)]:
        if partition is None:
            raise HttpError("The partition for a source connector offset cannot be null or missing")
        try:
            if offsets:  # Whatever is stored may be reset.
                configured.check_offset(partition, offset)
        except ValueError as error:
            raise HttpError(host.redactor.redact(str(error))) from None
        changes.append((partition, offset))
    transactional_id = runtime.transactional_id(name, 0).removesuffix("-0")
    store.write(name, changes, transactional_id if runtime.is_exactly_once else None)


async def _change_group(admin: Admin, group: str, offsets: Offsets | None) -> None:
    wanted = dict(_sink_offset(*each) for each in offsets or ())
    try:
        if offsets is None:
            await admin.delete_group(group)
        if altered := {place: offset for place, offset in wanted.items() if offset is not None}:
            await admin.alter_group_offsets(group, altered)
        if removed := wanted.keys() - altered.keys():
            await admin.delete_group_offsets(group, removed)
    except BrokerError as error:
        if error.code == "UNKNOWN_TOPIC_OR_PARTITION":
            raise HttpError(str(error)) from None
        if error.code != "GROUP_ID_NOT_FOUND":
            raise


def _sink_offset(
    partition: Position | None, offset: Position | None
) -> tuple[TopicPartition, int | None]:
    if partition is None:
        raise HttpError("The partition for a sink connector offset cannot be null or missing")
    if not (isinstance(partition.get(_TOPIC), str) and _PARTITION in partition):
        raise HttpError(
            "The partition for a sink connector offset must contain the keys "
            f"'{_TOPIC}' and '{_PARTITION}'"
        )
    if offset is not None and _OFFSET not in offset:
        raise HttpError(
            f"The offset for a sink connector should either be null or contain the key '{_OFFSET}'"
        )
    place = TopicPartition(partition[_TOPIC], _whole_number(partition, _PARTITION, 2**31))
    return place, None if offset is None else _whole_number(offset, _OFFSET, 2**63)


def _whole_number(values: Position, key: str, limit: int) -> int:
    text = str(values[key])
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) < limit):
        raise HttpError(f"{key} must be a whole number from 0 up, not {text[:100]!r}.")
    return int(text)
