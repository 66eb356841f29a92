import contextlib
import socket
import uuid

import pytest

from kafkalite.client.blocking import Producer
from kafkalite.dashboard.sql.events import MAX_ROWS
from kafkalite.dashboard.sql.runs import MAX_RUNS, MAX_STATEMENTS
from kafkalite.local.ports import HOST
from kafkalite.web.server import url
from tests.support.commands import refusal
from tests.support.dashboard import Dashboard, kl_ui, write
from tests.support.wait import wait_until


@pytest.fixture
def make(full_dashboard):
    """Creates a stream or a table on a topic of the same name."""

    def create(kind, columns):
        name = f"T{uuid.uuid4().hex[:8].upper()}"
        settings = f"kafka_topic='{name}', value_format='JSON', partitions=1"
        full_dashboard.sql(f"CREATE {kind} {name} ({columns}) WITH ({settings});")
        return name

    return create


def outcome(dashboard, text):
    with dashboard.running_sql(text) as events:
        return list(events)[-1]


def rows_in(events):
    return (row for event in events if event["type"] == "rows" for row in event["rows"])


def queries_on(dashboard, name):
    return [
        each for each in dashboard.get("sql-catalogue")["queries"] if name in each["queryString"]
    ]


def fill(cluster, topic, count):
    with Producer(cluster.bootstrap) as producer:
        for number in range(count):
            producer.send(topic, b'{"n": %d}' % number)


def test_values_come_as_exact_and_visible_text(full_dashboard, make):
    name = make("STREAM", "big BIGINT, price DECIMAL(30, 2), word STRING, nothing INT")
    events = full_dashboard.sql(f"""
        DEFINE source = '{name}';
        INSERT INTO ${{source}}
            VALUES (9007199254740993, 12345678901234567890.10, 'a\u200bb', NULL);
        SELECT * FROM ${{source}} EMIT CHANGES LIMIT 1;""")
    (columns,) = (event for event in events if event["type"] == "columns")
    assert columns["names"] == ["BIG", "PRICE", "WORD", "NOTHING"]
    cells = ["9007199254740993", "12345678901234567890.10", "a\\u200bb", None]
    assert list(rows_in(events)) == [{"cells": cells}]


def test_a_push_query_shows_deletions_and_ends_with_its_page(platform, full_dashboard, make):
    name = make("TABLE", "id STRING PRIMARY KEY, n INT")
    with (
        full_dashboard.running_sql(f"SELECT * FROM {name} EMIT CHANGES;") as events,
        Producer(platform.bootstrap) as producer,
    ):
        rows = rows_in(events)
        producer.send(name, b'{"n": 1}', key=b"a").wait()
        assert next(rows) == {"cells": ["a", "1"]}
        producer.send(name, None, key=b"a").wait()
        assert next(rows) == {"cells": ["a", None], "is_deleted": True}
        assert len(queries_on(full_dashboard, name)) == 1
    wait_until(lambda: not queries_on(full_dashboard, name), "the query to end")


def test_a_push_query_that_is_terminated_does_not_stay_live(full_dashboard, make):
    name = make("STREAM", "n INT")
    with full_dashboard.running_sql(f"SELECT * FROM {name} EMIT CHANGES;") as events:
        (query,) = wait_until(lambda: queries_on(full_dashboard, name), "the query")
        full_dashboard.sql(f"TERMINATE `{query['id']}`;")
        assert [event["type"] for event in events] == ["begin", "columns", "done"]


def test_a_record_that_cannot_be_read_is_mentioned(platform, full_dashboard, make):
    name = make("STREAM", "n INT")
    write(platform.bootstrap, name, 1)
    notes = [
        each["text"]
        for each in full_dashboard.sql(f"SELECT * FROM {name};")
        if each["type"] == "note"
    ]
    assert f"{name}-0" in notes[0]


