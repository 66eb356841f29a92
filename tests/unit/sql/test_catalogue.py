"""Statements that define streams, tables and types, and that stop or replace queries."""

import re

import pytest

from kafkalite.sql import SqlError
from kafkalite.sql._catalogue.definitions import NewTopic
from kafkalite.sql._catalogue.facts import TopicShape
from kafkalite.sql._commands import Command
from kafkalite.sql._engine import Engine
from kafkalite.sql._settings import SETTINGS
from kafkalite.sql._syntax.parser import parse, parse_statement
from kafkalite.sql._syntax.statements import Select
from tests.support.generated_docs import DOCS
from tests.support.sql_queries import SHOP, Sql

COUNTS = "TABLE counts AS SELECT item, COUNT(*) AS n FROM orders {} GROUP BY item"


@pytest.fixture
def sql():
    return Sql(SHOP, partitions=3)


def test_a_declared_stream(sql):
    sql.run(
        "CREATE TYPE place AS STRUCT<city STRING>;"
        "CREATE STREAM s (k INT KEY, `at` place, h BYTES HEADER('x'))"
        "WITH (kafka_topic='s', format='JSON');"
        "ALTER STREAM s ADD COLUMN a INT ADD b DATE, ADD c TIME"
    )
    assert sql.source("s").schema == (
        "K INTEGER KEY, `at` STRUCT<`CITY` STRING>, H BYTES HEADER('x'), A INTEGER, B DATE, C TIME"
    )


def test_columns_come_from_the_registry(sql):
    sql.run("CREATE STREAM a WITH (format='AVRO') AS SELECT id, amount FROM orders")
    sql.run("CREATE STREAM b WITH (kafka_topic='A', format='AVRO')")
    assert sql.source("b").schema == "ROWKEY INTEGER KEY, AMOUNT INTEGER"


@pytest.mark.parametrize(
    ("statement", "topic"),
    [
        ("STREAM o AS SELECT * FROM orders", ("O", 3, 1, {"retention.ms": "5"})),
        (
            "STREAM o WITH (kafka_topic='x', partitions=2, replicas=3, retention_ms=9) "
            "AS SELECT * FROM orders",
            ("x", 2, 3, {"retention.ms": "9"}),
        ),
        (COUNTS.format(""), ("COUNTS", 3, 1, {"cleanup.policy": "compact"})),
        (
            COUNTS.format("WINDOW TUMBLING (SIZE 1 DAY, RETENTION 30 DAYS)"),
            ("COUNTS", 3, 1, {"cleanup.policy": "compact,delete", "retention.ms": "2592000000"}),
        ),
    ],
)
def test_a_sinks_topic_takes_after_its_sources(sql, statement, topic):
    topics = {"orders": TopicShape(3, 1, 5)}
    _, change = sql.engine.prepare(parse_statement(f"CREATE {statement}"), {}, topics)
    assert change.new_topic == NewTopic(*topic)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ("kafka_topic='order'", "There is no topic order. Did you mean orders?"),
        ("kafka_topic='orders', partitions=2", "exists, and has PARTITIONS=3"),
        ("kafka_topic='orders', retention_ms=2", "exists, and has RETENTION_MS=5"),
    ],
)
def test_a_topic_must_be_as_the_statement_says(properties, message):
    statement = parse_statement(f"CREATE STREAM s (a INT) WITH ({properties}, format='KAFKA')")
    with pytest.raises(SqlError, match=message):
        Engine().prepare(statement, {}, {"orders": TopicShape(3, 1, 5)})


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE STREAM orders AS SELECT * FROM orders", "column 15: The stream ORDERS already"),
        ("CREATE TABLE t (a INT) WITH (kafka_topic='t', format='JSON')", "needs a PRIMARY KEY"),
        ("CREATE STREAM s (a INT) WITH (kafka_topik='t')", "Did you mean KAFKA_TOPIC?"),
        ("CREATE STREAM s (a INT) WITH (kafka_topic='t', format='JSN')", "Did you mean JSON?"),
        ("CREATE STREAM s (a STRNG) WITH (kafka_topic='t')", "Did you mean STRING?"),
        ("CREATE STREAM s (rowtime INT) WITH (kafka_topic='t')", "ROWTIME is a reserved name"),
        ("CREATE STREAM s WITH (timestamp='item') AS SELECT * FROM orders", "ITEM is STRING"),
        ("CREATE TABLE t AS SELECT * FROM orders", "gives a stream, and not a table"),
        ("CREATE STREAM `a b` AS SELECT * FROM orders", "Give one with KAFKA_TOPIC"),
        ("CREATE STREAM s WITH (kafka_topic='orders') AS SELECT * FROM orders", "which it reads"),
        ("DROP STREAM ordrs", "column 13: There is no stream ORDRS. Did you mean ORDERS?"),
        ("DROP TABLE orders", "ORDERS is a stream, not a table"),
        ("CREATE STREAM s AS SELECT * FROM orders; DROP STREAM orders", "is used by CSAS_S_3"),
        ("CREATE STREAM s AS SELECT * FROM orders; TERMINATE csas_s", "Did you mean CSAS_S_3?"),
        ("CREATE TYPE int AS STRING", "already exists"),
        ("SET 'auto.offset.rest' = 'earliest'", "Did you mean auto.offset.reset?"),
        ("SET 'auto.offset.reset' = 'first'", "must be earliest or latest"),
        ("INSERT INTO orders (id, amont) VALUES (1, 2)", "Did you mean AMOUNT?"),
        ("INSERT INTO orders VALUES (1)", "Give one value for each of"),
        ("INSERT INTO orders (amount) VALUES ('many')", "'many'"),
        ("INSERT INTO users (city) VALUES ('a')", "needs its PRIMARY KEY"),
        ("INSERT INTO users SELECT * FROM users", "only into a stream"),
        ("INSERT INTO payments SELECT * FROM orders", "but the query gives"),
    ],
)
def test_refusals(sql, script, message):
    with pytest.raises(SqlError) as caught:
        sql.run(script)
    assert message in str(caught.value)
    assert caught.value.at


