"""Runs the statements of one request to /ksql, in order, once all of them have been checked."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import trio

from kafkalite.client import BrokerError
from kafkalite.registry import RegistryError
from kafkalite.sql._catalogue.facts import TopicShape
from kafkalite.sql._catalogue.sources import Source, find_source
from kafkalite.sql._commands import Change
from kafkalite.sql._engine import COMMANDS
from kafkalite.sql._errors import SqlError
from kafkalite.sql._server import inserts
from kafkalite.sql._server.connectors import Connectors
from kafkalite.sql._server.descriptions import DESCRIBING, Descriptions, Json
from kafkalite.sql._server.replies import WrongRoute, backquoted
from kafkalite.sql._settings import Session
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.parser import parse
from kafkalite.sql._syntax.secrets import masked

if TYPE_CHECKING:
    from kafkalite.sql._server.service import Service

Step = tuple[s.Statement, Session]  # with the session as it is by then


def read_steps(text: str, session: Session) -> list[Step]:
    """SET and DEFINE are carried out here, and are not among the steps."""
    steps = []
    for statement in parse(text, session.variables):
        if isinstance(statement, s.Set | s.Define):
            session.run(statement)
        elif isinstance(statement, s.RunScript):
            raise SqlError("RUN SCRIPT is for the shell. A server reads no files.", statement.at)
        else:
            steps.append((statement, Session({**session.settings}, {**session.variables})))
    return steps


class Script:
    """After an error, `statement` is the text at fault and `entities` tell of what was done."""

    def __init__(self, service: "Service", text: str) -> None:
        self.statement = text
        self.entities: list[Json] = []
        self._service, self._text = service, text

    async def run(self, session: Session) -> None:
        steps = await trio.to_thread.run_sync(read_steps, self._text, session)
        for statement, _ in steps:
            if isinstance(statement, s.Select | s.Print):
                self.statement = statement.text
                raise WrongRoute("Send SELECT and PRINT to /query or /query-stream.", statement.at)
        await self._service.commands.catch_up()
        if sum(not isinstance(statement, DESCRIBING) for statement, _ in steps) > 1:
            topics = await self._service.commands.topics(self._text)
            await trio.to_thread.run_sync(self._rehearse, steps, topics)
            for statement, _ in steps:
                if isinstance(statement, s.CreateConnector) and not statement.if_not_exists:
                    self.statement = statement.text
                    await Connectors(self._service).check(statement)
        for statement, session in steps:
            self.statement = statement.text
            if entity := await self._run(statement, session):
                text = masked(statement.text)
                self.entities.append({"statementText": text, "warnings": [], **entity})

    def _rehearse(self, steps: list[Step], topics: dict[str, TopicShape]) -> None:
        """On a copy of the catalogue, so that a mistake near the end leaves nothing half made."""
        engine, has_new_schemas = self._service.engine.copy(), False
        for statement, session in steps:
            self.statement = statement.text
            if self._push_query(statement):
                continue
            if isinstance(statement, s.InsertValues):
                target = find_source(engine.catalogue.sources, statement.name)
                if not _has_schemas(target):  # To encode its row would register them.
                    engine.insert(statement, session.settings)
            elif isinstance(statement, COMMANDS):
                try:
                    change = engine.apply(engine.prepare(statement, session.settings, topics)[0])
                except SqlError:
                    if has_new_schemas and isinstance(statement, s.CreateSource):
                        return  # It may take its columns from one that is not yet registered.
                    raise
                self._service.commands.check_topics(change)
                has_new_schemas |= any(map(_has_schemas, filter(None, change.sources.values())))
                topics.pop(change.deleted_topic or "", None)
                if new := change.new_topic:
                    retention = new.configs.get("retention.ms")
                    retention_ms = int(retention) if retention else None
                    topics[new.name] = TopicShape(new.partitions, new.replicas or 1, retention_ms)

    async def _run(self, statement: s.Statement, session: Session) -> Json | None:
        service = self._service
        if id := self._push_query(statement):
            service.push.open[id].end()
            return _status(statement, "Query terminated.", -1)
        if isinstance(statement, COMMANDS):
            return await self._command(statement, session)
        if isinstance(statement, s.AboutConnectors):
            return await Connectors(service).run(statement, session)
        if isinstance(statement, s.InsertValues):
            row = await trio.to_thread.run_sync(service.engine.insert, statement, session.settings)
            await (await inserts.send(service.producer, row)).wait()
            return None
        return await Descriptions(service, session).of(statement)

    def _push_query(self, statement: s.Statement) -> str | None:
        """The id of the one that it terminates."""
        match statement:
            case s.Control("TERMINATE", s.Name(id)) if id.upper() in self._service.push.open:
                return id.upper()
        return None

    async def _command(self, statement: s.Statement, session: Session) -> Json:
        service = self._service
        sources = service.engine.catalogue.sources
        change, number = await service.commands.execute(statement, session.settings)
        await service.persistent.until_started(change.queries)
        if change.deleted_topic:
            await self._delete_topic(change, sources)
        made = [id for id, query in change.queries.items() if query]
        is_new = made and isinstance(statement, s.Create | s.InsertSelect)
        failed = (running for id in made if (running := service.persistent.of(id)))
        warnings = [{"message": f"The query has failed: {it.error}"} for it in failed if it.error]
        status = _status(statement, change.message, number, made[0] if is_new else None)
        return status | {"warnings": warnings}

    async def _delete_topic(self, change: Change, sources: dict[str, Source]) -> None:
        service, topic = self._service, change.deleted_topic
        assert topic
        await service.persistent.until_cleared()
        try:
            await service.admin.delete_topic(topic)
        except BrokerError as error:
            if error.code != "UNKNOWN_TOPIC_OR_PARTITION":
                raise SqlError(f"{change.message} But its topic is left: {error}") from None
        for source in filter(None, map(sources.get, change.sources)):
            for format in source.key_format, source.value_format:
                if format.infers and (registry := service.engine.schemas):
                    with _unless_absent():
                        subject = f"{topic}-{format.part}"
                        await trio.to_thread.run_sync(registry.delete_subject, subject)


@contextlib.contextmanager
def _unless_absent() -> Iterator[None]:
    try:
        yield
    except RegistryError as error:
        if error.status != 404:
            raise


def _has_schemas(source: Source) -> bool:
    return source.key_format.infers or source.value_format.infers


def _status(statement: s.Statement, message: str, number: int, query_id: str | None = None) -> Json:
    return {
        "@type": "currentStatus",
        "commandId": _command_id(statement),
        "commandStatus": {"status": "SUCCESS", "message": message, "queryId": query_id},
        "commandSequenceNumber": number,
    }


def _command_id(statement: s.Statement) -> str:
    match statement:
        case s.Control(action, id):
            return f"{action.lower()}/{id.text if id else 'ALL'}/execute"
        case s.Create(kind, name) | s.Drop(kind, name) | s.Alter(kind, name):
            noun: str = kind
        case s.CreateType(name) | s.DropType(name):
            noun = "type"
        case s.InsertSelect(name):
            noun = "stream"
    verb = {s.Drop: "drop", s.DropType: "drop", s.Alter: "alter"}.get(type(statement), "create")
    return f"{noun.lower()}/{backquoted(name.text)}/{verb}"
