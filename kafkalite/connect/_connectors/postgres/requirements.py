"""What the server, the role and the tables must be like. It changes nothing."""

from collections.abc import Iterator

from kafkalite.connect import Problem
from kafkalite.connect._connectors.postgres import capture, slot
from kafkalite.connect._connectors.postgres.capture import Survey
from kafkalite.connect._connectors.postgres.connection import Connection, one_row
from kafkalite.connect._connectors.postgres.settings import PostgresSettings


def of_server(db: Connection, settings: PostgresSettings) -> Iterator[Problem]:
    if settings.snapshot_mode == "initial_only":
        return
    if (level := one_row(db, "show wal_level")[0]) != "logical":
        message = f"The server's wal_level is {level}. Set it to logical, and restart the server."
        yield Problem("database.hostname", message)
    if settings.slot_failover and db.info.server_version < 170000:
        yield Problem("slot.failover", "It needs PostgreSQL 17 or later.")


def of_slot(db: Connection, settings: PostgresSettings, connector: str) -> Iterator[Problem]:
    """A slot that is in use is only a warning: its reader may be the connector's predecessor."""
    found = slot.find(db, settings.slot_name)
    if found and (fault := slot.fault(found, settings.slot_name, connector)):
        yield Problem("slot.name", fault, is_warning=found.is_ours)


def of_tables(db: Connection, found: Survey, settings: PostgresSettings) -> Iterator[Problem]:
    """A table that cannot be captured is an error if the include list asks for it."""
    key = "table.include.list"
    for reason in found.unfit:
        yield Problem(key, reason, is_warning=settings.table_include_list is None)
    if not found.captured and not found.unfit:
        yield Problem(key, "No table matches yet. The lists match SCHEMA.TABLE.", is_warning=True)
    if settings.snapshot_mode == "initial_only":
        return
    if fault := capture.publication_fault(found, settings):
        yield Problem("publication.name", fault)
    elif capture.may_alter(found.publication, settings):
        new = [one.table.oid for one in found.captured if not one.member]
        query = """select oid::regclass::text from pg_class
            where oid = any(%s::oid[]) and not pg_has_role(relowner, 'usage')"""
        for (name,) in db.execute(query, [new]):
            message = (
                f"The role does not own {name}, so it cannot publish it. Have its owner add it to "
                f"the publication {settings.publication_name}."
            )
            yield Problem("database.user", message, is_warning=found.publication is not None)
    else:
        for message in unpublished(found, settings):
            yield Problem("publication.name", message, is_warning=True)


def unpublished(found: Survey, settings: PostgresSettings) -> list[str]:
    return [
        f"{one.table} is not captured until it is in the publication {settings.publication_name}."
        for one in found.captured
        if not one.member
    ]
