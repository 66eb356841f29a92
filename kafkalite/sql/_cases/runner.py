"""Runs one case: its statements, then each query in turn, with no cache and one partition."""

import itertools
from collections.abc import Iterator

import msgspec

from kafkalite.sql._cases.comparing import matches, source_problems
from kafkalite.sql._cases.model import Case, CaseRecord, Malformed
from kafkalite.sql._cases.topics import Documents, RawRecord, declare
from kafkalite.sql._catalogue.facts import TopicShape
from kafkalite.sql._commands import Command
from kafkalite.sql._engine import COMMANDS, Engine
from kafkalite.sql._errors import SqlError
from kafkalite.sql._formats import MemorySchemas
from kafkalite.sql._functions import Functions
from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.sql._processing_log import ProcessingLog
from kafkalite.sql._settings import SETTINGS, Session, read_settings
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.parser import parse
from kafkalite.sql._values.documents import encode_json
from kafkalite.streams import TestDriver

_EXACT_SCALE = "use.exact.numeric.comparison"


class _BadCase(Exception):
    """The case itself is wrong, which must not pass for the refusal that it expects."""


def run_case(case: Case | Malformed, functions: Functions) -> str | None:
    """Why the case fails, or None if it passes."""
    if isinstance(case, Malformed):
        return case.reason
    for format, config in itertools.product(case.format or [""], map(str, case.config or [""])):
        try:
            problem = next(_Run(_variant(case, format, config), functions).problems(), None)
        except (_BadCase, SqlError) as error:
            problem = str(error)
        except Exception as error:  # Such as a record that cannot be read back. Other cases go on.
            problem = f"{type(error).__name__}: {error}"
        if problem:
            return f"With {format or config}: {problem}" if format or config else problem
    return None


def _variant(case: Case, format: str, config: str) -> Case:
    def fill(text: str) -> str:
        text = text.replace("{FORMAT}", format) if format else text
        return text.replace("{CONFIG}", config) if config else text

    topics = [
        msgspec.structs.replace(
            topic,
            key_format=topic.key_format and fill(topic.key_format),
            value_format=topic.value_format and fill(topic.value_format),
        )
        for topic in case.topics
    ]
    return msgspec.structs.replace(
        case,
        statements=[fill(statement) for statement in case.statements],
        properties={name: fill(str(value)) for name, value in case.properties.items()},
        topics=topics,
    )


