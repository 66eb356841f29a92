"""How the shell and the dashboard cut a script, and find a server's errors in it."""

import pytest

from kafkalite.sql import SqlError
from kafkalite.sql._remote.script import Session, steps


def test_settings_and_variables_hold_for_later_statements():
    script = """SET 'ksql.streams.auto.offset.reset' = 'earliest'; DEFINE t = 'a';
        SELECT ';${t}' FROM ${t} EMIT CHANGES; UNSET 'auto.offset.reset'; DROP STREAM ${t}"""
    _, _, query, _, drop = steps(script, {})
    assert query.text == "SELECT ';a' FROM a EMIT CHANGES;"
    assert query.properties == {"auto.offset.reset": "earliest"}
    assert (query.is_endless, query.only_reads) == (True, True)
    assert (drop.text, drop.properties, drop.only_reads) == ("DROP STREAM a;", {}, False)


def test_a_setting_that_is_refused_does_not_hold():
    session = Session({})
    next(session.steps("SET 'a' = 'b';"))
    assert session.properties == {}


@pytest.mark.parametrize(
    ("message", "located"),
    [
        ("Line 1, column 21: No x.", ("No x.", 2, 16)),
        ("line 2:6: No s.", ("No s.", 3, 6)),
        ("Line 2, column 7: Too short.", ("Too short.", 3, 7)),
        ("The topic is gone.", ("The topic is gone.", 2, 3)),
    ],
)
def test_an_error_is_found_again_past_a_variable(message, located):
    _, step = steps("DEFINE v = 'a_long_name';\n  SELECT ${v}, x\nFROM s;", {})
    assert step.locate(message) == located


def test_a_setting_needs_quotes():
    with pytest.raises(SqlError, match="Line 2, column 1: Write it as SET 'name' = 'value';"):
        list(steps("SHOW TOPICS;\nSET a = b;", {}))
