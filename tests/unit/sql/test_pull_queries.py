import pytest

from kafkalite.sql import SqlError
from tests.support.sql_queries import SHOP, Sql

TABLES = """
CREATE TABLE totals WITH (key_format='JSON') AS SELECT user, amount, COUNT(*) AS n FROM orders
    GROUP BY user, amount HAVING COUNT(*) < 2;
CREATE TABLE seconds AS SELECT user, SUM(amount) AS total FROM orders
    WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY user;
CREATE TABLE visits AS SELECT user, COUNT(*) AS n FROM orders
    WINDOW SESSION (1 SECOND) GROUP BY user;
CREATE SOURCE TABLE people (name STRING PRIMARY KEY, city STRING)
    WITH (kafka_topic='users', value_format='JSON');
"""


@pytest.fixture(scope="module")
def sql():
    sql = Sql(SHOP + TABLES, partitions=3)
    for id, (user, amount) in enumerate([("a", 1), ("a", 2), ("b", 1), ("a", 3), ("b", 1)]):
        sql.send("orders", id, (user, "tea", amount), time=id * 1000)
    sql.send("users", "a", ("Oslo", None), time=5)
    return sql


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("* FROM totals WHERE user = 'a' AND 2 = amount", [("a", 2, 1)]),
        ("amount FROM totals WHERE user IN ('a', 'b', 'a') AND amount IN (1, 3)", [(1,), (3,)]),
        ("n FROM totals WHERE user = 'a' AND amount = 1 AND n > 5", []),
        ("n FROM totals WHERE user = 'a' AND amount = 1 OR user = 'c' AND amount = 2", [(1,)]),
        ("n FROM totals WHERE user = 'a' AND amount = 1.0", [(1,)]),
        ("n FROM totals WHERE user = 'a' AND amount IN (1.5, 5000000000, NULL)", []),
        ("UCASE(city), ROWTIME FROM people WHERE name = LCASE('A')", [("OSLO", 5)]),
        ("total FROM seconds WHERE user = 'a'", [(1,), (2,), (3,)]),
        ("* FROM seconds WHERE user = 'a' AND WINDOWSTART = 1000", [("a", 1000, 2000, 2)]),
        ("total FROM seconds WHERE user = 'a' AND WINDOWSTART > 0 AND 4000 > WINDOWEND", [(2,)]),
        ("total FROM seconds WHERE user = 'a' AND WINDOWEND >= '1970-01-01T00:00:04'", [(3,)]),
        ("* FROM visits WHERE user = 'a' AND WINDOWEND < 2000", [("a", 0, 1000, 2)]),
    ],
)
def test_a_query_by_key_does_not_scan(sql, query, rows):
    pull = sql.select(f"SELECT {query}")
    readers = sql.readers(pull)
    for reader in readers:
        reader.items = reader.items_with_timestamps = None
    assert sorted(row for reader in readers for row in pull.rows(reader) if row) == rows


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("amount FROM totals", [(1,), (2,), (3,)]),
        ("amount FROM totals WHERE user = 'a' AND amount > 1", [(2,), (3,)]),
        ("amount FROM totals WHERE user = 'c' AND amount = 1 OR amount = 3", [(3,)]),
        ("name FROM people WHERE name NOT IN ('b')", [("a",)]),
        ("user FROM seconds WHERE WINDOWSTART = 2000", [("b",)]),
    ],
)
def test_any_other_query_scans(sql, query, rows):
    assert sql.select(f"SELECT {query}").keys is None
    assert sql.pull(f"SELECT {query}") == rows


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("* FROM users", "No query keeps the rows of the table USERS"),
        ("user, COUNT(*) FROM totals GROUP BY user", "A pull query has no GROUP BY"),
        ("COUNT(*) FROM totals", "A pull query has no aggregates"),
        ("COUNT(*) FROM orders", "A pull query has no aggregates"),
        ("ROWOFFSET FROM totals", "have no ROWOFFSET"),
        ("1 / (n - 1) FROM totals", "division by zero"),
    ],
)
def test_refusals(sql, query, message):
    with pytest.raises(SqlError, match=message):
        sql.pull(f"SELECT {query}")


def test_scans_can_be_forbidden():
    sql = Sql(f"{SHOP}{TABLES} SET 'ksql.query.pull.table.scan.enabled' = 'false'")
    assert sql.pull("SELECT * FROM people WHERE name = 'a'") == []
    with pytest.raises(SqlError, match="would read the whole table"):
        sql.select("SELECT * FROM people")


@pytest.mark.parametrize("format", ["KAFKA", "JSON", "AVRO"])
def test_a_key_that_producers_split_has_one_row(format):
    sql = Sql(
        f"""CREATE STREAM s (k STRING KEY, n INT)
            WITH (kafka_topic='s', key_format='{format}', value_format='JSON');
        CREATE TABLE t AS SELECT k, COUNT(*) n, SUM(ROWPARTITION) p FROM s GROUP BY k;""",
        partitions=3,
    )
    for partition in 0, 1, 2, 0:
        sql.send("s", "a", (1,), partition=partition)
    assert sql.pull("SELECT * FROM t WHERE k = 'a'") == [("a", 4, 3)]


def test_windowed_and_structured_keys_that_queries_wrote_are_not_moved():
    sql = Sql(SHOP + TABLES, partitions=3)
    sql.run("CREATE TABLE again AS SELECT * FROM totals")
    sql.run(
        """CREATE STREAM ticks (user STRING KEY, total BIGINT) WITH (kafka_topic='SECONDS',
            value_format='JSON', window_type='TUMBLING', window_size='1 SECOND');
        CREATE STREAM stays (user STRING KEY, n BIGINT) WITH (kafka_topic='VISITS',
            value_format='JSON', window_type='SESSION');"""
    )
    pushes = [
        sql.push(f"SELECT user, COUNT(*) FROM {name} GROUP BY user EMIT CHANGES")
        for name in ("ticks", "stays")
    ]
    for id in range(20):
        sql.send("orders", id, (f"user{id % 7}", "tea", id), time=id * 1000)
    assert all(pushes)
    assert any("TOTALS" in each.topology.checked_topics for each in sql.driver._running)
    assert not any(each.rerouted for each in sql.driver._running)
