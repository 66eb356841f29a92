"""What SHOW, DESCRIBE and EXPLAIN answer, with the names that ksqlDB gives each field."""

import contextlib
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Any

import trio

from kafkalite.client import KafkaError
from kafkalite.sql._catalogue.sources import Source, find_source
from kafkalite.sql._errors import SqlError, did_you_mean
from kafkalite.sql._planning.plans import PersistentQuery, PushQuery
from kafkalite.sql._planning.pull import PullQuery
from kafkalite.sql._server.settings import INTERNAL_PREFIX, SERVICE_ID
from kafkalite.sql._settings import Session
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._types import ArrayType, DecimalType, MapType, SqlType, StructType
from kafkalite.streams import WorkerStatus, describe_application

if TYPE_CHECKING:
    from kafkalite.sql._server.service import Service

Json = dict[str, Any]
DESCRIBING = s.Show, s.Describe, s.DescribeAll, s.DescribeFunction, s.Explain

_HIDDEN_TOPICS = INTERNAL_PREFIX, "_confluent", "_schemas", "__"


class Descriptions:
    def __init__(self, service: "Service", session: Session) -> None:
        self._service, self._session = service, session
        self._engine, self._catalogue = service.engine, service.engine.catalogue

    async def of(self, statement: s.Statement) -> Json:
        match statement:
            case s.Show("STREAMS" | "TABLES" as what, False):
                listed = [_source_summary(source) for source in self._sources(what[:-1])]
                return _entity(what.lower(), what.lower(), listed)
            case s.Show("STREAMS" | "TABLES" as what):
                return await self._all_sources(what[:-1], True)
            case s.DescribeAll(kind, extended):
                return await self._all_sources(kind, extended)
            case s.Describe(name, extended):
                source = await self._source(find_source(self._catalogue.sources, name), extended)
                return _entity("sourceDescription", "sourceDescription", source)
            case s.Show("TOPICS" | "ALL TOPICS" as what, extended):
                return await self._topics(what == "ALL TOPICS", extended)
            case s.Show("QUERIES", False):
                queries = [self._query_summary(*each) for each in self._queries().items()]
                return _entity("queries", "queries", queries)
            case s.Show("QUERIES"):
                queries = [await self._query(query, id) for id, query in self._queries().items()]
                return _entity("query_descriptions", "queryDescriptions", queries)
            case s.Explain():
                query = await self._explain(statement)
                return _entity("queryDescription", "queryDescription", query)
            case s.Show("FUNCTIONS"):
                return self._functions()
            case s.DescribeFunction(name):
                return self._function(name)
            case s.Show("TYPES"):
                types = self._catalogue.types.items()
                named = {name: _schema(type) | {"sqlType": str(type)} for name, type in types}
                return _entity("type_list", "types", named)
            case s.Show("VARIABLES"):
                pairs = self._session.variables.items()
                return _entity(
                    "variables", "variables", [{"name": n, "value": v} for n, v in pairs]
                )
            case s.Show("PROPERTIES"):
                return self._properties()
        raise TypeError(f"{statement} describes nothing.")

    async def sources_on(self, topics: list[str]) -> list[Json]:
        sources = self._sources("STREAM") + self._sources("TABLE")
        return [await self._source(each, False) for each in sources if each.topic in topics]

    def _sources(self, kind: str) -> list[Source]:
        return [it for _, it in sorted(self._catalogue.sources.items()) if it.kind == kind]

    async def _all_sources(self, kind: str, extended: bool) -> Json:
        sources = [await self._source(source, extended) for source in self._sources(kind)]
        return _entity("source_descriptions", "sourceDescriptions", sources)

    async def _source(self, source: Source, extended: bool) -> Json:
        readers, writers = self._catalogue.readers(source), self._catalogue.writers(source)
        shape = (await self._service.commands.topics()).get(source.topic) if extended else None
        fields = [_field(name, type) | {"type": "KEY"} for name, type in source.keys]
        for name, type in source.values:
            header = {"type": "HEADER", "headerKey": source.headers.get(name)}
            fields.append(_field(name, type) | (header if name in source.headers else {}))
        totals: Counter[str] = Counter()
        for query in writers if extended else ():
            totals.update(_totals(await self._workers(query.id)))
        has_totals = extended and writers
        return _source_summary(source) | {
            "windowType": source.window and source.window.kind,
            "timestamp": source.time.name if source.time else "",
            "statement": source.statement,
            "fields": fields,
            "readQueries": [self._query_summary(query.id, query) for query in readers],
            "writeQueries": [self._query_summary(query.id, query) for query in writers],
            "extended": extended,
            "partitions": shape.partitions if shape else 0,
            "replication": shape.replicas if shape else 0,
            "statistics": _figures(totals, "processed", "lag") if has_totals else "",
            "errorStats": _figures(totals, "failed", "late", "dropped") if has_totals else "",
        }

    async def _topics(self, has_internal: bool, extended: bool) -> Json:
        admin = self._service.admin
        topics: dict[str, Json] = {
            topic.name: {
                "name": topic.name,
                "replicaInfo": [len(partition.replicas) for partition in topic.partitions],
            }
            for topic in sorted(await admin.describe_topics())
            if has_internal or not topic.name.startswith(_HIDDEN_TOPICS)
        }
        if not extended:
            return _entity("kafka_topics", "topics", list(topics.values()))
        consumers: dict[str, Counter[str]] = defaultdict(Counter)  # by topic, then by group
        for group in await admin.list_groups():
            with contextlib.suppress(KafkaError):  # It has just gone, or is not ours to see.
                for member in (await admin.describe_group(group)).members:
                    for name in {partition.topic for partition in member.partitions}:
                        consumers[name][group] += 1
        for name, topic in topics.items():
            groups = consumers[name]
            topic |= {"consumerCount": groups.total(), "consumerGroupCount": len(groups)}
        return _entity("kafka_topics_extended", "topics", list(topics.values()))

    def _queries(self) -> dict[str, PersistentQuery | PushQuery]:
        pushed = {id: each.query for id, each in self._service.push.open.items() if each.query}
        return {**self._catalogue.queries, **pushed}

    def _query_summary(self, id: str, query: PersistentQuery | PushQuery) -> Json:
        sinks = [query.sink] if isinstance(query, PersistentQuery) else []
        state = running.state if (running := self._service.persistent.of(id)) else "RUNNING"
        return {
            "id": id,
            "queryString": query.statement,
            "queryType": "PERSISTENT" if sinks else "PUSH",
            "sinks": [sink.name for sink in sinks],
            "sinkKafkaTopics": [sink.topic for sink in sinks],
            "state": state,
            "statusCount": {state: 1},
        }

    async def _explain(self, statement: s.Explain) -> Json:
        subject = statement.subject
        if isinstance(subject, s.Name):
            id = subject.text.upper()
            return await self._query(self._queries().get(id) or self._catalogue.query(subject), id)
        topics = await self._service.commands.topics(statement.text)
        query = await trio.to_thread.run_sync(
            self._engine.explain, statement, self._session.settings, topics
        )
        return await self._query(query, "") | {"statementText": statement.text, "state": None}

    async def _query(self, query: PersistentQuery | PushQuery | PullQuery, id: str) -> Json:
        """`id` is empty for one that is not running."""
        described: Json = {
            "id": id,
            "fields": [_field(name, type) for name, type in query.columns],
            "executionPlan": query.explain(),
            "topology": "",
            "queryErrors": [],
            "ksqlHostQueryStatus": {},
        }
        if isinstance(query, PullQuery):
            return described | {"queryType": "PULL", "sources": [query.table.name], "sinks": []}
        summary, defaults = self._query_summary(id, query), self._engine.settings
        described |= {name: summary[name] for name in ("queryType", "sinks", "state")}
        described |= {
            "statementText": query.statement,
            "sources": [source.name for source in query.sources],
            "overriddenProperties": {k: v for k, v in query.settings.items() if defaults[k] != v},
        }
        return described | await self._progress(id)

    async def _progress(self, id: str) -> Json:
        if not (running := self._service.persistent.of(id)):
            return {"failed": self._service.log.counts[id]} if id else {}
        workers, url = await self._workers(id), self._service.url
        tasks = (
            f"{task.subtopology}, partition {task.partition}: {task.role} on {worker.endpoint}, "
            f"{task.state}"
            for worker in workers
            for task in worker.tasks
        )
        return _totals(workers) | {
            "applicationId": running.application,
            "topology": "\n".join(sorted(tasks)),
            "ksqlHostQueryStatus": {
                **{worker.endpoint: "PAUSED" if running.state == "PAUSED" else "RUNNING"
                   for worker in workers},
                url: running.state,
            },
            "queryErrors": [{"errorMessage": running.error}] if running.error else [],
        }  # fmt: skip

    async def _workers(self, id: str) -> list[WorkerStatus]:
        """Other servers' are as they last reported, a few seconds ago."""
        if not (running := self._service.persistent.of(id)):
            return []
        found = await describe_application(self._service.admin, running.application)
        own = [running.worker.status()] if running.worker else []
        others = found.workers if found else []
        return own + [worker for worker in others if worker.endpoint != self._service.url]

    def _functions(self) -> Json:
        functions = self._engine.functions
        listed = [
            {"name": function.name, "type": function.kind.upper(), "category": function.category}
            for function in filter(None, map(functions.describe, functions.names()))
        ]
        return _entity("function_names", "functions", listed)

    def _function(self, name: s.Name) -> Json:
        if not (function := self._engine.functions.describe(name.text)):
            hint = did_you_mean(name.text, self._engine.functions.names())
            raise SqlError(f"There is no function {name.text}.{hint}", name.at)
        variants = [
            {
                "arguments": [
                    {"name": each.name, "type": str(each.type), "isVariadic": each.repeats}
                    for each in signature.parameters
                ],
                "returnType": str(signature.result),
                "signature": signature.text,
            }
            for signature in (overload.signature for overload in function.overloads)
        ]
        return _entity("describe_function", "functions", variants) | {
            "name": function.name,
            "type": function.kind.upper(),
            "description": function.description,
            "examples": function.examples,
        }

    def _properties(self) -> Json:
        settings, own = self._service.settings, self._session.settings
        fixed = {SERVICE_ID: settings.service_id, "bootstrap.servers": settings.bootstrap}
        properties = [
            {"name": name, "scope": "KSQL", "value": _text(value), "editable": name not in fixed}
            for name, value in sorted({**self._engine.settings, **own, **fixed}.items())
        ]
        return _entity("properties", "properties", properties) | {"overwrittenProperties": [*own]}


