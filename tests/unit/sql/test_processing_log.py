"""No record that a query cannot handle goes without a trace."""

import pytest

from tests.support.sql_queries import SHOP, Sql


@pytest.fixture
def sql():
    return Sql(SHOP)


def positions(sql):
    return [(entry.stage, entry.topic, entry.offset) for entry in sql.log.recent]


def test_an_unreadable_record_is_counted_and_can_be_queried_in_the_log(sql):
    sql.run(f"CREATE STREAM s AS SELECT * FROM payments; {sql.log.create_statement()}")
    rows = sql.push(
        "SELECT logger, message->topic, message->partition, message->offset, "
        "message->deserializationError->errorMessage FROM ksql_processing_log EMIT CHANGES"
    )
    key = b"\0\0\0\1"
    for record in (key, b"{"), (key, b'{"paid": 1}'), (b"short", b"{}"), (key, b'{"paid": "x"}'):
        sql.driver.send_bytes("payments", *record)
    assert sql.read("s") == [(1, (1,))]
    assert sql.log.counts == {"CSAS_S_3": 3}
    assert [row[:4] for row in rows] == [
        ("processing.CSAS_S_3", "payments", 0, n) for n in (0, 2, 3)
    ]
    assert "4 bytes" in rows[1][4]


@pytest.mark.parametrize(("is_on", "copy"), [("false", None), ("true", "[1]")])
def test_the_log_has_a_copy_of_the_record_only_if_that_is_asked_for(sql, is_on, copy):
    sql.run(
        f"SET 'ksql.logging.processing.rows.include' = '{is_on}';"
        f"CREATE STREAM s AS SELECT * FROM payments; {sql.log.create_statement()}"
    )
    error = "message->deserializationError"
    rows = sql.push(
        f"SELECT {error}->topic, {error}->cause, ENCODE({error}->recordB64, 'base64', 'utf8') "
        "FROM ksql_processing_log EMIT CHANGES"
    )
    sql.driver.send_bytes("payments", None, b"[1]")
    assert rows == [("payments", ["'[1]' cannot be read as an object with named fields"], copy)]


def test_a_query_that_fails_on_the_log_does_not_feed_it(sql):
    sql.run(
        f"CREATE STREAM s AS SELECT * FROM payments; {sql.log.create_statement()}"
        "CREATE STREAM loop AS SELECT 1 / (time - time) AS x FROM ksql_processing_log"
    )
    sql.driver.send_bytes("payments", None, b"{")
    assert sql.log.counts == {"CSAS_S_3": 1, "CSAS_LOOP_5": 1}


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("id, 6 / paid FROM payments", [(0, 3), (1, None), (2, 2)]),
        ("id, ARRAY[6 / paid] FROM payments", [(0, [3]), (1, [None]), (2, [2])]),
        ("id FROM payments WHERE 6 / paid > 0", [(0,), (2,)]),
        ("SUM(6 / paid) FROM payments GROUP BY id", [(3,), (0,), (2,)]),
        ("COUNT(*) FROM payments GROUP BY 6 / paid", [(1,), (1,)]),
        ("id FROM payments GROUP BY id HAVING 6 / SUM(paid) > 0", [(0,), (2,)]),
        ("id FROM payments PARTITION BY 6 / paid", [(0,), (1,), (2,)]),
        ("EXPLODE(GENERATE_SERIES(3, 6 / paid, 1 - 2)) FROM payments", [(3,), (3,), (2,)]),
        (
            "id FROM payments LEFT JOIN users ON CAST(6 / paid AS STRING) = name",
            [(0,), (1,), (2,)],
        ),
    ],
)
def test_an_expression_that_fails_is_null_and_is_logged_with_its_record(sql, query, rows):
    found = sql.push(f"SELECT {query} EMIT CHANGES")
    sql.driver.send_many([("payments", (id,), (paid,), 0) for id, paid in enumerate([2, 0, 3])])
    assert found == rows
    assert (positions(sql), sql.failures) == ([("process", "payments", 1)], ["division by zero"])


@pytest.mark.parametrize(
    ("query", "source", "key", "value", "message"),
    [
        ("COUNT(*) FROM payments GROUP BY id", "payments", None, (1,), "GROUP BY value is NULL"),
        ("COUNT(*) FROM payments GROUP BY paid", "payments", 1, (None,), "GROUP BY value is NULL"),
        ("* FROM users", "users", None, ("Oslo", None), "has no key"),
        ("* FROM timed", "timed", None, (None,), "TIMESTAMP column T is NULL"),
        ("* FROM timed", "timed", None, (-1,), "before 1970"),
    ],
)
def test_a_row_that_is_left_out_is_logged(sql, query, source, key, value, message):
    sql.run(
        "CREATE STREAM timed (t BIGINT) WITH (kafka_topic='timed', format='JSON', timestamp='t')"
    )
    rows = sql.push(f"SELECT {query} EMIT CHANGES")
    sql.send(source, key, value)
    [entry] = sql.log.recent
    assert (rows, entry.topic, entry.offset) == ([], source, 0)
    assert message in entry.message


def test_a_row_that_cannot_be_written_is_logged(sql):
    sql.run(
        "CREATE STREAM s WITH (value_format='PROTOBUF') AS SELECT id, ARRAY[paid] a FROM payments"
    )
    sql.send("payments", 1, (None,))
    sql.send("payments", 2, (5,))
    assert (sql.read("s"), positions(sql)) == ([(2, ([5],))], [("encode", "payments", 0)])


def test_a_registry_that_is_down_costs_no_record(sql, monkeypatch):
    sql.run(
        "CREATE STREAM a (n INT) WITH (kafka_topic='a', value_format='AVRO');"
        "CREATE STREAM b WITH (value_format='JSON') AS SELECT * FROM a"
    )
    _, value = sql.encode("a", None, (1,))

    def fail(*_):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(sql.schemas, "schema", fail)
        with pytest.raises(ConnectionError):
            sql.driver.send_bytes("a", None, value)
    sql.driver.restart()
    assert (sql.read("b"), sql.failures) == ([(None, (1,))], [])
