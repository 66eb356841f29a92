"""Push queries, pull queries and PRINT, on /query and /query-stream."""

import json
from collections import Counter
from decimal import Decimal
from functools import partial

import pytest
import trio

from kafkalite.client.blocking import Admin
from kafkalite.sql._server import push, transient
from kafkalite.streams._runtime.committer import Committer
from tests.support.sql_server import DELIMITED, EARLIEST, Refused, on_thread
from tests.support.wait import wait_until

CLICKS = """
    CREATE STREAM clicks (page STRING KEY, who STRING, n INT)
    WITH (KAFKA_TOPIC='clicks', VALUE_FORMAT='JSON', PARTITIONS=3);
"""
USERS = """
    CREATE SOURCE TABLE users (who STRING PRIMARY KEY, land STRING)
    WITH (KAFKA_TOPIC='users', VALUE_FORMAT='JSON', PARTITIONS=2);
"""


@pytest.fixture
def sql(kafka):
    with on_thread(kafka.bootstrap_servers, "test_") as client:
        client.run(CLICKS)
        yield client


def click(kafka, *clicks, **options):
    records = [(page, json.dumps({"who": who, "n": n})) for page, who, n in clicks]
    kafka.seed("clicks", records, **options)


def test_a_push_query_begins_with_its_header(sql, kafka):
    click(kafka, ("old", "ann", 1))
    with sql.follow("SELECT page, n * 2 AS twice FROM clicks EMIT CHANGES LIMIT 2;") as answer:
        assert answer.header["schema"] == "`PAGE` STRING, `TWICE` INTEGER"
        click(kafka, *[("new", "ann", n) for n in (2, 3, 4)])
        assert answer.take(2) == [["new", 4], ["new", 6]]
        assert list(answer) == [{"finalMessage": "Limit Reached"}]


def test_each_layout_of_an_answer(sql, kafka):
    click(kafka, ("a", "ann", 1), ("a", "bob", 2))
    for text in "SELECT n FROM clicks;", "SELECT n FROM clicks EMIT CHANGES LIMIT 2;":
        header, *rows, _ = sql.http.post(
            "/query", json={"ksql": text, "streamsProperties": EARLIEST}
        ).json()
        assert header["header"]["schema"] == "`N` INTEGER"
        assert rows == [{"row": {"columns": [1]}}, {"row": {"columns": [2]}}]
        body = {"sql": text, "properties": EARLIEST}
        lines = sql.http.post("/query-stream", json=body).text.splitlines()
        array = sql.http.post("/query-stream", json=body, headers={"Accept": "application/json"})
        for header, *rows in map(json.loads, lines), array.json():
            assert (header["columnNames"], header["columnTypes"]) == (["N"], ["INTEGER"])
            assert rows == [[1], [2]]
    body = {"sql": "SELECT ${what} FROM clicks LIMIT 1;", "sessionVariables": {"what": "who"}}
    assert sql.http.post("/query-stream", json=body).text.splitlines()[1] == '["ann"]'


def test_values_keep_their_digits_and_times_are_text(sql, kafka):
    click(kafka, ("a", "ann", 1))
    (row,) = sql.rows(
        "SELECT 12345678901234567890.120, FROM_UNIXTIME(5), TO_BYTES(who, 'utf8'), "
        "MAP(n := STRUCT(a := ARRAY[CAST('NaN' AS DOUBLE)])) FROM clicks;"
    )
    exact = Decimal("12345678901234567890.120")
    assert row == [exact, "1970-01-01T00:00:00.005", "YW5u", {"1": {"A": ["NaN"]}}]


