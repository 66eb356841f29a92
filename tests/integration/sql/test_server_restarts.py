"""What a server finds when it starts again."""

import pytest

from kafkalite.client.blocking import Admin
from tests.support.sql_server import Refused, on_thread
from tests.support.wait import wait_until

WORDS = """
    CREATE STREAM words (word STRING)
    WITH (KAFKA_TOPIC='words', VALUE_FORMAT='KAFKA', PARTITIONS=4);
    CREATE TABLE counts WITH (VALUE_FORMAT='JSON') AS
    SELECT word, COUNT(*) AS n FROM words GROUP BY word;
"""


def test_a_query_goes_on_after_a_restart_and_without_its_disk(kafka, state_dir):
    with on_thread(kafka.bootstrap_servers, "again_") as sql:
        sql.run(WORDS)
        kafka.seed("words", ["a", "b"])
        sql.until_rows("SELECT * FROM counts;", [["a", 1], ["b", 1]])
    for count in 2, 3:
        kafka.seed("words", ["a"])
        with on_thread(kafka.bootstrap_servers, "again_") as sql:
            assert sql.rows("SELECT n FROM counts WHERE word = 'a';") == [[count]]
        (state_dir / "sql").rename(state_dir / f"lost-{count}")


def test_a_failed_query_says_why_and_starts_again(kafka):
    with on_thread(kafka.bootstrap_servers, "fail_") as sql:
        sql.run(WORDS)
    with Admin(kafka.bootstrap_servers) as admin:
        admin.delete_topic("words")
    with on_thread(kafka.bootstrap_servers, "fail_") as sql:
        with pytest.raises(Refused, match="'words', which does not exist"):
            sql.rows("SELECT * FROM counts;")
        (query,) = sql.queries().values()
        assert query["state"] == "ERROR"
        assert "does not exist" in sql.explain(query["id"])["queryErrors"][0]["errorMessage"]
        kafka.create_topic("words", partitions=4)
        kafka.seed("words", ["a"])
        wait_until(lambda: sql.queries()[query["id"]]["state"] == "RUNNING")
        sql.until_rows("SELECT * FROM counts;", [["a", 1]])


def test_a_record_that_is_no_command_stops_only_new_commands(kafka):
    with on_thread(kafka.bootstrap_servers, "stray_") as sql:
        sql.run(WORDS)
    kafka.seed("_kl-sql-stray_-commands", {"note": "hello"})
    kafka.seed("words", ["a"])
    with on_thread(kafka.bootstrap_servers, "stray_") as sql:
        assert sql.rows("SELECT * FROM counts;") == [["a", 1]]
        with pytest.raises(Refused, match="of _kl-sql-stray_-commands is not a command"):
            sql.run("DROP TABLE counts;")
        kafka.seed("_kl-sql-stray_-commands", {"note": None})
        sql.run("DROP TABLE counts;")
