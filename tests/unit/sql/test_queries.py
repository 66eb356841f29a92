"""SELECT and its clauses, but for joins and windows."""

import pytest

from kafkalite.sql import SqlError
from kafkalite.sql._expressions import Program
from tests.support.sql_queries import SHOP, Sql


@pytest.fixture
def sql():
    return Sql(SHOP, partitions=3)


def test_where_and_select_keep_the_key_the_time_and_the_headers(sql):
    sql.run(
        "CREATE STREAM big AS SELECT amount * 2, id, UCASE(item) x FROM orders WHERE amount > 1"
    )
    for id, value in enumerate([("a", "tea", 1), ("a", "jam", None), None, ("a", "pie", 3)]):
        sql.send("orders", id, value, time=7, headers=[("h", b"1")])
    [record] = sql.driver.read_bytes("BIG")
    assert (record.key, record.value) == (b"\0\0\0\3", b'{"KSQL_COL_0":6,"X":"PIE"}')
    assert (record.timestamp, list(record.headers)) == (7, [("h", b"1")])


def test_pseudo_columns_and_headers(sql):
    sql.run("CREATE STREAM s (a INT, h BYTES HEADER('x')) WITH (kafka_topic='s', format='JSON')")
    rows = sql.push("SELECT *, ROWTIME, ROWPARTITION, ROWOFFSET FROM s EMIT CHANGES")
    sql.send("s", None, (1,), time=5, partition=2, headers=[("x", b"old"), ("x", b"new")])
    sql.send("s", None, (2,), time=6, partition=2)
    assert rows == [(1, b"new", 5, 2, 0), (2, None, 6, 2, 1)]


def test_rowtime_is_compared_with_a_written_time(sql):
    rows = sql.push(
        "SELECT id FROM payments WHERE ROWTIME BETWEEN '1970-01-02' AND '1970-01-02T02:00+0100' "
        "EMIT CHANGES"
    )
    for hour in range(23, 27):
        sql.send("payments", hour, (1,), time=hour * 3_600_000)
    assert rows == [(24,), (25,)]


def test_a_column_gives_the_time_of_a_source_and_of_a_sink(sql):
    sql.run(
        "CREATE STREAM s (day STRING, later BIGINT) WITH (kafka_topic='s', format='JSON', "
        "timestamp='day', timestamp_format='yyyy-MM-dd');"
        "CREATE STREAM o WITH (timestamp='later') AS SELECT ROWTIME AS t, later FROM s"
    )
    sql.send("s", None, ("1970-01-02", 9))
    [record] = sql.driver.read_bytes("O")
    assert (record.value, record.timestamp) == (b'{"T":86400000,"LATER":9}', 9)


def test_a_structs_fields_become_columns(sql):
    query = sql.select("SELECT STRUCT(a := id, b := item)->*, STRUCT(c := 1)->c FROM orders")
    assert [name for name, _ in query.columns] == ["A", "B", "C"]
    assert query.is_bounded


def test_partition_by_moves_the_old_key_into_the_value(sql):
    sql.run("CREATE STREAM a AS SELECT * FROM orders PARTITION BY item")
    sql.run("CREATE STREAM b AS SELECT id FROM orders PARTITION BY NULL")
    sql.send("orders", 1, ("ann", "tea", 2))
    assert sql.source("a").schema == "ITEM STRING KEY, USER STRING, AMOUNT INTEGER, ID INTEGER"
    assert (sql.read("a"), sql.read("b")) == ([("tea", ("ann", 2, 1))], [(None, (1,))])


def test_a_pseudo_column_may_become_the_key(sql):
    sql.run("CREATE STREAM a AS SELECT * FROM payments PARTITION BY ROWTIME")
    sql.send("payments", 1, (2,), time=9)
    assert sql.read("a") == [(9, (2, 1))]


