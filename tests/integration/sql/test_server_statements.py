"""The route /ksql: what statements do to the cluster, and what the server says of them."""

import pytest

from kafkalite.client import JSON, TEXT
from kafkalite.client.blocking import Admin
from kafkalite.registry import MemoryRegistry
from kafkalite.sql._server import freshness
from tests.support.sql_server import Refused, on_thread
from tests.support.wait import wait_until

ORDERS = """
    CREATE STREAM orders (id STRING KEY, item STRING, price INT)
    WITH (KAFKA_TOPIC='orders', VALUE_FORMAT='JSON', PARTITIONS=3);
"""
TOTALS = "CREATE TABLE totals AS SELECT item, SUM(price) AS total FROM orders GROUP BY item;"


@pytest.fixture
def registry():
    return MemoryRegistry()


@pytest.fixture
def sql(kafka, registry):
    with on_thread(kafka.bootstrap_servers, "test_", registry=registry) as client:
        yield client


@pytest.fixture
def admin(kafka):
    with Admin(kafka.bootstrap_servers) as client:
        yield client


def order(sql, item, price):
    assert sql.run(f"INSERT INTO orders VALUES ('{item}{price}', '{item}', {price});") == []


def test_a_query_writes_its_topic_and_is_described(sql, kafka):
    made, started = sql.run(ORDERS + TOTALS)
    assert made["commandId"] == "stream/`ORDERS`/create"
    assert made["@type"] == "currentStatus"
    assert started["commandSequenceNumber"] == made["commandSequenceNumber"] + 1
    id = started["commandStatus"]["queryId"]
    order(sql, "tea", 3)
    (record,) = kafka.wait_for_records("TOTALS", 1, key_serializer=TEXT, value_serializer=JSON)
    assert (record.key, record.value) == ("tea", {"TOTAL": 3})

    streams, tables, topics, described, extended = sql.run(
        "SHOW STREAMS; LIST TABLES; SHOW TOPICS; DESCRIBE orders; DESCRIBE totals EXTENDED;"
    )
    assert [each["name"] for each in streams["streams"]] == ["KSQL_PROCESSING_LOG", "ORDERS"]
    assert tables["tables"] == [
        {"type": "TABLE", "name": "TOTALS", "topic": "TOTALS", "isWindowed": False}
        | {"keyFormat": "KAFKA", "valueFormat": "JSON"}
    ]
    assert {topic["name"]: topic["replicaInfo"] for topic in topics["topics"]} == {
        "TOTALS": [1, 1, 1],
        "orders": [1, 1, 1],
        "test_ksql_processing_log": [1],
    }
    source = described["sourceDescription"]
    assert [(f["name"], f["schema"]["type"], f.get("type")) for f in source["fields"]] == [
        ("ID", "STRING", "KEY"),
        ("ITEM", "STRING", None),
        ("PRICE", "INTEGER", None),
    ]
    assert [query["id"] for query in source["readQueries"]] == [id]
    assert extended["sourceDescription"]["partitions"] == 3
    assert extended["sourceDescription"]["statistics"].startswith("processed: 2")

    assert sql.queries()[id]["sinks"] == ["TOTALS"]
    query = sql.explain(id)
    assert (query["state"], query["sources"]) == ("RUNNING", ["ORDERS"])
    assert query["ksqlHostQueryStatus"] == {sql.url: "RUNNING"}
    assert query["overriddenProperties"] == {"auto.offset.reset": "earliest"}
    assert "Read the stream ORDERS" in query["executionPlan"]
    assert "1 of the keys" in sql.explain("SELECT * FROM totals WHERE item = 'a'")["executionPlan"]
    (listing,) = sql.run("SHOW TOPICS EXTENDED;")
    assert {t["name"]: t["consumerGroupCount"] for t in listing["topics"]}["orders"] == 1
    assert f'sql_query_state{{query="{id}",state="RUNNING"}} 1' in sql.http.get("/metrics").text


def test_a_sink_keeps_records_for_as_long_as_its_source(sql, admin):
    sql.run(ORDERS.replace("PARTITIONS=3", "PARTITIONS=1, RETENTION_MS=123456789"))
    sql.run("CREATE STREAM copy AS SELECT * FROM orders;")
    assert admin.describe_configs("topic", "COPY")["COPY"]["retention.ms"].value == "123456789"