def test_if_exists_and_if_not_exists_change_nothing(sql):
    for text in (
        "CREATE STREAM IF NOT EXISTS orders AS SELECT * FROM payments",
        "DROP TABLE IF EXISTS nothing",
        "DROP TYPE IF EXISTS nothing",
    ):
        assert sql.run(text).is_empty


def test_a_query_is_paused_terminated_and_dropped(sql):
    sql.run("CREATE STREAM a AS SELECT * FROM orders; CREATE STREAM b AS SELECT * FROM orders")
    assert sql.run("PAUSE csas_a_3").queries["CSAS_A_3"].paused
    assert not sql.run("RESUME ALL").queries["CSAS_A_3"].paused
    assert sql.run("TERMINATE csas_a_3").queries == {"CSAS_A_3": None}
    change = sql.run("DROP STREAM b DELETE TOPIC")
    assert (change.queries, change.deleted_topic) == ({"CSAS_B_4": None}, "B")
    assert set(sql.engine.catalogue.sources) == {"ORDERS", "PAYMENTS", "USERS", "A"}


def test_types_cannot_double_with_each_statement(sql):
    script = "".join(f"CREATE TYPE t{n + 1} AS STRUCT<a t{n}, b t{n}>;" for n in range(40))
    with pytest.raises(SqlError, match="10,000 parts"):
        sql.run(f"CREATE TYPE t0 AS INT; {script}")


def test_inserted_values_and_an_inserting_query_reach_the_stream(sql):
    sql.run(
        "CREATE STREAM money (id INT KEY, paid BIGINT) WITH (kafka_topic='m', format='AVRO');"
        "INSERT INTO money WITH (query_id='mine') SELECT * FROM payments;"
        "INSERT INTO payments VALUES (1, 2 + 3);"
        "INSERT INTO money (paid, rowtime) VALUES (7, 1000)"
    )
    assert sql.read("money") == [(1, (5,)), (None, (7,))]
    assert list(sql.engine.catalogue.queries) == ["MINE"]