def _entity(type: str, name: str, content: object) -> Json:
    return {"@type": type, name: content}


def _text(value: object) -> str | None:
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _source_summary(source: Source) -> Json:
    return {
        "type": source.kind,
        "name": source.name,
        "topic": source.topic,
        "keyFormat": source.key_format.name,
        "valueFormat": source.value_format.name,
        "isWindowed": source.window is not None,
    }


def _field(name: str, type: SqlType) -> Json:
    return {"name": name, "schema": _schema(type), "sqlType": str(type)}


def _schema(type: SqlType) -> Json:
    schema: Json = {"type": type.name, "fields": None, "memberSchema": None}
    match type:
        case ArrayType(item=member) | MapType(value=member):
            schema["memberSchema"] = _schema(member)
        case StructType():
            schema["fields"] = [_field(name, part) for name, part in type.fields]
        case DecimalType():
            schema["parameters"] = {"precision": type.precision, "scale": type.scale}
    return schema


def _totals(workers: list[WorkerStatus]) -> dict[str, int]:
    """Records, since each server started. One that is repartitioned is processed twice."""
    tasks = [task for worker in workers for task in worker.tasks]
    names = {"processed": "processed", "failed": "skipped", "late": "late", "dropped": "dropped"}
    totals = {name: sum(t.counters.get(key, 0) for t in tasks) for name, key in names.items()}
    return totals | {"lag": sum(task.lag or 0 for task in tasks)}


def _figures(totals: Counter[str], *names: str) -> str:
    return ", ".join(f"{name}: {totals[name]}" for name in names)
