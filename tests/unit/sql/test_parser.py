from decimal import Decimal

import pytest

from kafkalite.sql import SqlError
from kafkalite.sql._syntax import expressions as e
from kafkalite.sql._syntax import statements as s
from kafkalite.sql._syntax.parser import parse, parse_expression, parse_statement
from kafkalite.sql._syntax.text import to_sql


def refusal(text, variables=None):
    with pytest.raises(SqlError) as caught:
        list(parse(text, variables))
    return str(caught.value)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("a + b * -c % 2", "A + ((B * (-C)) % 2)"),
        ("a - b - c", "(A - B) - C"),
        ("a OR b AND NOT c = 1", "A OR (B AND (NOT (C = 1)))"),
        ("a BETWEEN 1 AND 2 AND b", "(A BETWEEN 1 AND 2) AND B"),
        ("a || b + 1 != c", "CONCAT(A, B + 1) <> C"),
        ("-s.a->b[1]", "-S.A->B[1]"),
        ("f(x => x + 1, (a, b) => a)", "F((X) => X + 1, (A, B) => A)"),
        ("a not like 'x!%' escape '!'", "A NOT LIKE 'x!%' ESCAPE '!'"),
        ("case a when 1 then 'it''s' end", "CASE A WHEN 1 THEN 'it''s' END"),
        ("cast(a as map<string,array<int>>)", "CAST(A AS MAP<STRING, ARRAY<INT>>)"),
        ('`a``b` + "select" + size + array', "((`a``b` + `select`) + SIZE) + ARRAY"),
    ],
)
def test_operators_bind_in_sqls_order(written, meant):
    assert to_sql(parse_expression(written)) == meant


@pytest.mark.parametrize(
    ("written", "value"),
    [("1", 1), ("1.50", Decimal("1.50")), ("1e3", 1000.0), ("-9223372036854775808", -(2**63))],
)
def test_a_numbers_spelling_gives_its_type(written, value):
    assert parse_expression(written) == e.Literal(value)


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("list all topics", s.Show("ALL TOPICS", False)),
        ("show streams extended", s.Show("STREAMS", True)),
        ("describe extended a", s.Describe(s.Name("A"), True)),
        ("describe a extended", s.Describe(s.Name("A"), True)),
        ("describe connector", s.Describe(s.Name("CONNECTOR"), False)),
        ("describe tables", s.DescribeAll("TABLE", False)),
        ("describe function abs", s.DescribeFunction(s.Name("ABS"))),
        ("explain csas_a_1", s.Explain(s.Name("CSAS_A_1"))),
        ("print myTopic from beginning interval 2 limit 3", s.Print("myTopic", True, 2, 3)),
        ("terminate all", s.Control("TERMINATE", None)),
        ("pause q", s.Control("PAUSE", s.Name("Q"))),
        ("drop table if exists a delete topic", s.Drop("TABLE", s.Name("A"), True, True)),
        ("set 'a' = 'b'", s.Set("a", "b")),
        ("unset 'a'", s.Set("a", None)),
        ("define myName = ''", s.Define("myName", "")),
        ("run script 'a.sql'", s.RunScript("a.sql")),
    ],
)
def test_statements(text, statement):
    assert parse_statement(text) == statement


def test_a_querys_clauses():
    query = parse_statement(
        "SELECT a x FROM s LEFT OUTER JOIN t u WITHIN (1 SECOND, 2 MINUTES) GRACE PERIOD 3 HOURS "
        "ON a = b WINDOW HOPPING (SIZE 1 DAY, ADVANCE BY 5 MILLISECONDS, RETENTION 2 DAYS) "
        "WHERE c GROUP BY (a, b) HAVING d EMIT FINAL LIMIT 7"
    )
    [join] = query.joins
    assert (join.kind, join.relation.alias) == ("LEFT", "U")
    assert join.within == s.Within(1000, 120_000, 10_800_000)
    assert query.window == s.Window("HOPPING", 86_400_000, 5, 172_800_000, None)
    assert query.group_by == (e.Column("A"), e.Column("B"))
    assert (query.where, query.having) == (e.Column("C"), e.Column("D"))
    assert (query.emit, query.limit) == ("FINAL", 7)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_script_as_people_save_it(start, line_end):
    lines = [
        "-- a; comment",
        "SET 'a;'=';';;",
        "/* another;",
        "*/\u00a0SHOW\tstreams",
        "",
        "-- end",
    ]
    first, second = parse(start + line_end.join(lines))
    assert (first, second) == (s.Set("a;", ";"), s.Show("STREAMS", False))
    assert (first.at, second.at, second.text) == ((2, 1), (4, 4), "SHOW\tstreams;")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELCT a FROM b", "Line 1, column 1: Syntax error at SELCT. Did you mean SELECT?"),
        ("SELECT a\n  FORM b", "Line 2, column 3: Syntax error at FORM. Did you mean FROM?"),
        ("SELECT a,, b FROM c", "column 10: Syntax error: expected an expression but found ,."),
        ("SELECT a FROM", "column 14: Syntax error: expected a name but found the end of"),
        ("CREATE STREAM s (from INT)", "To use FROM as a name, put it in backquotes."),
        ("SELECT 'a FROM b", "Line 1, column 8: This string is never closed."),
        ("SELECT \u2018a\u2019 FROM b", "is a typographic quote"),
        ("SELECT a FROM b WINDOW SESSION (1 MINUT)", "Did you mean MINUTES?"),
        ("CREATE STREAM s WITH (format=json)", "Put the value of FORMAT in single quotes."),
        ("PRINT my-topic", "Put a topic's name in single quotes"),
        ("SELECT 9223372036854775808 FROM s", "does not fit in a BIGINT"),
        ("SELECT DISTINCT a FROM s", "SELECT DISTINCT is not supported."),
        ("create sink connector c with (a='b', 'a'=1)", "column 38: a is given twice."),
        ("ASSERT TOPIC t", "ASSERT is not supported."),
    ],
)
def test_an_error_has_its_place_and_its_cause(text, message):
    assert message in refusal(text)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("f(" * 101 + "1" + ")" * 101, "may nest 100 deep"),
        ("NOT " * 1000 + "a", "may nest 100 deep"),
        ("1" + "+1" * 1000, "may nest 100 deep"),
        ("CAST(a AS " + "ARRAY<" * 1000 + "INT" + ">" * 1000 + ")", "may nest 100 deep"),
        ("(" * 60_000, "50,000 words and symbols"),
        ("'" + "a" * 1_000_001 + "'", "1,000,000 characters"),
        ("1" * 1001, "1000 digits"),
    ],
    ids=range(7),
)
def test_limits(expression, message):
    assert message in refusal(f"SELECT {expression} FROM s")


def test_a_variable_stays_one_name_or_literal():
    variables = {"t": "orders", "text": "a' OR 'b", "two": "a, b"}
    [query] = parse("SELECT '${text}', '$${t}' FROM ${t}", variables)
    assert query.text == "SELECT 'a'' OR ''b', '${t}' FROM orders;"
    assert "must hold one name or one literal" in refusal("SELECT ${two} FROM s", variables)
    assert "Did you mean text?" in refusal("SELECT ${texts} FROM s", variables)
