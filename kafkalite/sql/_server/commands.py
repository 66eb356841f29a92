"""The command topic: every server replays it, in order, to arrive at the same catalogue."""

import contextlib
import copy
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple

import msgspec
import trio

from kafkalite.client import KafkaError, TopicPartition
from kafkalite.compacted import CompactedTopic
from kafkalite.sql._catalogue.definitions import NewTopic
from kafkalite.sql._catalogue.facts import TopicShape
from kafkalite.sql._commands import Change, Command
from kafkalite.sql._engine import Engine
from kafkalite.sql._errors import SqlError
from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.sql._server.settings import INTERNAL_PREFIX, Settings
from kafkalite.sql._settings import OFFSET_RESET
from kafkalite.sql._settings import Settings as Properties
from kafkalite.sql._syntax.statements import Statement
from kafkalite.streams._runtime.retries import ignoring
from kafkalite.web.errors import HttpError

_CATCH_UP_TIMEOUT = 2.0  # After this, a read is answered from what the server knows.
_PARTS = "sources", "types", "queries"


class _Stored(msgspec.Struct):
    """A record's value. All but `command` is readable by a server that cannot carry that out."""

    number: int
    command: msgspec.Raw
    defined: list[str]  # each is a part of the catalogue, a colon and a name
    removed: list[str]
    applications: dict[str, str]  # for each new query's id


class Executed(NamedTuple):
    change: Change
    number: int
    """-1 if there was nothing to store."""


