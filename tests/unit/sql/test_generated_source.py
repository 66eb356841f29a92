"""No name or literal of a user's is in the Python that a query is compiled to."""

import re

import msgspec
import pytest

from kafkalite.sql._cases import run_case
from kafkalite.sql._cases.model import Case
from kafkalite.sql._expressions import Program
from tests.support.sql_expressions import BUILT_IN

STATEMENTS = """
CREATE STREAM s (`k{n}` STRING KEY, `a{n}` STRUCT<`f{n}` STRING>, `b{n}` ARRAY<INT>)
  WITH (KAFKA_TOPIC='zq', VALUE_FORMAT='JSON');
CREATE TABLE t (`id{n}` STRING PRIMARY KEY, `c{n}` DOUBLE)
  WITH (KAFKA_TOPIC='zqt', VALUE_FORMAT='JSON');
CREATE STREAM j AS SELECT `k{n}`, EXPLODE(TRANSFORM(`b{n}`, `x{n}` => `x{n}` + 98765)) `e{n}`,
    MAP('{t}' := STRUCT(`g{n}` := `a{n}`->`f{n}`))['{t}']->`g{n}` || '{t}' AS `h{n}`
  FROM s `s{n}` LEFT JOIN t ON `k{n}` = `id{n}`
  WHERE `k{n}` LIKE '{t}' OR `k{n}` IN ('{t}', 'k') AND IFNULL(`c{n}`, 0) < 98765.5;
CREATE TABLE out AS SELECT `h{n}`, SUM(CASE `k{n}` WHEN '{t}' THEN 0 ELSE `e{n}` END) AS `r{n}`
  FROM j GROUP BY `h{n}` HAVING MAX(`k{n}`) <> '{t}';
"""


@pytest.mark.parametrize("text", ["zq", "zq'\") or print(1) #\n\\", "zq{0}%s\u202e"])
def test_names_and_literals_stay_out_of_the_source(monkeypatch, text):
    sources, define = [], Program.define
    monkeypatch.setattr(Program, "define", lambda *a: sources.append(a[1]) or define(*a))
    record = {"topic": "zq", "key": "k", "value": {f"a{text}": {f"f{text}": "v"}, f"b{text}": [1]}}
    totals = [{"topic": "OUT", "key": f"v{text}", "value": {f"r{text}": 98766 * n}} for n in (1, 2)]
    statements = STATEMENTS.format(n=text, t=text.replace("'", "''"))
    case = {"name": "", "statements": [statements], "inputs": [record] * 2, "outputs": totals}

    assert run_case(msgspec.convert(case, Case), BUILT_IN) is None
    assert len(sources) > 5
    assert re.findall(r"(?i).*(?:zq|9876|['\"]).*", "\n".join(sources)) == []
