"""What each statement that alters the catalogue would do. Nothing here changes anything."""

import dataclasses
import re
from dataclasses import dataclass, field

from kafkalite.sql._catalogue import definitions
from kafkalite.sql._catalogue.checks import check_replacement
from kafkalite.sql._catalogue.facts import Lookups, TopicShape
from kafkalite.sql._catalogue.properties import OF_INSERT, OF_SINK, OF_SOURCE, Properties
from kafkalite.sql._catalogue.sources import Fields, Source, find_source
from kafkalite.sql._commands import Change
from kafkalite.sql._errors import SqlError, did_you_mean, listed
from kafkalite.sql._functions import Functions
from kafkalite.sql._inserts import check_fit, check_target
from kafkalite.sql._planning.planner import Planned, Planner, make_context
from kafkalite.sql._planning.plans import PersistentQuery
from kafkalite.sql._planning.rows import Context
from kafkalite.sql._settings import Settings
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.text import quote_name
from kafkalite.sql._types import SIMPLE_TYPES, SqlType, parts, resolve_type

_BUILT_IN_TYPES = {*SIMPLE_TYPES, "ARRAY", "MAP", "STRUCT", "DECIMAL"}
_MAX_TYPE_PARTS = 10_000
_MAX_TYPE_DEPTH = 50


@dataclass
class Catalogue:
    sources: dict[str, Source] = field(default_factory=dict)
    types: dict[str, SqlType] = field(default_factory=dict)
    queries: dict[str, PersistentQuery] = field(default_factory=dict)
    applied: int = 0
    """How many commands have changed it. A new query's id ends in this number."""

    def query(self, id: s.Name) -> PersistentQuery:
        if id.text.upper() not in self.queries:
            hint = did_you_mean(id.text, self.queries)
            raise SqlError(f"There is no query {id.text}.{hint}", id.at)
        return self.queries[id.text.upper()]

    def filler(self, source: Source) -> PersistentQuery | None:
        """The query that was made with a source, unless it has been terminated."""
        return next((q for q in self.writers(source) if not q.is_insert), None)

    def writers(self, source: Source) -> list[PersistentQuery]:
        return [query for query in self.queries.values() if query.sink.name == source.name]

    def readers(self, source: Source) -> list[PersistentQuery]:
        return [
            q for q in self.queries.values() if source.name in (each.name for each in q.sources)
        ]