class _Run:
    def __init__(self, case: Case, functions: Functions) -> None:
        self._case = case
        self._schemas = MemorySchemas()
        self._engine = Engine(functions, self._schemas)
        # Files written for ksqlDB also tune its internals, which mean nothing here.
        known = {name: value for name, value in case.properties.items() if name in SETTINGS}
        self._session = Session(read_settings(known))
        self._topics = {
            topic.name: TopicShape(topic.partitions, topic.replicas)
            for topic in case.topics
            if topic.partitions
        }
        self._undeclared = {topic.name: topic for topic in case.topics}
        self._inserted: list[RawRecord] = []
        self._log = ProcessingLog()

    def problems(self) -> Iterator[str]:
        case, refusal = self._case, self._case.expected_exception
        for number, text in enumerate(case.statements, 1):
            try:
                for statement in parse(text, self._session.variables):
                    self._execute(statement)
            except SqlError as error:
                if not refusal:
                    yield f"Statement {number} was refused. {error}"
                elif refusal.contains not in str(error):
                    yield f"Statement {number} was refused for another reason. {error}"
                return
        for name in list(self._undeclared):
            self._declare(name)
        written = self._run_queries()
        if refusal:
            failed = any(refusal.contains in entry.message for entry in self._log.recent)
            if not (refusal.may_be_of_a_record and failed):
                yield f"Nothing was refused.{self._failure()}"
            return
        for expected in case.post.sources:
            yield from source_problems(expected, self._engine.catalogue.sources)
        yield from self._output_problems(written)

    def _execute(self, statement: s.Statement) -> None:
        engine, settings = self._engine, self._session.settings
        if isinstance(statement, s.Set | s.Define):
            self._session.run(statement)
        elif isinstance(statement, s.InsertValues):
            topic, key, value, timestamp = engine.insert(statement, settings)
            self._inserted.append(RawRecord(topic, key, value, timestamp or 0, []))
        elif isinstance(statement, COMMANDS):
            if isinstance(statement, s.Create):
                self._provide_topic(statement)
            command, change = engine.prepare(statement, settings, self._topics)
            if new := change.new_topic:
                self._topics[new.name] = TopicShape(new.partitions, new.replicas or 1)
            engine.register_schemas(change)
            engine.apply(Command.decode(command.encode()))
        else:
            raise _BadCase(f"A case cannot have this statement: {statement.text}")

    def _provide_topic(self, statement: s.Create) -> None:
        """A declared source's topic is taken to exist. Schemas get their ids as they are needed."""
        given = {each.name: each.value.value for each in statement.properties}
        name = str(given.get("KAFKA_TOPIC", statement.name.text))
        if isinstance(statement, s.CreateSource) and "PARTITIONS" not in given:
            self._topics.setdefault(name, TopicShape(1, 1))
        for topic in list(self._undeclared.values()):
            if topic.name == name or topic.key_schema_id or topic.value_schema_id:
                self._declare(topic.name)

    def _declare(self, name: str) -> None:
        try:
            declare(self._undeclared.pop(name), self._schemas)
        except Exception as error:
            raise _BadCase(f"A schema of the topic {name} cannot be used: {error}") from error

    def _documents(self, topic: str, *, written: bool) -> Documents:
        catalogue = self._engine.catalogue
        sinks = [query.sink for query in catalogue.queries.values()] if written else []
        for source in (*sinks, *catalogue.sources.values()):
            if source.topic == topic:
                return Documents(source, self._schemas)
        raise _BadCase(f"No stream or table is on the topic {topic}.")

    def _run_queries(self) -> list[RawRecord]:
        inputs = [*self._inserted]
        for number, record in enumerate(self._case.inputs, 1):
            try:
                inputs.append(self._documents(record.topic, written=False).write(record))
            except ValueError as error:
                raise _BadCase(f"Input {number} cannot be written: {error}") from error
        written: list[RawRecord] = []
        for query in self._engine.catalogue.queries.values():
            if not query.paused and not query.sink.read_only:
                written += self._run_query(query, [*inputs, *written])
        return [*self._inserted, *written]

    def _run_query(self, query: PersistentQuery, records: list[RawRecord]) -> list[RawRecord]:
        driver = TestDriver(query.app(query.id, self._schemas, self._log, idle=None))
        topics = {source.topic for source in query.sources}
        for topic, key, value, timestamp, headers in records:
            if topic in topics:
                driver.send_bytes(topic, key, value, timestamp=timestamp, headers=headers)
        return [
            RawRecord(each.topic, each.key, each.value, each.timestamp, each.headers)
            for each in driver.read_bytes(query.sink.topic)
        ]

    def _output_problems(self, written: list[RawRecord]) -> Iterator[str]:
        outputs = self._case.outputs
        # A case that lists no outputs at all says that there are none.
        for topic in dict.fromkeys(
            record.topic for record in outputs or written[len(self._inserted) :]
        ):
            documents = self._documents(topic, written=True)
            expected = [record for record in outputs if record.topic == topic]
            actual = [record for record in written if record.topic == topic]
            for number, (wanted, record) in enumerate(zip(expected, actual, strict=False), 1):
                for problem in self._differences(wanted, record, documents):
                    yield f"Record {number} of {topic} has {problem}.{self._failure()}"
            if len(actual) != len(expected):
                yield f"{topic} has {len(actual)} records, not {len(expected)}.{self._failure()}"

    def _differences(
        self, expected: CaseRecord, actual: RawRecord, documents: Documents
    ) -> Iterator[str]:
        exact = self._case.properties.get(_EXACT_SCALE, "true").lower() != "false"
        key, window = documents.read_key(actual.key)
        wanted_key = expected.key
        if isinstance(key, str) and not isinstance(wanted_key, str):
            wanted_key = documents.typed_key(wanted_key)
        for what, wanted, found in (
            ("key", wanted_key, key),
            ("value", expected.value, documents.read_value(actual.value)),
        ):
            if not matches(wanted, found, exact_scale=exact):
                ours, theirs = encode_json(found).decode(), encode_json(wanted).decode()
                yield f"the {what} {ours}, not {theirs}"
        time = actual.timestamp if expected.timestamp is None else expected.timestamp
        for what, wanted, found in (
            ("window", expected.window and (expected.window.start, expected.window.end), window),
            (
                "window type",
                expected.window and expected.window.type.lower(),
                window and documents.window_type,
            ),
            ("timestamp", time, actual.timestamp),
            ("headers", [header.pair() for header in expected.headers], list(actual.headers)),
        ):
            if wanted != found:
                yield f"the {what} {found}, not {wanted}"

    def _failure(self) -> str:
        if not self._log.recent:
            return ""
        entry = self._log.recent[0]
        return f" Offset {entry.offset} of {entry.topic} failed to {entry.stage}: {entry.message}"
