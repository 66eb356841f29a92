"""PostgreSQL change capture, with Debezium's settings, records and offsets.

task        what runs when; `source` is the connector around it
capture     which tables are captured, and the publication that lists them
slot        the replication slot, and the checks that the log has no gap
snapshot    reads tables; `stream` reads the log; `progress` is the offset that both advance
events      turns rows into records, with `columns` and `literals` for each type
unsent      finds the values that the log leaves out
leftovers   writes tombstones for rows that went without a delete
"""

from kafkalite.connect._connectors.postgres.source import PostgresSource

__all__ = ["PostgresSource"]
