"""Never run: mypy checks that a program sees full types in the blocking and asyncio forms."""

from typing import assert_type

from kafkalite.client import TEXT, Receipt, Record, TopicPartition, aio, blocking


def script(partition: TopicPartition) -> None:
    with blocking.Producer("h:1", value_serializer=TEXT) as producer:
        assert_type(producer.send("t", "v", key=b"k", headers={"a": b"1"}).wait(1), Receipt)
        producer.send("t", b"v")  # type: ignore[arg-type]
    with blocking.Consumer("h:1", value_serializer=TEXT) as consumer:
        assert_type(consumer.poll(), list[Record[bytes, str]])
        assert_type(consumer.position(partition), int)
    assert_type(blocking.Admin("h:1").list_topics(), list[str])


async def service(partition: TopicPartition) -> None:
    async with aio.Producer("h:1", value_serializer=TEXT) as producer:
        (delivery,) = await producer.send_many("t", ["v"])
        assert_type(await delivery.wait(), Receipt)
        await producer.send("t", b"v")  # type: ignore[arg-type]
    async with aio.Consumer("h:1", value_serializer=TEXT) as consumer:
        async for record in consumer:
            assert_type(record, Record[bytes, str])
        assert_type(await consumer.position(partition), int)
        await consumer.seek(partition, "middle")  # type: ignore[arg-type]
    assert_type(await aio.Admin("h:1").list_topics(), list[str])
    aio.Admin("h:1", time_out=1)  # type: ignore[call-arg]
