"""Which tables are captured, and the publication that makes the server send their changes.

Once a table is published, PostgreSQL refuses its updates and deletes unless it has a replica
identity. So only captured tables are published, and only while they have one.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from psycopg import sql

from kafkalite.connect import ConnectError
from kafkalite.connect._connectors.postgres import catalog
from kafkalite.connect._connectors.postgres.catalog import Member, Publication, Table
from kafkalite.connect._connectors.postgres.connection import Connection
from kafkalite.connect._connectors.postgres.settings import PostgresSettings

_OURS = "Kept by kafkalite's change capture, which adds each table that it captures."


@dataclass(frozen=True)
class Captured:
    table: Table  # It holds rows, so it is never a partitioned table.
    target: Table  # names the topic: the table, or one that it is a partition of
    key: tuple[str, ...]
    member: Member | None

    @property
    def fingerprint(self) -> int:
        """Changes when the topic no longer follows from the log, and needs a new snapshot."""
        entry = self.member.entry if self.member else 0
        return zlib.crc32(repr((entry, str(self.target), self.key)).encode()) or 1


@dataclass
class Survey:
    publication: Publication | None
    captured: list[Captured] = field(default_factory=list)
    unfit: list[str] = field(default_factory=list)  # why a table that the lists name is left out
    # Those of them that are published although they have lost their replica identity.
    harmed: list[Table] = field(default_factory=list)


def survey(db: Connection, settings: PostgresSettings) -> Survey:
    """Changes nothing."""
    needs_log = settings.snapshot_mode != "initial_only"
    found = Survey(catalog.publication(db, settings.publication_name) if needs_log else None)
    members = catalog.members(db, settings.publication_name) if found.publication else {}
    is_theirs = found.publication is not None and found.publication.comment != _OURS
    tables = catalog.tables(db)
    topics: dict[str, Table] = {}
    for table in tables.values():
        line = list(_lineage(table, tables))
        named = [one for one in line if settings.includes(one.schema, one.name)]
        if table.kind == "p" or any(settings.excludes(one.schema, one.name) for one in line):
            continue
        published = next((one for one in line if one.oid in members), None)
        if published and published is not table:  # The server sends its changes under that name.
            named = [one for one in named if one in line[line.index(published) :]]
        if not named:
            continue
        target = named[-1] if settings.publish_via_partition_root else named[0]
        key = key_of(target, settings, db)
        rival = topics.setdefault(settings.topic(target.schema, target.name), target)
        if key is None:
            found.unfit.append(f"{table} has none of the columns in message.key.columns.")
        elif rival is not target:
            found.unfit.append(f"{target} would share a topic with {rival}. Rename one of them.")
        elif reason := _why_unfit(table, key, needs_log, is_theirs=bool(published) and is_theirs):
            found.unfit.append(f"{table} {reason}")
            if table.oid in members and not (table.identity or table.has_full_identity):
                found.harmed.append(table)
        else:
            member = members[published.oid] if published else None
            found.captured.append(Captured(table, target, key, member))
    return found


def key_of(table: Table, settings: PostgresSettings, db: Connection) -> tuple[str, ...] | None:
    """None if `message.key.columns` names the table, and no column that it has."""
    rules = settings.message_key_columns
    if rules and rules.of(str(table), []) is not None:
        names = [column.name for column in catalog.columns(db, table.oid)]
        return rules.of(str(table), names) or None
    return tuple(table.primary_key or table.identity)


def _lineage(table: Table | None, tables: dict[int, Table]) -> Iterator[Table]:
    while table:
        yield table
        table = tables.get(table.parent or 0)


def _why_unfit(table: Table, key: tuple[str, ...], needs_log: bool, is_theirs: bool) -> str | None:
    """`is_theirs` if somebody else has published it, which is harmless if it only has inserts."""
    if table.kind == "f":
        return "is a foreign table, whose rows are in another system."
    if not needs_log:
        return None
    if not table.is_logged:
        return "is unlogged, so its changes are not in the log. Use ALTER TABLE ... SET LOGGED."
    if table.has_full_identity or (is_theirs and not table.identity):
        return None
    cure = "ALTER TABLE ... REPLICA IDENTITY FULL"
    if not table.identity:
        return (
            "has no replica identity, and its updates and deletes would fail once it was "
            f"published. Give it a primary key that is not deferrable, or use {cure}."
        )
    if unsent := [name for name in key if name not in table.identity or name in table.generated]:
        return f"does not log its key's column {unsent[0]} when a row is deleted. Use {cure}."
    return None


def publication_fault(found: Survey, settings: PostgresSettings) -> str | None:
    name = settings.publication_name
    if found.publication is None:
        is_disabled = settings.publication_autocreate_mode == "disabled"
        return f"The publication {name} does not exist." if is_disabled else None
    words = {"c": "insert", "u": "update", "d": "delete"}
    skipped = settings.skipped_operations or ()
    if lacks := [words[op] for op in found.publication.lacks if op not in skipped]:
        return (
            f"The publication {name} does not publish {' or '.join(lacks)}. "
            "Alter it, or name what it leaves out in skipped.operations."
        )
    return None


def may_alter(publication: Publication | None, settings: PostgresSettings) -> bool:
    """One that somebody else made is taken as it is, unless the mode is `filtered`."""
    mode = settings.publication_autocreate_mode
    if mode in ("disabled", "no_tables") or (publication and publication.has_all_tables):
        return False
    return mode == "filtered" or publication is None or publication.comment == _OURS


def publish(db: Connection, found: Survey, settings: PostgresSettings) -> bool:
    """Brings the publication in line with the survey. Returns whether that changed it."""
    if fault := publication_fault(found, settings):
        raise ConnectError(fault)
    name = sql.Identifier(settings.publication_name)
    statements = []
    if found.publication is None:
        statements.append(sql.SQL("create publication {}").format(name))
        statements.append(sql.SQL("comment on publication {} is {}").format(name, _OURS))
    if may_alter(found.publication, settings):
        new = [one.table for one in found.captured if not one.member]
        for verb, tables in (("add", new), ("drop", found.harmed)):
            alter = sql.SQL("alter publication {} {} table only {}")
            statements += [alter.format(name, sql.SQL(verb), table.quoted) for table in tables]
    if statements:
        with db.transaction():
            db.execute("set local lock_timeout = '2s'")  # A vacuum or an index build holds one.
            for statement in statements:
                db.execute(statement)
    return bool(statements)
