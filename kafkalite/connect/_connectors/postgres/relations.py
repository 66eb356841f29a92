"""The tables of the stream, each as it was at the point of the log that is being read.

The log names a table's columns and their types. Defaults, NOT NULL, the order of the key and the
generated columns come from the catalog, as far as it still agrees with the log.
"""

from typing import NamedTuple

from kafkalite.connect._connectors.postgres import capture, catalog, events
from kafkalite.connect._connectors.postgres.catalog import Column, Table
from kafkalite.connect._connectors.postgres.envelope import Envelopes
from kafkalite.connect._connectors.postgres.events import Events
from kafkalite.connect._connectors.postgres.pgoutput import Relation
from kafkalite.connect._connectors.postgres.session import Session
from kafkalite.connect._connectors.postgres.unsent import Unsent


class Streamed(NamedTuple):
    events: Events
    unsent: Unsent


class Relations:
    def __init__(self, session: Session, envelopes: Envelopes) -> None:
        self._session = session
        self._envelopes = envelopes
        # What the catalog last said of each table, for changes that outlive it.
        self._remembered: dict[int, tuple[Table, list[Column]]] = {}
        self._made: dict[int, tuple[object, Streamed]] = {}

    def remember(self, oid: int) -> tuple[Table, list[Column]] | None:
        db = self._session.db
        columns = catalog.columns(db, oid)
        if table := catalog.tables(db, oid).get(oid):
            self._remembered[oid] = table, columns
        return self._remembered.get(oid)

    def forget(self, oid: int) -> None:
        self._remembered.pop(oid, None)
        self._made.pop(oid, None)

    def describe(self, relation: Relation) -> Streamed | None:
        """None if the table's changes are not to be sent."""
        session, settings = self._session, self._session.settings
        followed = session.progress.tables or {}
        if relation.oid in followed:
            target_oid = followed[relation.oid].target
        elif any(one.target == relation.oid for one in followed.values()):
            target_oid = relation.oid  # The publication sends partitions under their root's name.
        else:
            return None
        target, present = self.remember(target_oid) or (None, [])
        name = relation.schema, relation.name
        if target and target_oid != relation.oid:
            name = target.schema, target.name
        if not settings.includes(*name) or settings.excludes(*name):
            return None
        # The server describes a table again after each vacuum. Its schemas stay the same objects.
        basis = (relation, target, present)
        if relation.oid not in self._made or self._made[relation.oid][0] != basis:
            self._made[relation.oid] = basis, self._make(relation, name, target, present)
        return self._made[relation.oid][1]

    def _make(
        self, relation: Relation, name: tuple[str, str], target: Table | None, present: list[Column]
    ) -> Streamed:
        session, settings, table = self._session, self._session.settings, ".".join(name)
        by_name = {column.name: column for column in present}
        sent, unaltered = [], set()
        for logged in relation.columns:
            column = by_name.get(logged.name)
            if column and (column.type, column.modifier) == (logged.type, logged.modifier):
                unaltered.add(logged.name)
            else:
                is_required = logged.is_identity and not relation.has_full_identity
                column = Column(logged.name, logged.type, logged.modifier, is_required)
            sent.append(column)

        identity = [column.name for column in relation.columns if column.is_identity]
        key = capture.key_of(target, settings, session.db) if target else None
        member = catalog.members(session.db, settings.publication_name).get(relation.oid)
        generated = [
            column
            for column in present
            if column.inputs is not None
            and column.name not in unaltered
            and unaltered.issuperset(column.inputs)
            and not (member and member.columns)
            and (events.is_in_value(settings, table, column) or column.name in (key or ()))
            and events.is_computable(session, table, column)
            and all(column.name != other.name for other in sent)
        ]
        columns = [*sent, *generated]
        has_index = bool(identity) and not relation.has_full_identity
        if key is None or not set(key) <= set(identity if has_index else [c.name for c in columns]):
            key = tuple(identity) if has_index else ()

        needed = [c.name for c in columns if events.is_in_value(settings, table, c)]
        order = [column.name for column in present]
        return Streamed(
            Events(session, self._envelopes.headers, name, columns, key, order),
            Unsent(session, relation.oid, sent, generated, identity, [*needed, *key]),
        )