def test_other_listings(sql):
    entities = sql.run(
        """
        DEFINE size = '3'; SET 'ksql.streams.commit.interval.ms' = '50';
        CREATE TYPE point AS STRUCT<x DECIMAL(${size}, 1), tags ARRAY<STRING>>;
        SHOW TYPES; SHOW VARIABLES; SHOW PROPERTIES; SHOW FUNCTIONS; DESCRIBE FUNCTION lcase;
        SHOW ALL TOPICS; DESCRIBE STREAMS; SHOW QUERIES EXTENDED;
        """,
        {},
    )
    _, types, variables, properties, functions, function, topics, streams, queries = entities
    x, tags = types["types"]["POINT"]["fields"]
    assert x["schema"]["parameters"] == {"precision": 3, "scale": 1}
    assert tags["schema"]["memberSchema"]["type"] == "STRING"
    assert variables["variables"] == [{"name": "size", "value": "3"}]
    values = {each["name"]: each["value"] for each in properties["properties"]}
    assert (values["commit.interval.ms"], values["ksql.service.id"]) == ("50", "test_")
    assert {each["name"]: each["type"] for each in functions["functions"]}["SUM"] == "AGGREGATE"
    assert function["functions"][0]["returnType"] == "STRING"
    assert "_kl-sql-test_-commands" in [topic["name"] for topic in topics["topics"]]
    assert streams["sourceDescriptions"][0]["topic"] == "test_ksql_processing_log"
    assert queries["queryDescriptions"] == []
    assert sql.run("SHOW PROPERTIES;", {})[0]["overwrittenProperties"] == []


def test_a_mistake_anywhere_in_a_request_leaves_nothing_made(sql, admin):
    for mistake in "DROP STREAM ordres;", "INSERT INTO orders (prize) VALUES (1);", "SELCT;":
        with pytest.raises(Refused) as refused:
            sql.run(f"{ORDERS}{mistake}")
        body = refused.value.body
        assert (body["error_code"], body["line"], body["entities"]) == (40001, 4, [])
        assert "Did you mean" in body["message"]
    assert "orders" not in admin.list_topics()


def test_requests_that_are_refused(sql):
    def refusal(route, **options):
        reply = sql.http.post(route, **options)
        assert reply.status_code == reply.json()["error_code"] // 100
        return reply.json()["error_code"], reply.json()["message"]

    assert refusal("/ksql", json={"ksql": "PRINT x;"})[0] == 40002
    assert "reads no files" in refusal("/ksql", json={"ksql": "RUN SCRIPT 'a.sql';"})[1]
    assert "/ksql" in refusal("/query", json={"ksql": "SHOW TOPICS;"})[1]
    assert refusal("/query", json={})[0] == refusal("/ksql", content=b"{")[0] == 40000
    unknown = {"ksql": "SHOW TOPICS;", "streamsProperties": {"ksql.extension.dir": "."}}
    assert "no property ksql.extension.dir" in refusal("/ksql", json=unknown)[1]
    assert refusal("/ksql", json={"ksql": "SHOW TOPICS;"}, auth=("kl-sql", "guess"))[0] == 40100
    foreign = {"Origin": "http://example.test"}
    assert refusal("/ksql", json={"ksql": "SHOW TOPICS;"}, headers=foreign)[0] == 40300
    own = ORDERS.replace("'orders'", "'_kl-sql-test_-commands'").replace("=3", "=1")
    assert "server's own" in refusal("/ksql", json={"ksql": own})[1]
    log = "DROP STREAM ksql_processing_log DELETE TOPIC;"
    assert "needs the processing log" in refusal("/ksql", json={"ksql": log})[1]
    too_many = ORDERS.replace("PARTITIONS=3", "PARTITIONS=3, REPLICAS=2")
    assert "replica" in refusal("/ksql", json={"ksql": too_many})[1].lower()


def test_latest_is_the_moment_of_the_statement(sql):
    sql.run(ORDERS)
    order(sql, "before", 1)
    sql.run(f"{TOTALS} INSERT INTO orders VALUES ('1', 'after', 2);", {})
    sql.until_rows("SELECT * FROM totals;", [["after", 2]])


def warnings(sql):
    body = {"ksql": "SELECT * FROM totals;", "fresh": True, "warnings": True}
    lines = sql.http.post("/query", json=body).json()
    return [line["warning"]["message"] for line in lines if "warning" in line]


