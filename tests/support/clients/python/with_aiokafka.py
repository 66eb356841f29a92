import asyncio
import threading

import aiokafka
from aiokafka import TopicPartition, admin
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from contract import HEADERS, batch_words, serve, split


class Client:
    def __init__(self, bootstrap):
        self._settings = {"bootstrap_servers": bootstrap.split(",")}
        self._producer = self._consumer = self._group = None

    async def version(self):
        return [aiokafka.__version__]

    async def producer(self, codec, transactional_id=None):
        self._producer = aiokafka.AIOKafkaProducer(
            compression_type=None if codec == "none" else codec,
            enable_idempotence=True,
            transactional_id=transactional_id,
            **self._settings,
        )
        await self._producer.start()

    async def send(self, topic, partition, *pairs):
        sent = [
            await self._producer.send(topic, value, key, partition, headers=HEADERS)
            for key, value in split(pairs)
        ]
        return [(await future).offset for future in sent]

    async def begin(self):
        await self._producer.begin_transaction()

    async def commit(self):
        await self._producer.commit_transaction()

    async def abort(self):
        await self._producer.abort_transaction()

    async def send_offset(self, topic, partition, offset):
        offsets = {TopicPartition(topic, partition): offset}
        await self._producer.send_offsets_to_transaction(offsets, self._group)

    async def consumer(self, topic, group, isolation):
        self._group = group
        self._consumer = aiokafka.AIOKafkaConsumer(
            topic,
            group_id=group,
            isolation_level=isolation,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            heartbeat_interval_ms=200,
            fetch_max_wait_ms=100,
            **self._settings,
        )
        await self._consumer.start()

    async def poll(self):
        return batch_words(await self._consumer.getmany(timeout_ms=100))

    async def commit_offset(self, topic, partition, offset):
        await self._consumer.commit({TopicPartition(topic, partition): offset})

    async def close(self):
        clients, self._producer, self._consumer = (self._consumer, self._producer), None, None
        for client in filter(None, clients):
            await client.stop()

    async def _admin(self, call, *arguments):
        client = admin.AIOKafkaAdminClient(**self._settings)
        await client.start()
        try:
            return await getattr(client, call)(*arguments)
        finally:
            await client.close()

    async def create_topic(self, topic, partitions, name, value):
        wanted = admin.NewTopic(topic, partitions, 3, topic_configs={name: str(value)})
        await self._admin("create_topics", [wanted])

    async def describe_topic(self, topic):
        (described,) = await self._admin("describe_topics", [topic])
        return [f"{p['partition']}:{p['leader']}" for p in described["partitions"]]

    async def add_partitions(self, topic, total):
        await self._admin("create_partitions", {topic: admin.NewPartitions(total)})

    async def delete_topic(self, topic):
        await self._admin("delete_topics", [topic])

    async def describe_config(self, topic, name):
        (response,) = await self._admin("describe_configs", [resource(topic, name)])
        (described,) = response.to_object()["resources"]
        return [entry["config_value"] for entry in described["config_entries"]]

    async def alter_config(self, topic, name, value):
        await self._admin("alter_configs", [resource(topic, name, str(value))])

    async def delete_records(self, topic, partition, offset):
        wanted = {TopicPartition(topic, partition): admin.RecordsToDelete(offset)}
        await self._admin("delete_records", wanted)

    async def list_groups(self):
        return [name for name, *_ in await self._admin("list_consumer_groups")]

    async def describe_group(self, group):
        (response,) = await self._admin("describe_consumer_groups", [group])
        (described,) = response.to_object()["groups"]
        return [described["state"], len(described["members"])]

    async def group_offsets(self, group):
        committed = await self._admin("list_consumer_group_offsets", group)
        return [f"{where.partition}:{what.offset}" for where, what in committed.items()]


def resource(topic, name, value=None):
    return ConfigResource(ConfigResourceType.TOPIC, topic, {name: value})


# On its own thread, so that heartbeats go on between commands.
loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
serve(Client, lambda work: asyncio.run_coroutine_threadsafe(work, loop).result())
