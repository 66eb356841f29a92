"""A connector that is run with no broker."""

import httpx

from kafkalite.client import Record
from kafkalite.connect import dry_run, read_source
from kafkalite.testing import Cluster


def file_source(tmp_path, text):
    (path := tmp_path / "in").write_text(text)
    return {"connector.class": "FileStreamSource", "file": str(path), "topic": "t"}


def test_a_source_is_read_from_given_offsets_until_it_is_idle(tmp_path):
    config = file_source(tmp_path, "1\n2\n") | {"batch.size": 1}
    first, second = read_source(config, idle=0)
    assert list(read_source(config, offsets=[(first.partition, first.offset)], idle=0)) == [second]


def test_a_sources_first_records_are_shown_as_kafka_would_get_them(tmp_path):
    cast = {"transforms": "c", "transforms.c.type": "Cast$Value", "transforms.c.spec": "int32"}
    config = file_source(tmp_path, "1\ntwo\n3\n4\n") | cast
    run = dry_run(config, worker={"value.converter.schemas.enable": False}, limit=3)
    assert run.encoded == [(None, b"1"), (None, b"3")]
    assert ["TRANSFORMATION (Cast$Value)" in bad for bad in run.bad] == [True]


def test_a_sink_is_not_written_to(tmp_path):
    config = {"connector.class": "FileStreamSink", "file": tmp_path / "out", "topics": "t"}
    records = [Record("t", 0, 7, 0, None, value, (), "CreateTime") for value in (b"[1]", b"{")]
    run = dry_run(config, records=records)
    assert ([record.value for record in run.records], len(run.bad)) == ([[1]], 1)
    assert list(tmp_path.iterdir()) == []


def test_no_schema_is_registered(tmp_path):
    with Cluster(1, services=["registry"]) as cluster:
        url = cluster.url("registry")
        avro = {"value.converter": "AvroConverter", "value.converter.schema.registry.url": url}
        ((_, value),) = dry_run(file_source(tmp_path, "a\n") | avro, limit=1).encoded
        assert value[5:] == b"\x02a"
        assert httpx.get(f"{url}/subjects", trust_env=False).json() == []
