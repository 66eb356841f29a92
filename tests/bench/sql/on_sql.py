"""The stream processors' jobs as persistent queries, on a server with its defaults."""

import gc
import os
import signal
import sys

from tests.support.sql_server import on_thread

SOURCES = """
    CREATE STREAM orders
        (customer STRING KEY, id BIGINT, item STRING, quantity INT, cents INT, channel STRING)
        WITH (KAFKA_TOPIC='{name}-orders', VALUE_FORMAT='JSON');
    CREATE TABLE customers (customer STRING PRIMARY KEY, name STRING, country STRING)
        WITH (KAFKA_TOPIC='{name}-customers', VALUE_FORMAT='JSON');
"""
_QUERIES = {
    "filter": """
        CREATE STREAM results WITH (KAFKA_TOPIC='{name}-results') AS
        SELECT customer, id, cents * quantity AS total FROM orders WHERE cents >= 100;
    """,
    # The other sides drop a window when it closes. SQL would keep it for pull queries.
    "count": """
        CREATE TABLE results WITH (KAFKA_TOPIC='{name}-results') AS
        SELECT customer, WINDOWSTART AS start, COUNT(*) AS count FROM orders
        WINDOW TUMBLING (
            SIZE {window_ms} MILLISECONDS,
            RETENTION {window_ms} MILLISECONDS,
            GRACE PERIOD 0 SECONDS
        )
        GROUP BY customer;
    """,
    "join": """
        CREATE STREAM results WITH (KAFKA_TOPIC='{name}-results') AS
        SELECT orders.customer, id, name, cents
        FROM orders JOIN customers ON orders.customer = customers.customer;
    """,
}


def main():
    kind, window_ms, name, bootstrap, os.environ["KL_STATE_DIR"] = sys.argv[1:]
    gc.set_threshold(100_000)  # as in kl-sql-server, and every other command
    with on_thread(bootstrap, name) as sql:
        *_, made = sql.run((SOURCES + _QUERIES[kind]).format(name=name, window_ms=window_ms))
        print(sql.explain(made["commandStatus"]["queryId"])["applicationId"], flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