def test_pause_and_resume(sql, monkeypatch):
    id = sql.run(ORDERS + TOTALS)[1]["commandStatus"]["queryId"]
    order(sql, "tea", 1)
    sql.until_rows("SELECT * FROM totals;", [["tea", 1]])
    sql.run(f"PAUSE {id};")
    assert sql.queries()[id]["state"] == "PAUSED"
    order(sql, "tea", 2)
    wait_until(lambda: sql.explain(id)["lag"], "the order to be fetched")
    sql.run(TOTALS.replace("totals", "later"))
    sql.until_rows("SELECT * FROM later;", [["tea", 3]])
    assert sql.rows("SELECT * FROM totals;") == [["tea", 1]]
    assert warnings(sql) == [f"{id} is paused, so results may be out of date."]
    sql.run("RESUME ALL;")
    assert warnings(sql) == []
    monkeypatch.setattr(freshness, "_CATCH_UP", 0)
    assert "feed the table TOTALS are behind" in warnings(sql)[0]
    sql.until_rows("SELECT * FROM totals;", [["tea", 3]])


def test_a_replaced_query_keeps_its_state(sql):
    sql.run(ORDERS + TOTALS)
    order(sql, "tea", 1)
    sql.until_rows("SELECT * FROM totals;", [["tea", 1]])
    sql.run(TOTALS.replace("CREATE", "CREATE OR REPLACE").replace("GROUP", "WHERE price < 9 GROUP"))
    order(sql, "tea", 10)
    order(sql, "tea", 2)
    sql.until_rows("SELECT * FROM totals;", [["tea", 3]])


def test_drop_leaves_nothing_behind(sql, admin, registry, state_dir):
    sql.run(ORDERS)
    before = admin.list_topics()
    sql.run(TOTALS.replace("totals", "totals WITH (VALUE_FORMAT='AVRO')"))
    order(sql, "tea", 1)
    sql.until_rows("SELECT * FROM totals;", [["tea", 1]])
    assert registry.subjects() == ["TOTALS-value"]
    with pytest.raises(Refused, match="is used by CTAS_TOTALS"):
        sql.run("DROP STREAM orders;")
    sql.run("DROP TABLE totals DELETE TOPIC;")
    assert (admin.list_topics(), admin.list_groups(), registry.subjects()) == (before, {}, [])
    assert [path.name for path in (state_dir / "sql").iterdir()] == ["push-queries"]


def test_a_query_id_that_is_used_again_starts_afresh(sql, kafka):
    sql.run(ORDERS + ORDERS.replace("orders", "copy"))
    order(sql, "tea", 1)
    for count in 1, 2:
        sql.run("INSERT INTO copy WITH (QUERY_ID='mine') SELECT * FROM orders;")
        assert len(kafka.wait_for_records("copy", count)) == count
        sql.run("TERMINATE mine;")
        assert sql.queries() == {}


def test_a_bad_record_is_counted_and_logged_with_its_position(sql, kafka):
    id = sql.run(ORDERS + TOTALS)[1]["commandStatus"]["queryId"]
    kafka.seed("orders", ['{"item": "tea", "price": 2}', "not json"], partition=2)
    sql.until_rows(
        "SELECT logger, message->topic, message->partition, message->offset "
        "FROM ksql_processing_log;",
        [[f"processing.{id}", "orders", 2, 1]],
    )
    sql.until_rows("SELECT * FROM totals;", [["tea", 2]])
    assert sql.explain(id)["failed"] == 1


def test_inserts_stream(sql, kafka):
    sql.run(ORDERS)
    lines = [
        '{"target": "orders"}',
        '{"id": "1", "Item": "tea", "PRICE": 2, "ROWTIME": 5}',
        '{"id": "2", "price": "many"}',
        '{"id": "3"}',
    ]
    reply = sql.http.post("/inserts-stream", content="\r\n".join(lines))
    assert reply.text.splitlines()[0] == '{"status":"ok","seq":0}'
    wants_json = {"Accept": "application/json"}
    (failed,) = sql.http.post(
        "/inserts-stream", content=f"{lines[0]}\n{lines[2]}\n{lines[3]}", headers=wants_json
    ).json()
    assert (failed["status"], failed["seq"], failed["error_code"]) == ("error", 0, 40001)
    assert failed["message"].startswith("PRICE: ")
    assert sql.rows("SELECT ROWTIME, * FROM orders;") == [[5, "1", "tea", 2]]
    missing = sql.http.post("/inserts-stream", content='{"target": "order"}')
    assert "Did you mean ORDERS?" in missing.json()["message"]


def test_info_and_health(sql, kafka, admin):
    info = sql.http.get("/info").json()["KsqlServerInfo"]
    assert (info["kafkaClusterId"], info["ksqlServiceId"]) == (admin.describe_cluster().id, "test_")
    assert sql.http.get("/healthcheck").json()["isHealthy"]
    kafka.kill(1)
    reply = sql.http.get("/healthcheck")
    assert (reply.status_code, reply.json()["details"]["kafka"]) == (503, {"isHealthy": False})