def test_a_replaced_query_keeps_its_state(sql):
    sql.run("CREATE " + COUNTS.format(""))
    sql.send("orders", 1, ("ann", "tea", 1))
    sql.run("CREATE OR REPLACE " + COUNTS.format("WHERE amount > 1").replace(" n ", " n, 'x' x "))
    sql.send("orders", 2, ("ann", "tea", 1))
    sql.send("orders", 3, ("ann", "tea", 2))
    assert sql.read("counts") == [("tea", (1, None)), ("tea", (2, "x"))]


def test_a_replaced_table_gains_a_column(sql):
    sql.run("CREATE TABLE t AS SELECT name, city FROM users")
    sql.send("users", "ann", ("Oslo", None))
    sql.run("CREATE OR REPLACE TABLE t AS SELECT name, city, 1 AS one FROM users WHERE city > 'A'")
    sql.send("users", "bo", ("Rome", None))
    assert sql.pull("SELECT * FROM t") == [("ann", "Oslo", None), ("bo", "Rome", 1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("COUNT(*)", "COUNT(amount)", "the new query would store"),
        (" n ", " m ", "Columns can only be added at the end"),
        ("GROUP", "WINDOW SESSION (1 HOUR) GROUP", "window of the table COUNTS cannot change"),
    ],
)
def test_a_replacement_that_does_not_fit_the_state_is_refused(sql, old, new, message):
    sql.run("CREATE " + COUNTS.format(""))
    with pytest.raises(SqlError, match=message):
        sql.run("CREATE OR REPLACE " + COUNTS.format("").replace(old, new))


def test_stored_commands_give_the_same_catalogue_with_no_cluster_or_registry(sql):
    sql.run(
        "DEFINE name = 'b'; SET 'ksql.output.topic.name.prefix' = 'x-';"
        "CREATE STREAM a WITH (format='AVRO') AS SELECT * FROM orders;"
        "CREATE STREAM ${name} WITH (kafka_topic='x-A', format='AVRO');"
        "CREATE STREAM c AS SELECT * FROM b WHERE item <> '${other}'"
    )
    engine = Engine()
    for command in sql.commands:
        engine.apply(Command.decode(command))
    assert engine.catalogue.sources == sql.engine.catalogue.sources
    assert list(engine.catalogue.queries) == ["CSAS_A_3", "CSAS_C_5"]


@pytest.mark.parametrize("data", [b"", b"[]", b'{"version": 2}', b'{"version": 1}'])
def test_a_command_that_cannot_be_read_is_refused(data):
    with pytest.raises(SqlError, match="A stored command"):
        Command.decode(data)


def test_explain_lists_the_steps_and_their_state(sql):
    statement = parse_statement("EXPLAIN CREATE " + COUNTS.format("WHERE amount > 1"))
    assert sql.engine.explain(statement, {}, sql.topics).explain().splitlines() == [
        "Write the table COUNTS to the topic COUNTS",
        "  Select ORDERS.ITEM, COUNT(*) AS N",
        "    Aggregate COUNT(*) by ORDERS.ITEM [state: groups]",
        "      Filter by ORDERS.AMOUNT > 1",
        "        Read the stream ORDERS from the topic orders",
    ]


def test_the_manuals_statements_run_and_it_lists_every_property():
    page, sql = (DOCS / "sql/language.md").read_text(), Sql()
    sql.run(sql.log.create_statement())
    for statement in parse("".join(re.findall(r"```sql\n(.*?)```", page, re.DOTALL))):
        (sql.select if isinstance(statement, Select) else sql.run)(statement.text)
    assert sql.pull("SELECT * FROM spent") == [("ann", 450, 4)]
    assert [name for name in SETTINGS if f"| `{name}` |" not in page] == []


def test_a_query_says_if_its_topic_is_left_from_a_dropped_stream():
    sql, create = Sql(SHOP), "STREAM copy AS SELECT * FROM payments;"
    scripts = (
        f"CREATE {create}",
        f"CREATE OR REPLACE {create}",
        f"DROP STREAM copy; CREATE {create}",
    )
    says = ["topic COPY was there already" in sql.run(script).message for script in scripts]
    assert says == [False, False, True]
