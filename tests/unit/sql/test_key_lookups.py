"""A kept plan must be the one that the planner would make, or not be used."""

import pytest

from kafkalite.sql._catalogue.facts import TopicShape
from kafkalite.sql._engine import Engine
from kafkalite.sql._server.lookups import KeyLookups
from kafkalite.sql._syntax.parser import parse_statement

BY_BOTH = "SELECT n FROM t WHERE b = 1 AND a = 'x';"


def run(engine, text):
    topics = {"s": TopicShape(1, 1)}
    engine.apply(engine.prepare(parse_statement(text), {}, topics).command)


@pytest.fixture
def engine():
    engine = Engine()
    run(engine, "CREATE STREAM s (a STRING, b INT) WITH (KAFKA_TOPIC='s', FORMAT='JSON');")
    run(engine, "CREATE TABLE t AS SELECT a, b, COUNT(*) AS n FROM s GROUP BY a, b;")
    return engine


def after(engine, text):
    lookups, statement = KeyLookups(engine), parse_statement(text)
    assert lookups.find(text) is None
    lookups.remember(text, statement, engine.select(statement, {}))
    return lookups


def test_another_key_uses_the_same_plan(engine):
    text = "SELECT n\nFROM t WHERE b=2147483647 AND a='it''s; = 1' ; -- a = 'y'"
    found, planned = after(engine, BY_BOTH).find(text), engine.select(parse_statement(text), {})
    assert found.keys == planned.keys == [("it's; = 1", 2147483647)]
    assert found.columns == planned.columns


@pytest.mark.parametrize(
    "where",
    [
        "b = 2147483648 AND a = 'x'",
        "b = 1.5 AND a = 'x'",
        "b = '1' AND a = 'x'",
        "b = 1 AND a = 2",
        "b = 1 AND a = '${name}'",
        "b = 1 OR a = 'x'",
        "b = 1 AND a = 'x' LIMIT 0",
    ],
)
def test_other_queries_go_to_the_planner(engine, where):
    assert after(engine, BY_BOTH).find(f"SELECT n FROM t WHERE {where};") is None


@pytest.mark.parametrize(
    "text",
    [
        "SELECT n FROM t WHERE b = 1 AND a = 'x' AND n = 2;",
        "SELECT n FROM t WHERE b = 1 AND a = 'x' AND n > 2;",
        "SELECT n FROM t WHERE b = 1 AND a = 'x' AND b = 2;",
        "SELECT n FROM t WHERE b = 1 + 1 AND a = 'x';",
        "SELECT n = 3 FROM t WHERE b = 1 AND a = 'x';",
        "SELECT n FROM t WHERE b = 1;",
    ],
)
def test_a_query_that_says_more_or_less_is_not_kept(engine, text):
    assert after(engine, text).find(text) is None


def test_plans_go_when_the_catalogue_changes(engine):
    lookups = after(engine, BY_BOTH)
    assert lookups.find(BY_BOTH)
    run(engine, "DROP TABLE t;")
    assert lookups.find(BY_BOTH) is None