def test_a_push_query_joins_and_regroups_and_leaves_nothing_behind(
    sql, kafka, state_dir, monkeypatch
):
    monkeypatch.setattr(transient, "_WRITE_BUFFER", 1000)
    monkeypatch.setattr(transient, "Inbox", partial(transient.Inbox, 10_000))
    sql.run(USERS.replace("SOURCE ", ""))
    users = {f"u{n}": json.dumps({"land": f"land{n % 7}"}) for n in range(200)}
    kafka.seed("users", users, partition=1, timestamps=[1] * 200)  # not where murmur2 puts them
    clicks = [(f"p{n % 11}", f"u{n % 200}", n) for n in range(3000)]
    click(kafka, *clicks)
    expected = Counter()
    for _, who, n in clicks:
        expected[f"land{int(who[1:]) % 7}"] += n
    text = """
        SELECT land, SUM(n) FROM clicks JOIN users ON clicks.who = users.who
        GROUP BY land EMIT CHANGES;
    """
    with Admin(kafka.bootstrap_servers) as admin:
        topics = admin.list_topics()
        with sql.follow(text, EARLIEST) as answer:
            assert answer.header["keyColumns"] == ["LAND"]
            totals = {}
            while totals != expected:
                ((land, total),) = answer.take(1)
                totals[land] = total
                assert total <= expected[land]
            assert sql.queries()[answer.header["queryId"]]["queryType"] == "PUSH"
            assert list(state_dir.glob("sql/push-queries/*/*/*.sqlite"))
        wait_until(lambda: not sql.queries(), "the query to end with its connection")
        assert (admin.list_topics(), admin.list_groups()) == (topics, {})
    assert not list(state_dir.glob("sql/push-queries/*/*/*"))


def test_a_replay_of_uneven_partitions_loses_nothing_as_late(sql, kafka):
    for partition, step in enumerate([1, 50, 1000]):
        times = range(0, 3000, step)
        click(kafka, *[("p", "ann", 1)] * len(times), partition=partition, timestamps=times)
    click(kafka, ("p", "bob", 1), partition=0, timestamps=[10_000])
    click(kafka, ("p", "bob", 1), partition=1, timestamps=[10_000])
    click(kafka, ("p", "bob", 1), partition=2, timestamps=[10_000])
    assert sql.rows(
        "SELECT who, WINDOWSTART, COUNT(*) FROM clicks WINDOW TUMBLING (SIZE 1 SECOND, "
        "GRACE PERIOD 0 SECONDS) WHERE who = 'ann' OR n = 1 GROUP BY who EMIT FINAL LIMIT 3;"
    ) == [["ann", start, 1021] for start in (0, 1000, 2000)]


def test_a_deleted_row_is_a_tombstone(sql, kafka):
    sql.run(USERS.replace("SOURCE ", ""))
    kafka.seed("users", {"old": '{"land": "no"}'})
    with sql.follow("SELECT * FROM users EMIT CHANGES;") as answer:
        kafka.seed("users", [("ann", '{"land": "fr"}'), ("ann", None)])
        assert next(answer) == {"row": {"columns": ["ann", "fr"]}}
        assert next(answer) == {"row": {"columns": ["ann", None], "tombstone": True}}


def test_ways_to_end_a_push_query(sql):
    text = "SELECT * FROM clicks EMIT CHANGES;"
    with sql.follow(text) as answer:
        closing = {"queryId": answer.header["queryId"]}
        assert sql.http.post("/close-query", json=closing).status_code == 200
        assert list(answer) == [{"finalMessage": "Query Completed"}]
    assert sql.http.post("/close-query", json=closing).status_code == 400
    with sql.follow(text) as answer:
        sql.run(f"TERMINATE {answer.header['queryId']};")
        assert list(answer) == [{"finalMessage": "Query Completed"}]
    with sql.follow(text) as answer:
        sql.run("DROP STREAM clicks;")
        with pytest.raises(Refused, match="The stream CLICKS has been dropped"):
            next(answer)