def test_table_functions_run_side_by_side(sql):
    rows = sql.push(
        "SELECT id, EXPLODE(SPLIT(item, '+')), 10 * EXPLODE(ARRAY[amount]) FROM orders EMIT CHANGES"
    )
    sql.send("orders", 1, ("ann", "tea+jam", 2))
    assert [row[:2] for row in rows] == [(1, "tea"), (1, "jam")]
    assert [row[2] for row in rows] == [20, None]


def test_having_deletes_a_row_that_stops_passing(sql):
    sql.run(
        "CREATE TABLE t AS SELECT user, SUM(amount) + COUNT(*) AS n FROM orders GROUP BY user "
        "HAVING MAX(amount) BETWEEN 2 AND 5"
    )
    for id, amount in enumerate([1, 2, 9, 9]):
        sql.send("orders", id, ("ann", "tea", amount))
    assert sql.read("t") == [("ann", (5,)), ("ann", None)]


def test_a_tables_row_that_stops_passing_is_deleted(sql):
    rows = sql.push("SELECT name, city FROM users WHERE city = 'Oslo' EMIT CHANGES")
    for city in "Rome", "Oslo", "Bern", "Rome":
        sql.send("users", "ann", (city, None))
    assert rows == [("ann", "Oslo"), ("deleted", ("ann", None))]


def test_a_tables_row_moves_between_groups(sql):
    sql.run("CREATE TABLE t AS SELECT city, COUNT(*) AS n FROM users GROUP BY city")
    for name, row in (
        ("a", ("Oslo", None)),
        ("b", ("Oslo", None)),
        ("a", ("Rome", None)),
        ("b", None),
    ):
        sql.send("users", name, row)
    assert sql.table("t") == {"Oslo": (0,), "Rome": (1,)}


def test_a_star_in_an_aggregate_is_the_time(sql):
    rows = sql.push("SELECT id FROM payments partition GROUP BY id HAVING MAX(*) > 1 EMIT CHANGES")
    for id in range(3):
        sql.send("payments", id, (10,), time=id)
    assert rows == [(2,)]


@pytest.mark.parametrize(("format", "key"), [("KAFKA", b"\xff"), ("JSON", '"\ufffd"'.encode())])
def test_a_key_that_is_not_text_is_still_read(sql, format, key):
    sql.run(f"CREATE TABLE t WITH (key_format='{format}') AS SELECT name, LEN(name) n FROM users")
    sql.driver.send_bytes("users", b"\xff", b"{}")
    assert [(r.key, r.value) for r in sql.driver.read_bytes("T")] == [(key, b'{"N":1}')]


def test_a_column_that_is_not_used_must_still_be_readable(sql):
    rows = sql.push("SELECT item FROM orders EMIT CHANGES")
    for amount in b"1", b"2", b'"many"', b"3":
        sql.driver.send_bytes("orders", None, b'{"item": "tea", "amount": %s}' % amount)
    assert (rows, [entry.offset for entry in sql.log.recent]) == ([("tea",)] * 3, [2])


def test_a_push_query_may_aggregate_all_rows(sql):
    rows = sql.push("SELECT COUNT(1), SUM(paid) FROM payments EMIT CHANGES")
    for id in range(3):
        sql.send("payments", id, (10,))
    assert rows == [(1, 10), (2, 20), (3, 30)]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("* FROM orders", None),
        ("city, name AS n FROM users", ("N",)),
        ("city FROM users", None),
        ("COUNT(*) FROM orders", ()),
        ("item, COUNT(*) FROM orders WINDOW SESSION (1 DAY) GROUP BY item", None),
        (
            "item, WINDOWEND e, COUNT(*) FROM orders WINDOW SESSION (1 DAY) GROUP BY item",
            ("ITEM", "E"),
        ),
    ],
)
def test_a_push_query_knows_which_columns_tell_its_rows_apart(sql, query, names):
    assert sql.select(f"SELECT {query} EMIT CHANGES").key_columns == names


