import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kafkalite.sql import SqlError
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.parser import parse, parse_statement
from kafkalite.sql._syntax.secrets import masked
from kafkalite_cli.sql.source import Source

SECRET = "hunter2"
CREATE = f"""CREATE SINK CONNECTOR out WITH (
  'connector.class' = 'JdbcSink', -- 'old' = '{SECRET}',
  "connection.password" = '{SECRET}', topics = 'a');"""


def test_settings_keep_their_case_and_become_text():
    text = """create source connector if not exists `a-b` with
        ('connector.class'='X', "Key.1"='it''s', topics='${topic}', n=-1, r=0.50, on_=TRUE);"""
    pairs = {"connector.class": "X", "Key.1": "it's", "topics": "${topic}"}
    pairs |= {"n": "-1", "r": "0.50", "on_": "true"}
    expected = s.CreateConnector("SOURCE", s.Name("a-b"), tuple(pairs.items()), True)
    assert parse_statement(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("show connectors", s.ShowConnectors(None)),
        ("list sink connectors", s.ShowConnectors("SINK")),
        ("show connector plugins", s.ShowPlugins()),
        ("describe connector a", s.DescribeConnector(s.Name("A"))),
        ("describe connector extended", s.Describe(s.Name("CONNECTOR"), True)),
        ("drop connector if exists a", s.DropConnector(s.Name("A"), True)),
        ("drop stream connector", s.Drop("STREAM", s.Name("CONNECTOR"), False, False)),
    ],
)
def test_the_other_statements(text, expected):
    assert parse_statement(text) == expected


def test_only_the_keys_and_the_class_are_repeated():
    others = "DEFINE n = 'x'; SELECT connector, sink FROM a WHERE password = 'x';"
    assert masked(f"{CREATE}DEFINE db_password = '{SECRET}';{others}") == (
        "CREATE SINK CONNECTOR out WITH (\n  'connector.class' = 'JdbcSink', /* */\n"
        """  "connection.password" = '[string]', topics = '[string]');"""
        f"DEFINE db_password = '[string]';{others}"
    )


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, len(CREATE)), st.integers(0, 1), st.sampled_from(["", *"'\",=(` \n\u2019"]))
def test_no_slip_of_the_hand_shows_the_password(at, cut, typed):
    text = CREATE[:at] + typed + CREATE[at + cut :]
    shown = masked(text)
    try:
        shown += repr(list(parse(text)))
    except SqlError as error:
        shown += Source(text).explain(error)
    assert SECRET not in shown.lower()
