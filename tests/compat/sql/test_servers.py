"""Real kl-sql-server processes: sharing a service id, and their settings."""

import json

import pytest

from kafkalite.client.blocking import Admin
from kafkalite.testing import Cluster
from tests.integration.sql.test_server_restarts import WORDS
from tests.support.commands import refusal, run
from tests.support.ports import free_port
from tests.support.sql_server import Refused, SqlClient, SqlProcess, on_thread
from tests.support.wait import wait_until

SHOUT = """
from kafkalite.sql.functions import scalar

@scalar
def shout(text: str) -> str:
    return text.upper() + "!"
"""


def test_two_servers_share_a_query_and_either_answers(kafka, tmp_path):
    words = [f"w{n}" for n in range(2500)]
    with (
        SqlProcess(kafka.bootstrap_servers, "two_", tmp_path) as first,
        SqlProcess(kafka.bootstrap_servers, "two_", tmp_path) as second,
    ):
        id = first.run(WORDS)[1]["commandStatus"]["queryId"]
        kafka.seed("words", words)

        def is_shared():
            tasks = [
                line for line in second.explain(id)["topology"].splitlines() if "words," not in line
            ]
            return all(sum(f"{it.url}, running" in t for t in tasks) == 2 for it in (first, second))

        wait_until(is_shared, "each server to hold half of the table", 60)
        for server in first, second:
            server.until_rows("SELECT * FROM counts;", [[word, 1] for word in words])
            for word in words[:8]:
                assert server.rows(f"SELECT n FROM counts WHERE word = '{word}';") == [[1]]
            assert len(server.rows("SELECT * FROM counts LIMIT 2000;")) == 2000
            with pytest.raises(Refused, match="cannot be worked out"):
                server.rows("SELECT n / 0 FROM counts WHERE word = 'w1';")

        first.stop()  # It hands its tasks over, so that nobody waits for its session to end.
        with Admin(kafka.bootstrap_servers) as admin:
            (group,) = admin.list_groups()
            assert len(admin.describe_group(group).members) == 1
            assert len(second.rows("SELECT * FROM counts;")) == len(words)
            second.run("DROP TABLE counts DELETE TOPIC;")
            assert not [topic for topic in admin.list_topics() if "COUNTS" in topic]
        first.start()
        assert first.queries() == {}


def test_a_missing_function_costs_only_what_calls_it(kafka, tmp_path):
    (tmp_path / "shout.py").write_text(SHOUT)
    loud = "CREATE STREAM loud AS SELECT SHOUT(word) AS word FROM words;"
    bootstrap = kafka.bootstrap_servers
    with SqlProcess(bootstrap, "f_", tmp_path / "state", ksql_extension_dir=tmp_path) as server:
        server.run(WORDS + loud + "CREATE STREAM louder AS SELECT * FROM loud;")
        kafka.seed("words", ["a"])
        server.until_rows("SELECT * FROM louder;", [["A!"]])
        with on_thread(bootstrap, "f_") as lacking:
            assert lacking.rows("SELECT * FROM counts;") == [["a", 1]]
            assert list(lacking.queries()) == ["CTAS_COUNTS_2"]
            assert lacking.http.get("/healthcheck").status_code == 503
            with pytest.raises(Refused, match="fails here: There is no function SHOUT"):
                lacking.run("CREATE TYPE t AS INT;")
            server.run("DROP STREAM louder; DROP STREAM loud;")
            assert lacking.run("CREATE TYPE t AS INT;")[0]["commandSequenceNumber"] == 7
            assert lacking.http.get("/healthcheck").json()["isHealthy"]
        assert list(server.run("SHOW TYPES;")[0]["types"]) == ["T"]


def test_ksqldbs_own_settings_start_a_daemon_on_loopback(kafka, tmp_path):
    port, file = free_port(), tmp_path / "ksql-server.properties"
    file.write_text(
        f"listeners=http://0.0.0.0:{port}\n"
        f"bootstrap.servers={kafka.bootstrap_servers}\n"
        "ksql.logging.processing.topic.auto.create=true\n"
        "ksql.streams.auto.offset.reset=earliest\n"
        "ksql.max.push.queries=1\n"
        "compression.type=snappy\n"
    )
    started = run("kl-sql-server", "-daemon", file)
    try:
        assert f"http://127.0.0.1:{port}" in started.stdout
        assert "compression.type has no effect" in started.stderr
        sql = SqlClient(f"http://127.0.0.1:{port}")
        sql.run(WORDS + "INSERT INTO words VALUES ('early');", {})
        with sql.follow("SELECT * FROM words EMIT CHANGES;") as answer:
            assert answer.take(1) == [["early"]]
            with pytest.raises(Refused, match=r"ksql\.max\.push\.queries"):
                sql.rows("SELECT * FROM words;")
    finally:
        run("kl-sql-server", "--stop", file)


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("listeners=http://127.0.0.1:0,http://0.0.0.0:0", "so it needs a login"),
        ("ksql.service.id=a/b", "1 to 50 letters"),
        ("auto.offset.reset=oldest", "must be earliest or latest"),
        ("ksql.extension.dir=missing.py", "missing.py cannot be loaded"),
        ("ksql.schema.registry.basic.auth.user.info=a:b", "every user can see"),
    ],
)
def test_bad_settings(kafka_session, setting, words):
    own = "--bootstrap-server", kafka_session.bootstrap_servers
    overrides = "--override=listeners=http://127.0.0.1:0", f"--override={setting}"
    assert words in refusal("kl-sql-server", *own, *overrides)


def test_a_secured_cluster_with_sql_and_its_registry():
    with Cluster(1, secure=True, services=["sql"]) as cluster:
        with pytest.raises(Refused, match="needs a name and a password"):
            SqlClient(cluster.url("sql")).run("SHOW STREAMS;")
        user = cluster.super_user
        sql = SqlClient(cluster.url("sql"), (user.name, user.password))
        sql.run(WORDS.replace("JSON", "AVRO") + "INSERT INTO words VALUES ('a');")
        sql.until_rows("SELECT * FROM counts;", [["a", 1]])
        printed = sql.http.post("/query", json={"ksql": "PRINT COUNTS FROM BEGINNING LIMIT 1;"})
        assert json.loads(printed.text.partition("value: ")[2].rpartition(",")[0]) == {"N": 1}