def test_tables_are_read_from_the_beginning_wherever_streams_start(sql):
    query = sql.select("SELECT item, city FROM orders JOIN users ON user = name EMIT CHANGES")
    assert query.app("a", print, None, sql.log).table_topics == {"users"}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            "id,\n amont FROM orders",
            "Line 2, column 2: There is no column AMONT. Did you mean AMOUNT?",
        ),
        ("o.amont FROM orders o", "Did you mean AMOUNT?"),
        ("x.id FROM orders o", "no source X, only O"),
        ("id, UCAS(item) FROM orders", "Did you mean UCASE?"),
        ("id, CONT(*) FROM orders GROUP BY id", "There is no function CONT. Did you mean COUNT?"),
        ('id, item FROM orders WHERE item = "tea"', "Text goes in single quotes"),
        ("id, amount AS n FROM orders WHERE n > 1", "N is named in SELECT"),
        ("item FROM orders", "must include ORDERS.ID, which is the result's key"),
        ("id FROM orders", "needs a column besides the key"),
        ("id, item, amount AS item FROM orders", "Two columns are named ITEM"),
        ("id, NULL FROM orders", "CAST(NULL AS STRING)"),
        ("* FROM orders WHERE amount", "WHERE needs BOOLEAN"),
        ("* FROM orders WHERE ROWTIME > 'noon'", "This is not a time"),
        ("* FROM orders LIMIT 1", "has no LIMIT"),
        ("id, item, COUNT(*) FROM orders GROUP BY id", "ORDERS.ITEM must be in GROUP BY"),
        ("item, COUNT(*) FROM orders GROUP BY 1", "ORDERS.ITEM must be in GROUP BY"),
        ("id, item FROM orders GROUP BY id", "GROUP BY needs an aggregate function"),
        ("city, MAX(name) FROM users GROUP BY city", "MAX cannot take a row back"),
        ("* FROM users PARTITION BY city", "PARTITION BY is for streams"),
    ],
)
def test_refusals(sql, query, message):
    with pytest.raises(SqlError) as caught:
        sql.run(f"CREATE STREAM s AS SELECT {query}")
    assert message in str(caught.value)


def test_wide_and_deep_queries_within_the_limits_run(sql):
    columns = ", ".join(f"SUM(amount + {n})" for n in range(300))
    choices = " OR ".join(f"amount = {n}" for n in range(300))
    deep = "ABS(" * 20 + "MAX(amount)" + " + 1)" * 20
    rows = sql.push(
        f"SELECT {deep}, {columns} FROM orders WHERE {choices} GROUP BY item EMIT CHANGES"
    )
    sql.send("orders", 1, ("ann", "tea", 299))
    assert rows == [(319, *range(299, 599))]


def test_names_and_literals_never_become_python_source(monkeypatch):
    sources, define = [], Program.define
    monkeypatch.setattr(Program, "define", lambda *args: sources.append(args[1]) or define(*args))
    name, text = "`xyzzy\"'{0}\n)`", "'xyzzy''\"\\\n{1}'"
    sql = Sql(
        f"CREATE STREAM {name} (k STRING KEY, {name} STRUCT<{name} STRING>, "
        f"h BYTES HEADER({text})) "
        "WITH (kafka_topic='a', format='JSON');"
        "CREATE TABLE xyzzy (id STRING PRIMARY KEY, n INT) WITH (kafka_topic='b', format='JSON');"
        f"CREATE TABLE t AS SELECT {text} AS k, COUNT(h), "
        f"MAX(TRANSFORM(ARRAY[k], {name} => {name} + {text})[1]) AS {name}, SUM(n + 424242) "
        f"FROM {name} LEFT JOIN xyzzy ON {name}->{name} = id WINDOW TUMBLING (SIZE 424242 DAYS) "
        f"WHERE k <> {text} GROUP BY {text}"
    )
    value, literal = {name[1:-1]: "x"}, "xyzzy'\"\\\n{1}"
    sql.send("xyzzy", "x", (1,))
    sql.send(name[1:-1], "k", (value,))
    assert sql.pull(f"SELECT {name} FROM t WHERE k = {text}") == [("k" + literal,)]
    assert sources
    assert [source for source in sources if "xyzzy" in source.lower() or "424242" in source] == []
