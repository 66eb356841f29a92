"""The engine: a catalogue of streams, tables and queries. It does no I/O and runs nothing.

A statement that changes the catalogue takes two steps. `prepare` checks it against the cluster and
gives a command to store. `apply` carries a stored command out, and gives the same result on every
server and after every restart.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from kafkalite.sql import _inserts
from kafkalite.sql._catalogue.facts import Facts, Lookups, TopicShape
from kafkalite.sql._catalogue.properties import placed
from kafkalite.sql._catalogue.sources import find_source
from kafkalite.sql._changes import Catalogue, Decider
from kafkalite.sql._commands import Change, Command
from kafkalite.sql._errors import SqlError
from kafkalite.sql._expressions import Compiler, Program
from kafkalite.sql._formats import Schemas, register_schema
from kafkalite.sql._functions import Functions
from kafkalite.sql._planning.planner import Planner, make_context
from kafkalite.sql._planning.plans import PersistentQuery, PushQuery
from kafkalite.sql._planning.pull import PullQuery, check_pull, plan_pull
from kafkalite.sql._settings import DEFAULTS, Settings
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.parser import parse_statement
from kafkalite.sql._syntax.text import quote_name

COMMANDS = (s.Create, s.InsertSelect, s.Alter, s.Drop, s.CreateType, s.DropType, s.Control)
"""The statements that `prepare` takes."""


class Prepared(NamedTuple):
    command: Command
    change: Change


class Engine:
    def __init__(
        self,
        functions: Functions | None = None,
        schemas: Schemas | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.functions = functions or Functions()
        self.schemas = schemas
        self.settings = {**DEFAULTS, **(settings or {})}
        self.catalogue = Catalogue()

    def copy(self) -> "Engine":
        """For trying a whole script before any of it is stored."""
        other, old = Engine(self.functions, self.schemas, self.settings), self.catalogue
        other.catalogue = Catalogue({**old.sources}, {**old.types}, {**old.queries}, old.applied)
        return other

    def prepare(
        self, statement: s.Statement, settings: Settings, topics: Mapping[str, TopicShape]
    ) -> Prepared:
        command = Command(statement.text, {**self.settings, **settings}, Facts())
        lookups = Lookups(command.facts, topics, self.schemas)
        return Prepared(command, self._decide(statement, command, lookups))

    def register_schemas(self, change: Change) -> None:
        """Call this once, before the command is stored."""
        for source in filter(None, change.sources.values()):
            for format, columns in (
                (source.key_format, source.keys),
                (source.value_format, source.stored_values),
            ):
                if columns:
                    is_theirs = not source.derived
                    register_schema(
                        format, columns, source.topic, self.schemas, only_if_absent=is_theirs
                    )

    def apply(self, command: Command) -> Change:
        statement = parse_statement(command.statement)
        change = self._decide(statement, command, Lookups(command.facts, {}))
        catalogue = self.catalogue
        catalogue.sources = _updated(catalogue.sources, change.sources)
        catalogue.types = _updated(catalogue.types, change.types)
        catalogue.queries = _updated(catalogue.queries, change.queries)
        catalogue.applied += not change.is_empty
        return change

    def select(self, query: s.Select, settings: Settings) -> PushQuery | PullQuery:
        settings, catalogue = {**self.settings, **settings}, self.catalogue
        context = make_context(query, catalogue.sources, catalogue.types, self.functions, settings)
        source = context.names.sources[0]
        with placed(query.at):
            if query.emit is None:
                check_pull(query, context)
            if query.emit is None and source.kind == "TABLE":
                if filler := catalogue.filler(source):
                    return plan_pull(query, filler, context, settings)
                name = quote_name(source.name)
                raise SqlError(
                    f"No query keeps the rows of the {source}. Add EMIT CHANGES to follow them, or "
                    f"make a table that is kept: CREATE TABLE ... AS SELECT * FROM {name}.",
                    query.relation.at,
                )
            planned = Planner(query, context, is_stored=False).plan()
        return PushQuery(query.text, settings, planned, context, query.limit, query.emit is None)

    def explain(
        self, statement: s.Explain, settings: Settings, topics: Mapping[str, TopicShape]
    ) -> PersistentQuery | PushQuery | PullQuery:
        """Each has `columns` and `explain()`."""
        subject = statement.subject
        if isinstance(subject, s.Name):
            return self.catalogue.query(subject)
        if isinstance(subject, s.Select):
            return self.select(dataclasses.replace(subject, text=statement.text), settings)
        change = self.prepare(dataclasses.replace(subject, text=statement.text), settings, topics)[
            1
        ]
        for query in filter(None, change.queries.values()):
            return query
        raise SqlError(change.message, subject.at)

    def insert(self, statement: s.InsertValues, settings: Settings) -> _inserts.Insertion:
        target = find_source(self.catalogue.sources, statement.name)
        settings = {**self.settings, **settings}
        compiler = Compiler(Program(), self.functions, self.catalogue.types, settings)
        with placed(statement.at):
            _inserts.check_writable(target, statement.name.at)
            row = _inserts.values_row(statement, target, compiler)
            return _inserts.insertion(target, row, self.schemas)

    def _decide(self, statement: s.Statement, command: Command, lookups: Lookups) -> Change:
        settings = {**DEFAULTS, **command.settings}
        with placed(statement.at):
            return Decider(self.catalogue, self.functions, settings, lookups).decide(statement)


def _updated(present: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A new dict, so that a thread that is reading the old one is not disturbed."""
    if not changes:
        return present
    return {name: each for name, each in {**present, **changes}.items() if each is not None}