def test_new_partitions_are_not_silently_left_out(sql, kafka, monkeypatch):
    monkeypatch.setattr(transient, "_TOPIC_CHECK", 0.2)
    with sql.follow("SELECT * FROM clicks EMIT CHANGES;") as answer:
        with Admin(kafka.bootstrap_servers) as admin:
            admin.grow_topic("clicks", partitions=4)
        with pytest.raises(Refused, match="now has 4 partitions"):
            next(answer)


def test_a_reader_that_stops_holds_the_query_back_and_loses_nothing(sql, kafka, monkeypatch):
    flush, held = push.RowReply.flush, []

    async def measured(reply):
        held.append(reply.held_bytes)
        await flush(reply)

    monkeypatch.setattr(push.RowReply, "flush", measured)
    click(kafka, *[("p", "ann", n) for n in range(20_000)])
    text = "SELECT n, LPAD(who, 2000, '.') FROM clicks EMIT CHANGES LIMIT 20000;"
    with sql.follow(text, EARLIEST) as answer:
        assert sql.rows("SELECT n FROM clicks WHERE n = 19999;") == [[19999]]
        assert sum(held) < 20_000_000  # of 40 MB: the rest is not yet read from the topic
        assert [n for n, _ in answer.take(20_000)] == list(range(20_000))
    assert max(held) < 2_000_000


def test_records_that_give_much_are_taken_a_few_at_a_time(sql, kafka):
    click(kafka, *[("p", "ann", 100_000)] * 400)
    exploded = "SELECT EXPLODE(GENERATE_SERIES(1, n)) FROM clicks EMIT CHANGES LIMIT 2;"
    assert sql.rows(exploded) == [[1], [2]]
    assert len(sql.rows("SELECT RPAD(who, n, '.') FROM clicks;")) == 400  # 40 MB


def test_too_many_rows_at_once_end_the_query(sql, kafka, monkeypatch):
    monkeypatch.setattr(push, "MAX_HELD_BYTES", 2**20)
    click(kafka, ("p", "ann", 2000))
    with pytest.raises(Refused, match="over 1 MiB of rows at once"):
        sql.rows("SELECT EXPLODE(GENERATE_SERIES(1, n)), LPAD(who, 999, '.') FROM clicks;")


def test_a_push_query_logs_a_bad_record(sql, kafka):
    kafka.seed("clicks", ["{", '{"n": 1}'], partition=0)
    assert sql.rows("SELECT n FROM clicks;") == [[1]]
    sql.until_rows(
        "SELECT message->topic, message->offset FROM ksql_processing_log;", [["clicks", 0]]
    )


def test_a_client_may_ask_to_be_warned_of_bad_records(sql, kafka):
    kafka.seed("clicks", ['{"n": 1}', '{"n": "x"}', "{"], partition=0)
    body = {"ksql": "SELECT n FROM clicks;", "warnings": True}
    lines = sql.http.post("/query", json=body).json()
    first, last = (line["warning"]["message"] for line in lines if "warning" in line)
    assert first.startswith("Offset 1 of clicks-0 could not be read: ")
    assert last.startswith("In all, 2 errors")
    assert "warning" not in sql.http.post("/query", json=body | {"warnings": False}).text


