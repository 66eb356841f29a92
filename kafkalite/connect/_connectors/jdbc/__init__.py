"""Confluent's JDBC connectors, on SQLAlchemy Core.

`source` polls tables, and `scan` says how it misses no row. `sink` writes them, and `ledger` says
how it repeats none. What differs between SQLite, PostgreSQL and MariaDB is in `databases`.
"""

from kafkalite.connect._connectors.jdbc.sink import JdbcSink
from kafkalite.connect._connectors.jdbc.source import JdbcSource

__all__ = ["JdbcSink", "JdbcSource"]
