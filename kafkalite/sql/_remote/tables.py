"""Turns a SQL server's answers into tables of text, which is neither shortened nor escaped."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

_ENVELOPE = ("@type", "statementText", "warnings")
_SOURCE_FACTS = (
    *("name", "type", "topic", "partitions", "replication", "keyFormat", "valueFormat"),
    *("windowType", "timestamp", "statistics", "errorStats", "statement"),
)
_QUERY_FACTS = (
    *("id", "queryType", "state", "errors", "sources", "sinks", "statementText", "executionPlan"),
    *("overriddenProperties", "applicationId", "topology", "processed", "failed", "late", "lag"),
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")

Json = dict[str, Any]


class Table(NamedTuple):
    title: str
    columns: list[str]  # none, if each row is a name and its value
    rows: list[list[str]]


def describe(entity: Json) -> Iterator[Table | str]:
    """Tables and sentences, from what the server says of a statement that is no query."""
    match entity:
        case {"commandStatus": status}:
            yield str(status["message"])
        case {"sourceDescription": source}:
            yield from _source(source)
        case {"sourceDescriptions": [_, *_] as sources}:
            yield from (part for source in sources for part in _source(source))
        case {"queryDescription": query}:
            yield from _query(query)
        case {"queryDescriptions": [_, *_] as queries}:
            yield from (part for query in queries for part in _query(query))
        case {"queries": [_, *_] as queries}:
            yield _queries("", queries)
        case {"@type": "connector_description"}:
            yield from _connector(entity)
        case {"topics": [_, *_] as topics}:
            yield _listing("", [*map(_topic, topics)])
        case {"@type": "describe_function"}:
            yield _function(entity)
        case {"@type": "connector_info", "info": {"name": name}}:
            yield f"Created connector {name}"
        case {"@type": "drop_connector", "connectorName": name}:
            yield f"Dropped connector {name}"
        case {"@type": "warning_entity", "message": message}:
            yield str(message)
        case {"connectorsPlugins": plugins}:
            yield _listing("Connector plugins", plugins)
        case {"types": dict(types)}:
            yield _listing("Types", [{"name": name, "type": t} for name, t in types.items()])
        case _:
            yield from _tables({k: v for k, v in entity.items() if k not in _ENVELOPE})
    yield from (str(warning["message"]) for warning in entity.get("warnings") or ())


def _source(source: Json) -> Iterator[Table]:
    is_extended = source.get("extended")
    yield _facts(source, _SOURCE_FACTS if is_extended else _SOURCE_FACTS[:2])
    yield _fields(source["fields"], "primary key" if source["type"] == "TABLE" else "key")
    for name, verb in (("writeQueries", "write"), ("readQueries", "read")):
        if is_extended and source.get(name):
            yield _queries(f"Queries that {verb} it", source[name])


def _fields(fields: list[Json], key: str = "key") -> Table:
    rows = []
    for field in fields:
        role = {"KEY": f" ({key})", "HEADER": " (header)"}.get(field.get("type", ""), "")
        rows.append([_text(field["name"]), _text(field) + role])
    return Table("", ["Field", "Type"], rows)


def _query(query: Json) -> Iterator[Table]:
    errors = [error["errorMessage"] for error in query.get("queryErrors") or ()]
    yield _facts(query | {"errors": errors}, _QUERY_FACTS)
    yield _fields(query["fields"])


def _queries(title: str, queries: list[Json]) -> Table:
    names = ("id", "queryType", "state", "sinks", "queryString")
    return _listing(title, [{name: query.get(name) for name in names} for query in queries])


def _connector(described: Json) -> Iterator[Table]:
    status = described["status"]
    facts = status | _part(status["connector"]) | {"class": described["connectorClass"]}
    names = ("name", "class", "type", "state", "worker", "topics", "trace")
    yield _facts(facts | {"topics": described["topics"]}, names)
    yield _listing("Tasks", [{"task": task["id"], **_part(task)} for task in status["tasks"]])
    if sources := described["sources"]:
        rows = [{name: source[name] for name in ("name", "type", "topic")} for source in sources]
        yield _listing("Streams and tables on its topics", rows)


def _part(part: Json) -> Json:
    return {"state": part["state"], "worker": part.get("worker_id"), "trace": part.get("trace")}


def _topic(topic: Json) -> Json:
    replicas = topic["replicaInfo"]
    shape = {"partitions": len(replicas), "replicas": sorted(set(replicas))}
    return {"topic": topic["name"]} | shape | {k: topic[k] for k in topic if k.endswith("Count")}


def _function(function: Json) -> Table:
    forms = "\n".join(each["signature"] for each in function["functions"])
    examples = "\n".join(f"{call} gives {result}" for call, result in function["examples"])
    shown = function | {"signatures": forms, "examples": examples}
    return _facts(shown, ("name", "type", "signatures", "description", "examples"))


def _facts(fields: Json, names: Iterable[str]) -> Table:
    rows = [[_label(name), text] for name in names if (text := _text(fields.get(name)))]
    return Table("", [], rows)


def _tables(fields: Json) -> Iterator[Table]:
    """Each list of objects is a table of its own, and the remaining fields are one more."""
    others = []
    for name, value in fields.items():
        if isinstance(value, list) and not name.startswith("overwritten"):
            yield _listing(_label(name), value)
        else:
            others.append(name)
    if (facts := _facts(fields, others)).rows:
        yield facts


def _listing(title: str, items: list[Json]) -> Table:
    names = list({name: None for item in items for name in item if name != "@type"})
    rows = [[_text(item.get(name)) for name in names] for item in items]
    return Table(title, list(map(_label, names)), rows)


def _label(name: str) -> str:
    return _WORD_START.sub(" ", name).capitalize()


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case dict() if not value:
            return ""
        case str():
            return value
        case list():
            return ", ".join(map(_text, value))
        case {"sqlType": str(type)}:
            return type
    return msgspec.json.encode(value).decode()
