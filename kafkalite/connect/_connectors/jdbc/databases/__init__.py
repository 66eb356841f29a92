"""One class for each database. Each imports its driver, so only the one in use is loaded."""

from kafkalite.connect import Outage, SinkContext, SourceContext
from kafkalite.connect._connectors.jdbc.databases.base import Database
from kafkalite.connect._connectors.jdbc.settings import ConnectionSettings, SourceSettings


def database_for(settings: ConnectionSettings, context: SourceContext | SinkContext) -> Database:
    """It connects when it is first used."""
    address, is_source = settings.address(), isinstance(settings, SourceSettings)
    if address.product == "sqlite":
        from kafkalite.connect._connectors.jdbc.databases.sqlite import Sqlite

        path = context.allowed_path(address.arguments["path"])
        return Sqlite({**address.arguments, "path": path}, is_source)
    if address.product == "postgresql":
        from kafkalite.connect._connectors.jdbc.databases.postgres import Postgres

        return Postgres(address.arguments, is_source)
    from kafkalite.connect._connectors.jdbc.databases.mysql import MySql

    return MySql(address.arguments, is_source)


def connect(
    database: Database, settings: ConnectionSettings, context: SourceContext | SinkContext
) -> None:
    for _ in range(settings.connection_attempts - 1):
        try:
            return database.connect()
        except Outage:
            context.wait(settings.connection_backoff_ms / 1000)
    return database.connect()
