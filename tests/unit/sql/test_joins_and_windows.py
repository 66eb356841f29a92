import pytest

from kafkalite.sql import SqlError
from tests.support.sql_queries import SHOP, Sql

TEA = ("ann", "tea", 1)
PAID = "SELECT amount, paid FROM orders o {} JOIN payments p WITHIN {} ON o.id = p.id EMIT CHANGES"
WINDOWED = "CREATE TABLE t AS SELECT item, COUNT(*) AS n FROM orders WINDOW {} GROUP BY item {}"


@pytest.fixture
def sql():
    return Sql(SHOP)


@pytest.mark.parametrize(("kind", "unmatched"), [("INNER", []), ("LEFT", [(1, None), (4, None)])])
def test_a_stream_meets_a_tables_present_row(kind, unmatched):
    sql = Sql(SHOP, partitions=3)
    rows = sql.push(f"SELECT id, city FROM orders {kind} JOIN users ON user = name EMIT CHANGES")
    for id, city in enumerate([None, "Oslo", "Rome", None], 1):
        sql.send("users", "ann", city and (city, None), time=id)
        sql.send("orders", id, TEA, time=id)
    assert rows == sorted([(2, "Oslo"), (3, "Rome"), *unmatched], key=lambda row: row[0])


def test_a_position_is_that_of_the_source_even_if_the_record_must_move(sql):
    sql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, a INT) "
        "WITH (kafka_topic='t', format='JSON', partitions=5)"
    )
    rows = sql.push(
        "SELECT p.ROWPARTITION, p.ROWOFFSET FROM payments p LEFT JOIN t ON p.id = t.id EMIT CHANGES"
    )
    for id in range(4):
        sql.send("payments", id, (1,))
    assert rows == [(0, 0), (0, 1), (0, 2), (0, 3)]


def test_within_has_a_span_before_and_a_span_after(sql):
    rows = sql.push(PAID.format("INNER", "(1 SECOND, 3 SECONDS)"))
    sql.send("orders", 1, TEA, time=5000)
    for time in 3999, 4000, 8000, 8001:
        sql.send("payments", 1, (time,), time=time)
    assert rows == [(1, 4000), (1, 8000)]


@pytest.mark.parametrize(
    ("kind", "grace", "expected"),
    [
        ("LEFT", "", [(1, None), (1, 5), (2, None)]),
        ("LEFT", "GRACE PERIOD 0 SECONDS", [(1, 5), (2, None)]),
        ("RIGHT", "GRACE PERIOD 0 SECONDS", [(1, 5), (None, 6)]),
        ("FULL", "GRACE PERIOD 0 SECONDS", [(1, 5), (2, None), (None, 6)]),
    ],
)
def test_an_outer_join_waits_for_a_partner_only_with_grace(sql, kind, grace, expected):
    rows = sql.push(PAID.format(kind, f"1 SECOND {grace}"))
    sql.send("orders", 1, TEA, time=0)
    sql.send("payments", 1, (5,), time=1)
    sql.send("orders", 2, ("bo", "jam", 2), time=2)
    sql.send("payments", 3, (6,), time=3)
    sql.send("payments", 4, (7,), time=9000)
    assert rows == expected


def test_a_full_join_makes_up_a_key_and_prefixes_the_columns(sql):
    sql.run(
        "CREATE STREAM s AS SELECT * FROM payments p FULL JOIN orders o WITHIN 1 DAY ON p.id = o.id"
    )
    assert sql.source("s").schema.startswith(
        "ROWKEY INTEGER KEY, P_ID INTEGER, P_PAID INTEGER, O_ID"
    )


def test_a_chain_of_full_joins_has_one_row_for_each_key(sql):
    for name in "abc":
        sql.run(
            f"CREATE TABLE {name} (id INT PRIMARY KEY, {name} INT) "
            f"WITH (kafka_topic='{name}', value_format='JSON')"
        )
    sql.run(
        "CREATE TABLE t AS SELECT ROWKEY, a, b, c FROM a "
        "FULL JOIN b ON a.id = b.id FULL JOIN c ON a.id = c.id"
    )
    for name, id in ("a", 1), ("b", 2), ("c", 2), ("c", 3):
        sql.send(name, id, (7,))
    assert sql.table("t") == {1: (7, None, None), 2: (None, 7, 7), 3: (None, None, 7)}


def test_a_foreign_key_join_follows_both_tables():
    sql = Sql(SHOP, partitions=3)
    sql.run(
        "CREATE TABLE bosses (name STRING PRIMARY KEY, city STRING) "
        "WITH (kafka_topic='bosses', value_format='JSON');"
        "CREATE TABLE t AS SELECT u.name, b.city FROM users u JOIN bosses b ON u.boss = b.name"
    )
    sql.send("users", "ann", ("Oslo", "cy"))
    sql.send("bosses", "cy", ("Rome",))
    sql.send("bosses", "cy", ("Bern",))
    assert sql.table("t") == {"ann": ("Bern",)}
    sql.send("users", "ann", ("Oslo", None))
    assert sql.table("t") == {}
    sql.send("users", "bo", ("Oslo", "nobody"))
    sql.send("users", "bo", None)
    assert sql.read("t") == [("bo", None)]