class Commands:
    """`on_change` is called after each record is applied."""

    def __init__(self, settings: Settings, engine: Engine, on_change: Callable[[], None]) -> None:
        self.topic = CompactedTopic(
            settings.bootstrap,
            settings.command_topic,
            self._apply,
            security=settings.security,
            replication_factor=settings.replication_factor,
            client_id="sql-server",
        )
        self.applications: dict[str, str] = {}  # by query id
        self.ended: list[str] = []  # applications whose remains may not have been cleared away
        self.broken: dict[str, str] = {}  # why each of these is missing from the catalogue
        self._settings, self._engine, self._on_change = settings, engine, on_change

    async def catch_up(self) -> None:
        with trio.move_on_after(_CATCH_UP_TIMEOUT), contextlib.suppress(KafkaError):
            await self.topic.catch_up()

    async def topics(self, text: str = "") -> dict[str, TopicShape]:
        """Every topic, but the retention of only those that the statements in `text` may mean."""
        admin, text = self.topic.admin, text.upper()
        shapes = {
            topic.name: TopicShape(len(parts), min(len(part.replicas) for part in parts))
            for topic in await admin.describe_topics()
            if (parts := topic.partitions)
        }
        sources = self._engine.catalogue.sources.values()
        meant = {source.topic for source in sources if source.name.upper() in text}
        for name, shape in shapes.items():
            if name in meant or name.upper() in text:
                with ignoring("TOPIC_AUTHORIZATION_FAILED", "UNKNOWN_TOPIC_OR_PARTITION"):
                    found = (await admin.describe_configs("topic", name))[name]["retention.ms"]
                    if found.source == "DYNAMIC_TOPIC_CONFIG" and found.value:
                        shapes[name] = shape._replace(retention_ms=int(found.value))
        return shapes

    async def execute(self, statement: Statement, properties: Properties) -> Executed:
        """Returns once the command is stored, and applied here."""

        async def decide() -> tuple[list[tuple[bytes, bytes]], Executed]:
            for reason in self.broken.values():
                message = f"This server takes no commands until it is repaired. {reason}"
                raise HttpError(message, HTTPStatus.SERVICE_UNAVAILABLE)
            engine, topics = self._engine, await self.topics(statement.text)
            command, change = await trio.to_thread.run_sync(
                engine.prepare, statement, properties, topics
            )
            self.check_topics(change)
            if change.is_empty:
                return [], Executed(change, -1)
            await trio.to_thread.run_sync(engine.register_schemas, change)
            if change.new_topic:
                await self.create_topic(change.new_topic)
            applications = {}
            for id, query in change.queries.items():
                if query and id not in self.applications:
                    applications[id] = self._settings.new_application_id(id)
                    await self._fix_starts(query, applications[id], topics)
            number = engine.catalogue.applied
            stored = _Stored(number, msgspec.Raw(command.encode()), *_names(change), applications)
            return [(b"%d" % number, msgspec.json.encode(stored))], Executed(change, number)

        return await self.topic.write(decide)

    def check_topics(self, change: Change) -> None:
        """No statement may write to, or delete, what the servers rest on."""
        for source in filter(None, change.sources.values()):
            if source.topic.startswith(INTERNAL_PREFIX):
                raise SqlError(
                    f"Topics that begin with {INTERNAL_PREFIX} are the SQL server's own."
                )
        if change.deleted_topic == self._settings.log_topic:
            raise SqlError("Every query needs the processing log's topic. Leave out DELETE TOPIC.")

    async def create_topic(self, topic: NewTopic) -> None:
        with ignoring("TOPIC_ALREADY_EXISTS"):  # Another server was quicker.
            await self.topic.admin.create_topic(
                topic.name,
                partitions=topic.partitions,
                replication_factor=topic.replicas,
                configs=topic.configs,
            )

    async def _fix_starts(
        self, query: PersistentQuery, application: str, topics: dict[str, TopicShape]
    ) -> None:
        """The latest offsets are those of now, and not of when some server starts the query."""
        streams = {source.topic for source in query.sources} - query.table_topics
        if query.settings[OFFSET_RESET] == "latest" and streams:
            admin = self.topic.admin
            inputs = [TopicPartition(t, n) for t in streams for n in range(topics[t].partitions)]
            ends = await admin.list_offsets(inputs, read_committed=True)
            await admin.alter_group_offsets(application, ends)

    def _apply(self, key: bytes, value: bytes | None, offset: int) -> None:
        """A command that fails here costs only what it defined, and only until that is dropped.

        It may, for one, call a Python function that this server no longer has.
        """
        self.broken.pop(f"record:{key!r}", None)
        if value is None:
            return
        try:
            stored = msgspec.json.decode(value, type=_Stored)
        except msgspec.DecodeError as error:
            reason = f"Offset {offset} of {self.topic.name} is not a command: {error}."
            self.broken[f"record:{key!r}"] = reason
            return
        engine = self._engine
        engine.catalogue.applied = stored.number
        before = copy.copy(engine.catalogue)
        for name in *stored.defined, *stored.removed:
            self.broken.pop(name, None)
        try:
            change = engine.apply(Command.decode(bytes(stored.command)))
            if _names(change) != (stored.defined, stored.removed):
                raise SqlError("It rests on another that could not be carried out.")
        except SqlError as error:
            engine.catalogue = before
            self._leave_out(stored, error)
        self.applications |= stored.applications
        for part, _, name in (each.partition(":") for each in stored.removed):
            if part == "queries" and name in self.applications:
                self.ended.append(self.applications.pop(name))
        self._on_change()

    def _leave_out(self, stored: _Stored, error: SqlError) -> None:
        catalogue = self._engine.catalogue
        catalogue.applied = stored.number + 1
        for part, _, name in (each.partition(":") for each in (*stored.defined, *stored.removed)):
            kept = {other: it for other, it in getattr(catalogue, part).items() if other != name}
            setattr(catalogue, part, kept)
        for each in stored.defined:
            name = each.partition(":")[2]
            self.broken[each] = f"The command that defines {name} fails here: {error.message}"


def _names(change: Change) -> tuple[list[str], list[str]]:
    """What it defines, and what it removes."""
    found = {f"{part}:{name}": it for part in _PARTS for name, it in getattr(change, part).items()}
    defined = sorted(name for name, it in found.items() if it is not None)
    return defined, sorted(found.keys() - defined)
