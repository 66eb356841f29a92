import pytest
import trio

from kafkalite.client import BrokerError, Consumer
from tests.support.client import PATIENCE, numbers, read, write


async def test_alter_configs_touches_only_what_it_names(admin, name):
    await admin.create_topic(name, configs={"retention.ms": "1000000", "segment.ms": "2000000"})
    await admin.alter_configs("topic", name, {"retention.ms": None, "retention.bytes": "3000000"})
    with trio.fail_after(PATIENCE):
        while True:
            configs = (await admin.describe_configs("topic", name))[name]
            own = {k: c.value for k, c in configs.items() if c.source == "DYNAMIC_TOPIC_CONFIG"}
            if "retention.bytes" in own:
                break
    assert own == {"retention.bytes": "3000000", "segment.ms": "2000000"}
    with pytest.raises(BrokerError, match=r"retention\.ms"):
        await admin.alter_configs("topic", name, {"retention.ms": "soon"})


async def test_a_consumer_behind_deleted_records_resets(admin, bootstrap, topic, partitions):
    await write(bootstrap, topic, numbers(5), partition=0)
    assert await admin.delete_records(partitions[0], before=3) == 3
    async with Consumer(bootstrap, offset_reset="earliest") as consumer:
        await consumer.assign(partitions[:1])
        await consumer.seek(partitions[0], 1)
        assert [record.offset for record in await read(consumer, 2)] == [3, 4]
    assert await admin.delete_records(partitions[0], before="latest") == 5
    with pytest.raises(BrokerError, match="outside the log"):
        await admin.delete_records(partitions[0], before=6)


async def test_elect_leaders_reports_each_partition(admin, topic, partitions):
    unknown = partitions[0]._replace(partition=9)
    result = await admin.elect_leaders([*partitions, unknown])
    assert (result.elected, result.not_needed) == ([], partitions)
    assert result.failed[unknown].code == "UNKNOWN_TOPIC_OR_PARTITION"
