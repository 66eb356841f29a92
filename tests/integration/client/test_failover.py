import trio

from kafkalite.client import Admin, Consumer, Producer, TopicPartition
from tests.support.client import numbers, until


async def test_writing_and_reading_go_on_when_a_leader_is_paused_and_the_next_is_killed(
    make_cluster, name, nursery
):
    cluster = make_cluster(settings={"zookeeper.session.timeout.ms": 4000})
    deliveries, values = [], []
    writing = trio.CancelScope()

    async def keep_writing(producer):
        with writing:
            while True:
                deliveries.append(await producer.send(name, b"%d" % len(deliveries)))
                await trio.sleep(0.001)

    async def keep_reading():
        async with Consumer(cluster.bootstrap, offset_reset="earliest", timeout=600) as consumer:
            await consumer.assign([TopicPartition(name, 0)])
            async for record in consumer:
                values.append(record.value)

    async def new_records_get_through():
        sent = len(deliveries)
        await until(lambda: len(values) > sent + 50)

    async def leader():
        return (await admin.describe_topics(name))[0].partitions[0].leader

    # With these timeouts, only noticing that the cluster has dropped a broker can end the wait.
    async with (
        Admin(cluster.bootstrap) as admin,
        Producer(cluster.bootstrap, timeout=600) as producer,
    ):
        await admin.create_topic(name, partitions=1, replication_factor=3)
        nursery.start_soon(keep_writing, producer)
        nursery.start_soon(keep_reading)
        await new_records_get_through()

        paused = await leader()
        await trio.to_thread.run_sync(cluster.pause, paused)
        await new_records_get_through()
        successor = await leader()
        await trio.to_thread.run_sync(cluster.resume, paused)
        await trio.to_thread.run_sync(cluster.wait_ready)

        await trio.to_thread.run_sync(cluster.kill, successor)
        await new_records_get_through()
        writing.cancel()

    await until(lambda: len(values) >= len(deliveries))
    assert values == numbers(len(deliveries))
    assert [(await delivery.wait()).offset for delivery in deliveries] == list(range(len(values)))
