"""A server's parts, and the order in which they start and stop."""

import contextlib
import logging
from collections.abc import Callable, Iterator

import trio
from prometheus_client.core import Metric

from kafkalite.client import KafkaError, Producer
from kafkalite.sql._catalogue.definitions import NewTopic
from kafkalite.sql._catalogue.facts import TopicShape
from kafkalite.sql._engine import Engine
from kafkalite.sql._errors import SqlError
from kafkalite.sql._functions import Functions
from kafkalite.sql._processing_log import ProcessingLog
from kafkalite.sql._server.commands import Commands
from kafkalite.sql._server.persistent import PersistentQueries
from kafkalite.sql._server.push import PushQueries
from kafkalite.sql._server.settings import Settings
from kafkalite.sql._syntax.parser import parse_statement
from kafkalite.system.metric_families import counter, gauge
from kafkalite.web.peers import Peers

logger = logging.getLogger("kafkalite.sql")


class Service:
    def __init__(self, settings: Settings, url: str) -> None:
        try:
            functions = Functions(settings.functions)
        except ValueError as error:
            raise SqlError(str(error)) from None
        self.settings, self.url = settings, url
        self.engine = Engine(functions, settings.registry, settings.defaults)
        self.log = ProcessingLog(settings.log_topic)
        self.commands = Commands(settings, self.engine, self._follow_catalogue)
        self.admin = self.commands.topic.admin
        self.producer: Producer = Producer(self.admin, linger=0, delivery_timeout=30)
        self.persistent = PersistentQueries(settings, self.engine, self.commands, self.log, url)
        self.push = PushQueries(settings, self.engine, self.admin, self.producer, self.log)
        self.peers = Peers(settings.http)
        self.cluster_id: str | None = None
        self.is_ready = False
        self._stopping = trio.Event()
        self._declare_log()

    def _declare_log(self) -> None:
        """Every server's catalogue begins with this stream, so no command is stored for it."""
        statement = parse_statement(self.log.create_statement())
        topics = {self.settings.log_topic: TopicShape(1, 1)}
        self.engine.apply(Engine(self.engine.functions).prepare(statement, {}, topics).command)

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Until `stop` is called."""
        with self.push.using_disk():
            async with trio.open_nursery() as nursery:
                await nursery.start(self.commands.topic.run)
                await self._prepare_log()
                async with self.peers, self.producer, trio.open_nursery() as queries:
                    await self.persistent.start(queries)
                    for reason in set(self.commands.broken.values()):
                        logger.error("%s", reason)
                    self.is_ready = True
                    on_ready()
                    await self._stopping.wait()
                    await self.persistent.stop()
                    if self.settings.connect:
                        await self.settings.connect.aclose()
                    queries.cancel_scope.cancel()
                nursery.cancel_scope.cancel()

    def stop(self) -> None:
        self._stopping.set()

    async def _prepare_log(self) -> None:
        cluster = await self.admin.describe_cluster()
        self.cluster_id = cluster.id
        if self.settings.log_topic not in await self.admin.list_topics():
            replicas = min(self.settings.replication_factor, len(cluster.brokers))
            await self.commands.create_topic(NewTopic(self.settings.log_topic, 1, replicas, {}))

    def _follow_catalogue(self) -> None:
        self.persistent.follow_catalogue()
        self.push.follow_catalogue()

    def obstacles(self) -> list[str]:
        reading = f"The SQL server is still reading {self.settings.command_topic}."
        return [] if self.is_ready else [reading]

    async def reaches_kafka(self) -> bool:
        with trio.move_on_after(5), contextlib.suppress(KafkaError):
            await self.admin.describe_cluster()
            return True
        return False

    def metrics(self) -> Iterator[Metric]:
        states, lags, processed, failed = (dict[tuple[str, ...], float]() for _ in range(4))
        for id in self.engine.catalogue.queries:
            if running := self.persistent.of(id):
                tasks = running.worker.status().tasks if running.worker else []
                states[id, running.state] = 1
                lags[id,] = sum(task.lag or 0 for task in tasks)
                processed[id,] = sum(task.counters.get("processed", 0) for task in tasks)
                failed[id,] = self.log.counts[id]
        yield gauge("sql_query_state", "1 for its state.", states, ["query", "state"])
        yield gauge("sql_query_lag", "Offsets behind, in its tasks here.", lags, ["query"])
        yield counter("sql_query_records", "Processed by its tasks here.", processed, ["query"])
        yield counter("sql_query_failures", "Entries in the processing log.", failed, ["query"])
        yield gauge("sql_push_queries", "Push queries and PRINTs.", len(self.push.open))
        yield gauge("sql_broken", "Definitions that cannot be replayed.", len(self.commands.broken))