@dataclass(frozen=True)
class Decider:
    catalogue: Catalogue
    functions: Functions
    settings: Settings
    lookups: Lookups

    def decide(self, statement: s.Statement) -> Change:
        match statement:
            case s.Create():
                return self._create(statement)
            case s.InsertSelect():
                return self._insert(statement)
            case s.Alter(kind, name):
                source = find_source(self.catalogue.sources, name, kind)
                source = definitions.altered_source(statement, source, self.catalogue.types)
                return Change(f"{kind.capitalize()} altered", {source.name: source})
            case s.Drop():
                return self._drop(statement)
            case s.CreateType():
                return self._create_type(statement)
            case s.DropType():
                return self._drop_type(statement)
            case s.Control():
                return self._control(statement)
        raise TypeError(f"{type(statement).__name__} does not change the catalogue.")

    def _create(self, statement: s.Create) -> Change:
        old = self.catalogue.sources.get(statement.name.text)
        if old and statement.if_not_exists:
            return Change(f"The {old} already exists, and is left as it is.")
        if old and not statement.or_replace:
            raise SqlError(f"The {old} already exists.", statement.name.at)
        if isinstance(statement, s.CreateAs):
            return self._create_as(statement, old)
        assert isinstance(statement, s.CreateSource)
        if statement.or_replace and statement.read_only:
            raise SqlError(f"A SOURCE {statement.kind} cannot replace another.", statement.at)
        properties = Properties(statement.properties, OF_SOURCE)
        source = definitions.declared_source(
            statement, properties, self.catalogue.types, self.settings, self.lookups
        )
        if old:
            check_replacement(old, source)
            if filler := self.catalogue.filler(old):
                raise SqlError(f"{filler.id} fills the {old}, so its replacement needs AS SELECT.")
        topic = definitions.topic_for(source, properties, None, self.lookups)
        queries = [self._keeper(source)] if source.read_only and source.kind == "TABLE" else []
        message = f"{source.kind.capitalize()} created"
        return Change(message, {source.name: source}, {}, {q.id: q for q in queries}, topic)

    def _keeper(self, table: Source) -> PersistentQuery:
        """A SOURCE TABLE is stored, so that it can answer pull queries."""
        relation = s.Relation(s.Name(table.name), table.name)
        query = s.Select((s.AllColumns(None),), relation, (), None, None, (), (), None, None, None)
        context = make_context(query, {table.name: table}, {}, self.functions, self.settings)
        planned = Planner(query, context, is_stored=True).plan()
        id = self._new_id("CST", table.name)
        return PersistentQuery(table.statement, self.settings, planned, context, id, table)

    def _create_as(self, statement: s.CreateAs, old: Source | None) -> Change:
        properties = Properties(statement.properties, OF_SINK)
        planned, context, shape = self._plan(statement.query, statement.kind)
        sink = definitions.derived_source(
            statement, properties, planned.result, self.settings, self.lookups
        )
        for source in context.names.sources:
            if source.topic == sink.topic:
                raise SqlError(
                    f"The query would write to {sink.topic}, which it reads as the {source}. "
                    "Name another topic with KAFKA_TOPIC."
                )
        running = old and self.catalogue.filler(old)
        id = running.id if running else self._new_id(f"C{sink.kind[0]}AS", sink.name)
        query = PersistentQuery(statement.text, self.settings, planned, context, id, sink)
        if old:
            check_replacement(old, sink)
        if running:
            running.check_upgrade(query)
            query = dataclasses.replace(query, paused=running.paused)
        topic = definitions.topic_for(sink, properties, shape, self.lookups, statement.query.window)
        message = f"Created query with ID {id}"
        if not (topic or old):  # As after a DROP without DELETE TOPIC.
            message += f". The topic {sink.topic} was there already, and keeps any records it had."
        return Change(message, {sink.name: sink}, {}, {id: query}, topic)

    def _insert(self, statement: s.InsertSelect) -> Change:
        target = find_source(self.catalogue.sources, statement.name)
        check_target(target, statement.name.at)
        properties = Properties(statement.properties, OF_INSERT)
        id = properties.get("QUERY_ID", "").upper() or self._new_id("INSERTQUERY")
        if id in self.catalogue.queries or id == "ALL":
            raise SqlError(f"The query id {id} is taken.", properties.at("QUERY_ID"))
        planned, context, _ = self._plan(statement.query, "STREAM", target.values)
        check_fit(planned.result, target)
        query = PersistentQuery(
            statement.text, self.settings, planned, context, id, target, is_insert=True
        )
        return Change(f"Created query with ID {id}", queries={id: query})

    def _plan(
        self, query: s.Select, kind: s.Kind, wanted: Fields = ()
    ) -> tuple[Planned, Context, TopicShape]:
        catalogue = self.catalogue
        context = make_context(
            query, catalogue.sources, catalogue.types, self.functions, self.settings
        )
        planned = Planner(query, context, is_stored=True).plan(wanted)
        if planned.is_table != (kind == "TABLE"):
            actual = "table" if planned.is_table else "stream"
            raise SqlError(f"This query gives a {actual}, and not a {kind.lower()}.", query.at)
        shapes = []
        for source in context.names.sources:
            if (shape := self.lookups.topic(source.topic)) is None:
                raise SqlError(f"The topic of the {source}, {source.topic}, is gone.", query.at)
            shapes.append(shape)
        return planned, context, shapes[0]

    def _new_id(self, *words: str) -> str:
        """It becomes part of topics' names, so it has only what those may."""
        stem = re.sub(r"[^A-Z0-9_]", "_", "_".join(words).upper())[:100]
        id = f"{stem}_{self.catalogue.applied}"
        while id in self.catalogue.queries:  # A user may have chosen it.
            id += "_"
        return id

    def _drop(self, statement: s.Drop) -> Change:
        catalogue, name = self.catalogue, statement.name
        if statement.if_exists and name.text not in catalogue.sources:
            return Change(f"Source {quote_name(name.text)} does not exist.")
        source = find_source(catalogue.sources, name, statement.kind)
        filler = catalogue.filler(source)
        users = {q.id for q in (*catalogue.readers(source), *catalogue.writers(source))}
        if others := sorted(users - {filler and filler.id}):
            message = f"The {source} is used by {listed(others)}. TERMINATE or DROP those first."
            raise SqlError(message, name.at)
        if statement.delete_topic:
            if source.read_only:
                raise SqlError(f"The {source} is read-only, so its topic cannot be deleted.")
            for other in catalogue.sources.values():
                if other.topic == source.topic and other is not source:
                    raise SqlError(f"The {other} is on the topic {source.topic} too.", name.at)
        return Change(
            f"Source {quote_name(source.name)} (topic: {source.topic}) was dropped.",
            {source.name: None},
            queries={filler.id: None} if filler else {},
            deleted_topic=source.topic if statement.delete_topic else None,
        )

    def _create_type(self, statement: s.CreateType) -> Change:
        name, types = statement.name.text, self.catalogue.types
        if name in types and statement.if_not_exists:
            return Change(f"The type {quote_name(name)} already exists, and is left as it is.")
        if name in types or name in _BUILT_IN_TYPES:
            raise SqlError(f"The type {quote_name(name)} already exists.", statement.name.at)
        type = resolve_type(statement.type, types)
        _check_size(type)
        return Change(f"Registered the type {quote_name(name)} as {type}", types={name: type})

    def _drop_type(self, statement: s.DropType) -> Change:
        name, types = statement.name.text, self.catalogue.types
        if name in types:
            return Change(f"Dropped the type {quote_name(name)}", types={name: None})
        message = f"There is no type {quote_name(name)}.{did_you_mean(name, types)}"
        if statement.if_exists:
            return Change(message)
        raise SqlError(message, statement.name.at)

    def _control(self, statement: s.Control) -> Change:
        action, id = statement.action, statement.query_id
        queries = [self.catalogue.query(id)] if id else list(self.catalogue.queries.values())
        if action != "TERMINATE":
            changed = {q.id: dataclasses.replace(q, paused=action == "PAUSE") for q in queries}
            return Change(f"Query {action.lower()}d.", queries={**changed})
        if id and queries[0].sink.read_only:
            raise SqlError(f"{id.text} ends only when the {queries[0].sink} is dropped.", id.at)
        ended = (query.id for query in queries if not query.sink.read_only)
        return Change("Query terminated.", queries=dict.fromkeys(ended))


def _check_size(type: SqlType) -> None:
    """Types made of earlier ones could double in size, or grow deeper, with each statement."""
    level, count = [type], 0
    for _ in range(_MAX_TYPE_DEPTH + 1):
        level = [part for each in level for part in parts(each)]
        if not level:
            return
        if (count := count + len(level)) > _MAX_TYPE_PARTS:
            break
    raise SqlError(f"A type may have {_MAX_TYPE_PARTS:,} parts, nested {_MAX_TYPE_DEPTH} deep.")