def test_pull_queries_on_tables_and_windows(sql, kafka):
    clicks = [("a", "ann", 1), ("b", "ann", 2), ("a", "bob", 4), ("c", "ann", 8)]
    click(kafka, *clicks, timestamps=[100, 1100, 1200, 2500])
    sql.run(
        f"""{USERS}
        CREATE TABLE sums AS SELECT who, SUM(n) AS total FROM clicks GROUP BY who;
        CREATE TABLE seconds AS SELECT who, SUM(n) AS total FROM clicks
        WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY who;
        CREATE TABLE visits AS SELECT who, COUNT(*) AS total FROM clicks
        WINDOW SESSION (1 SECOND) GROUP BY who;
        """
    )
    sql.until_rows("SELECT * FROM sums;", [["ann", 11], ["bob", 4]])
    assert sql.rows("SELECT total FROM sums WHERE who IN ('bob', 'cy');") == [[4]]
    assert sql.rows("SELECT who FROM sums WHERE total > 5;") == [["ann"]]
    assert [len(sql.rows(f"SELECT * FROM sums LIMIT {n};")) for n in range(4)] == [0, 1, 2, 2]
    sql.until_rows(
        "SELECT * FROM seconds WHERE who = 'ann' AND WINDOWSTART >= 1000;",
        [["ann", 1000, 2000, 2], ["ann", 2000, 3000, 8]],
    )
    sql.until_rows(
        "SELECT * FROM visits WHERE who = 'ann';", [["ann", 100, 1100, 2], ["ann", 2500, 2500, 1]]
    )
    for partition, who in enumerate(["ann", "bob"]):  # wherever their producer put them
        kafka.seed("users", {who: '{"land": "fr"}', who * 2: '{"land": "de"}'}, partition=partition)
    sql.until_rows("SELECT land FROM users WHERE who IN ('ann', 'bob');", [["fr"], ["fr"]])
    with pytest.raises(Refused, match="A row cannot be worked out"):
        sql.rows("SELECT total / 0 FROM sums;")


def test_the_first_pull_query_sees_what_was_there_before_the_table(sql, kafka, monkeypatch):
    commit = Committer._commit

    async def heard_of_late(*arguments):  # The group's offsets then show before the stores do.
        ends = await commit(*arguments)
        await trio.sleep(0.15)
        return ends

    monkeypatch.setattr(Committer, "_commit", heard_of_late)
    click(kafka, *[(f"p{n}", f"u{n % 2}", 1) for n in range(2000)])
    sql.run(
        """
        CREATE STREAM some AS SELECT * FROM clicks WHERE who = 'u1';
        CREATE TABLE sums AS SELECT who, SUM(n) AS total FROM some GROUP BY who;
        """
    )
    assert len(sql.rows("SELECT * FROM some;")) == 1000
    assert sql.rows("SELECT * FROM sums;") == [["u1", 1000]]
    for n in range(1, 5):  # A fresh one sees what came before it, at any time.
        click(kafka, ("p", "u1", 1))
        text = "SELECT total FROM sums;" if n % 2 else "SELECT 1 FROM some;"
        lines = sql.http.post("/query-stream", json={"sql": text, "fresh": True}).text.splitlines()
        assert sum(json.loads(line)[0] for line in lines[1:]) == 1000 + n


def test_print(sql, kafka):
    values = ['{"a": 1}', "two\nlines\x1b", None, "skipped", b"\0\0\0\7"]
    kafka.seed("mixed", [("k", value) for value in values], timestamps=[1500] * 5)

    def lines(route, text):
        return sql.http.post(route, json={"sql": text}, headers=DELIMITED).text.split("\n")[1:-1]

    def line(value):
        return f"rowtime: 1970/01/01 00:00:01.500 Z, key: k, value: {value}, partition: 0"

    assert lines("/query", "PRINT mixed FROM BEGINNING LIMIT 2;") == [
        "Key format: KAFKA_STRING",
        "Value format: JSON",
        line('{"a": 1}'),
        "Value format: unknown",
        line("74 77 6f 0a 6c 69 6e 65 73 1b"),
    ]
    every_second = lines("/query-stream", "PRINT 'mixed' FROM BEGINNING INTERVAL 2 LIMIT 3;")
    assert every_second == [line('{"a": 1}'), line("<null>"), line(7)]
    with sql.http.stream("POST", "/query-stream", json={"sql": "PRINT mixed LIMIT 1;"}) as reply:
        kafka.seed("mixed", {"k": "two\nlines"}, timestamps=[1500])
        assert reply.read().decode().strip() == line(r"two\nlines")
    missing = sql.http.post("/query", json={"ksql": "PRINT mixd;"})
    assert "Did you mean mixed?" in missing.json()["message"]
