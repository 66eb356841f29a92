"""A statement is refused with its place, or is planned and then takes records without a crash.

An expression that parses is written as SQL that parses to the same tree.
"""

import functools

from kafkalite.sql import SqlError
from kafkalite.sql._engine import COMMANDS
from kafkalite.sql._planning.plans import PushQuery
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.parser import keywords, parse, parse_expression
from kafkalite.sql._syntax.text import to_sql
from kafkalite.sql._syntax.tokens import scan
from kafkalite.streams import TestDriver
from tests.fuzz.choices import Choices
from tests.support.sql_queries import SHOP, Sql

_COUNTS = "SELECT item, COUNT(*) n FROM orders WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY item"
_STATEMENTS = [
    "CREATE STREAM a (k INT KEY, m MAP<STRING, ARRAY<INT>>, d DECIMAL(4, 2), h BYTES HEADER('h'))"
    " WITH (kafka_topic='a', format='JSON', partitions=1, timestamp='k')",
    "CREATE STREAM a AS SELECT *, EXPLODE(ARRAY[id, 1]) FROM orders WHERE id > 0 PARTITION BY item",
    f"CREATE OR REPLACE TABLE counts AS {_COUNTS} HAVING COUNT(*) > 1 EMIT CHANGES",
    "CREATE TABLE a AS SELECT city, SUM(LEN(boss)) FROM users WHERE boss LIKE 'a%' GROUP BY city",
    "CREATE TABLE a AS SELECT * FROM users u LEFT JOIN people p ON u.boss = p.name",
    "SELECT * FROM users u FULL JOIN people p ON u.name = p.name EMIT CHANGES",
    "SELECT o.*, city FROM orders o FULL JOIN payments p WITHIN 1 HOUR GRACE PERIOD 1 SECOND"
    " ON o.id = p.id LEFT JOIN users ON user = name EMIT CHANGES LIMIT 1",
    "SELECT WINDOWEND, user, MAX(ROWTIME) FROM orders WINDOW SESSION (1 SECOND)"
    " GROUP BY user EMIT FINAL",
    "SELECT CASE WHEN id BETWEEN 1 AND 2 THEN -id END, STRUCT(a := item || 'x')->*,"
    " TRANSFORM(ARRAY[id], x => CAST(x AS STRING))[1] FROM orders EMIT CHANGES",
    "SELECT *, ROWTIME FROM counts WHERE item IN ('a', 'b') AND WINDOWSTART >= 0",
    "INSERT INTO payments SELECT id, amount AS paid FROM orders",
    "INSERT INTO orders (id, item, rowtime) VALUES (1, 'a', 2)",
    "ALTER STREAM orders ADD COLUMN a INT; DROP TABLE IF EXISTS counts DELETE TOPIC; PRINT a",
    f"EXPLAIN {_COUNTS} EMIT CHANGES; TERMINATE ALL; CREATE TYPE t AS STRUCT<a INT>",
]
_TOKENS = [[t.written for t in scan(text) if t.kind != "space"] for text in _STATEMENTS]
_ODD = ["'", "`", "/*", "--", "${a}", "\0", "\u00df", "\ud800", "'\ud800'", "1e999", "9" * 30, "0"]
_NAMES = "id user item amount paid name city boss n orders payments users people counts".split()  # noqa: SIM905
_NAMES += ["ROWTIME", "ROWOFFSET", "WINDOWSTART", "ROWKEY", "NULL", "1", "'a'", "COUNT(*)", "*"]


@functools.cache
def _shop():
    return Sql(
        f"{SHOP} CREATE TABLE counts AS {_COUNTS};"
        "CREATE SOURCE TABLE people (name STRING PRIMARY KEY, age INT) "
        "WITH (kafka_topic='people', value_format='JSON')"
    )


def _text(choices):
    tokens = list(choices.pick(_TOKENS))
    for _ in range(1 + choices.below(2)):
        at, other = choices.below(len(tokens)), choices.pick(_TOKENS)
        start = choices.below(len(other))
        match choices.below(6):
            case 0:
                tokens[at:at] = other[start : start + 1 + choices.below(6)]
            case 1:
                tokens[at : at + 1 + choices.below(4)] = [""]
            case 2:
                tokens[at] = choices.pick([*_ODD, *keywords(), choices.blob().decode("latin-1")])
            case _:  # This most often leaves a statement that parses.
                names = [index for index, token in enumerate(tokens) if token in _NAMES]
                tokens[choices.pick(names or [0])] = choices.pick(_NAMES)
    return " ".join(tokens)


def _feed(app, query):
    driver, shop = TestDriver(app), _shop()
    for source in query.sources * 2:
        if source.name in shop.engine.catalogue.sources and not source.window:
            full = [tuple("a" if str(t) == "STRING" else 1 for _, t in source.keys)]
            full.append(tuple("a" if str(t) == "STRING" else 1 for _, t in source.values))
            for key, value in (
                full,
                (None, full[1]),
                (full[0], (None,) * len(full[1])),
                (full[0], None),
            ):
                driver.send_bytes(source.topic, *shop.encode(source.name, key, value))
    driver.advance(10**6)


def _run(statement):
    shop = _shop()
    engine = shop.engine.copy()
    if isinstance(statement, COMMANDS):
        command, _ = engine.prepare(statement, {}, shop.topics)
        for query in filter(None, engine.apply(command).queries.values()):
            query.explain()
            _feed(query.app("a", shop.schemas, shop.log), query)
    elif isinstance(statement, s.Select):
        for item in statement.items:
            if isinstance(item, s.Item):
                assert parse_expression(to_sql(item.expression)) == item.expression
        if isinstance(query := engine.select(statement, {}), PushQuery):
            _feed(query.app("a", lambda *_: None, shop.schemas, shop.log), query)
        else:
            shop.pull(statement.text)
    elif isinstance(statement, s.Explain):
        engine.explain(statement, {}, shop.topics).explain()
    elif isinstance(statement, s.InsertValues):
        engine.insert(statement, {})


def check(data):
    text, log = _text(Choices(data)), _shop().log
    log.recent.clear()
    refusal = None
    try:
        for statement in parse(text):
            _run(statement)
    except SqlError as error:
        refusal = error
    except Exception as error:
        error.add_note(ascii(text))
        raise
    assert refusal is None or (refusal.at and str(refusal).encode()), text
    # Python's own words in the log would mean that the plan is at fault, and not the record.
    assert not [e for e in log.recent if "object" in e.message or "index" in e.message], text