def test_a_long_answer_is_cut_and_says_so(platform, full_dashboard, make):
    name = make("STREAM", "n INT")
    fill(platform, name, 3000)
    pulled = full_dashboard.sql(f"SELECT * FROM {name};")
    assert [row["cells"] for row in rows_in(pulled)] == [[str(n)] for n in range(MAX_ROWS)]
    assert {"type": "note", "text": "It has more than these 500 rows."} in pulled

    *_, last, _ = pushed = full_dashboard.sql(f"SELECT * FROM {name} EMIT CHANGES LIMIT 3000;")
    assert (last["total"], last["rows"][-1]["cells"]) == (3000, ["2999"])
    assert all(len(event.get("rows", [])) <= MAX_ROWS for event in pushed)
    (printed,) = rows_in(full_dashboard.sql(f"PRINT '{name}' FROM BEGINNING LIMIT 1;"))
    assert '"n": 0' in printed["cells"][0]


def test_a_mistake_has_its_place_in_the_script_and_stops_it(full_dashboard, make):
    name = make("STREAM", "price INT")
    failure = outcome(
        full_dashboard, f"SHOW TABLES;\n  SELECT prise FROM {name};\nDROP STREAM {name};"
    )
    assert (failure["line"], failure["column"], "PRICE" in failure["message"]) == (2, 10, True)
    assert name in str(full_dashboard.get("sql-catalogue")["streams"])
    assert outcome(full_dashboard, "SHOW TABLES;\nSELECT 'a")["line"] == 2
    assert outcome(full_dashboard, "SET 'auto.offset.reset' = 'middle';")["type"] == "failure"
    assert "no statement" in outcome(full_dashboard, "-- nothing")["message"]
    assert "at most" in outcome(full_dashboard, "SHOW TABLES;" * (MAX_STATEMENTS + 1))["message"]


def test_without_the_token_only_statements_that_read_are_run(platform, make):
    name = make("STREAM", "n INT")
    flags = "--sql-server", platform.service_urls["sql"], "--token", "sesame"
    with kl_ui(platform.bootstrap, *flags) as dashboard:
        stranger, holder = Dashboard(dashboard.url), Dashboard(f"{dashboard.url}/#token=sesame")
        for text in (
            f"INSERT INTO {name} VALUES (1);",
            f"SHOW TABLES; /* SELECT */ drop stream {name};",
            f"CREATE STREAM copy AS SELECT * FROM {name};",
            "DEFINE verb = 'TERMINATE'; ${verb} ALL;",
            f"SET 'ksql.streams.commit.interval.ms' = '1'; SELECT * FROM {name};",
        ):
            with stranger.running_sql(text) as events:
                assert [each["message"] for each in events] == [
                    "Changes need the dashboard's token."
                ]
        foreign = {"Origin": "http://other.test"}
        assert holder.attempt("sql", {"text": f"DROP STREAM {name};"}, foreign)[0] == 403

        holder.sql(f"INSERT INTO {name} VALUES (2);")
        stranger.sql(f"EXPLAIN CREATE STREAM copy AS SELECT * FROM {name}; DESCRIBE {name};")
        assert list(rows_in(stranger.sql(f"SELECT * FROM {name};"))) == [{"cells": ["2"]}]
        assert queries_on(stranger, name) == []


def test_viewers_cannot_take_the_places_of_those_with_the_token(platform):
    with (
        socket.create_server((HOST, 0)) as silent,
        kl_ui(platform.bootstrap, "--sql-server", url(silent), "--token", "sesame") as dashboard,
        contextlib.ExitStack() as runs,
    ):

        def first_event(viewer):
            return next(runs.enter_context(viewer.running_sql("SHOW TABLES;")))["type"]

        assert [first_event(dashboard) for _ in range(MAX_RUNS + 1)][-2:] == ["begin", "failure"]
        assert first_event(Dashboard(f"{dashboard.url}/#token=sesame")) == "begin"


def test_a_login_to_the_server_needs_a_token_and_is_never_shown(platform):
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        address = url(closed).replace("//", "//alice:hunter2@")
        with kl_ui(platform.bootstrap, env={"KL_SQL_SERVER": address}) as dashboard:
            assert Dashboard(dashboard.url).attempt("sql", {"text": "SHOW TABLES;"})[0] == 401
            message = outcome(dashboard, "SHOW TABLES;")["message"]
            assert message.startswith(f"The SQL server at {url(closed)} does not answer")
        message = refusal(
            "kl-ui", "--bootstrap-server", platform.bootstrap, "--sql-server", address
        )
    assert ("KL_SQL_SERVER" in message, "hunter2" in message) == (True, False)