@pytest.mark.parametrize(
    ("window", "emit", "expected"),
    [
        ("TUMBLING (SIZE 10 MILLISECONDS)", "", [(0, 1), (10, 1), (0, 2), (30, 1), (0, 3)]),
        (
            "TUMBLING (SIZE 10 MILLISECONDS, GRACE PERIOD 5 MILLISECONDS)",
            "",
            [(0, 1), (10, 1), (0, 2), (30, 1)],
        ),
        (
            "TUMBLING (SIZE 10 MILLISECONDS, GRACE PERIOD 5 MILLISECONDS)",
            "EMIT FINAL",
            [(0, 2), (10, 1)],
        ),
        ("TUMBLING (SIZE 10 MILLISECONDS)", "EMIT FINAL", [(0, 1), (10, 1)]),
        (
            "HOPPING (SIZE 20 MILLISECONDS, ADVANCE BY 10 MILLISECONDS)",
            "EMIT FINAL",
            [(0, 3), (10, 1)],
        ),
    ],
)
def test_a_window_takes_rows_until_its_grace_is_over(sql, window, emit, expected):
    sql.run(WINDOWED.format(window, emit))
    for time in 1, 12, 2, 30, 3:
        sql.send("orders", 1, TEA, time=time)
    assert sql.read("t") == [(("tea", start), (n,)) for start, n in expected]


def test_a_row_merges_two_sessions(sql):
    sql.run(WINDOWED.format("SESSION (10 MILLISECONDS)", ""))
    for time in 0, 20, 10, 50:
        sql.send("orders", 1, TEA, time=time)
    assert sql.table("t") == {("tea", 0, 20): (3,), ("tea", 50, 50): (1,)}


def test_a_windowed_table_is_read_again_as_a_stream_or_by_a_push_query(sql):
    sql.run(WINDOWED.format("TUMBLING (SIZE 1 SECOND)", "HAVING COUNT(*) = 1"))
    sql.run(
        "CREATE STREAM s (item STRING KEY, n BIGINT) WITH (kafka_topic='T', value_format='JSON', "
        "window_type='TUMBLING', window_size='1 SECOND');"
        "CREATE STREAM o AS SELECT item, WINDOWEND AS stop FROM s WHERE n > 0"
    )
    rows = sql.push("SELECT * FROM t EMIT CHANGES")
    sql.send("orders", 1, TEA, time=1500)
    sql.send("orders", 1, TEA, time=1600)
    assert sql.read("o") == [(("tea", 1000), (2000,))]
    assert rows == [("tea", 1000, 2000, 1), ("deleted", ("tea", 1000, 2000, None))]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("orders o JOIN payments p ON o.id = p.id", "needs WITHIN"),
        ("orders JOIN users WITHIN 1 DAY ON user = name", "Only a join of two streams"),
        ("users JOIN orders ON user = name", "Put the stream first"),
        ("orders FULL JOIN users ON user = name", "no FULL JOIN with a table"),
        ("orders JOIN users ON user = city", "whole primary key, which here is USERS.NAME"),
        ("orders JOIN users ON id = name", "ORDERS.ID is INTEGER and USERS.NAME is STRING"),
        ("orders JOIN users ON user > name", "one comparison with ="),
        ("orders JOIN users ON usr = name", "Did you mean USER?"),
        ("orders JOIN users ON UCASE(usr) = name", "Did you mean USER?"),
        ("orders JOIN payments WITHIN 1 DAY ON id = id", "Write ORDERS.ID or PAYMENTS.ID"),
        ("orders a JOIN orders b WITHIN 1 DAY ON a.id = b.id", "cannot be joined to itself"),
        ("users WINDOW SESSION (1 DAY)", "A WINDOW is for streams"),
        ("orders WINDOW TUMBLING (SIZE 0 DAYS)", "above zero"),
        ("orders WINDOW HOPPING (SIZE 1 DAY)", "needs an ADVANCE BY"),
        ("orders WINDOW HOPPING (SIZE 1 DAY, ADVANCE BY 1 SECOND)", "10,000 windows at most"),
        ("orders WINDOW TUMBLING (SIZE 2 DAYS, RETENTION 1 DAY)", "RETENTION must be at least"),
    ],
)
def test_refusals(sql, rest, message):
    with pytest.raises(SqlError) as caught:
        sql.select(f"SELECT COUNT(*) FROM {rest} EMIT CHANGES")
    assert message in str(caught.value)
