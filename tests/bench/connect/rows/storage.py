"""The S3 and HDFS sinks against a plain loop: read the topic, make a file, and store it."""

import io
import uuid

import msgspec

from kafkalite.client.blocking import Consumer, Producer
from tests.bench import results, usage
from tests.bench.connect.stage import BulkCopy, Stage, speed_row
from tests.support.history import Violation
from tests.support.storage.readers import read

_RECORDS = 400_000
_FILES = 20  # in a round
_BYTES = "org.apache.kafka.connect.converters.ByteArrayConverter"
_FIELDS = {"id": "long", "customer": "long", "price": "double", "note": "string"}


def _fill(stage, count, line=b'{"id":%d,"customer":%d,"price":%d.25,"note":"order %032d"}'):
    topic = stage.cluster.create(1)
    with Producer(stage.cluster.bootstrap) as producer:
        for start in range(0, count, 10_000):
            numbers = range(start, min(count, start + 10_000))
            producer.send_many(topic, [line % (n, n % 977, n % 100, n) for n in numbers])
    return topic


def _lines(values):
    return b"\n".join([*values, b""])


def _json(values):
    return msgspec.json.Encoder().encode_lines(map(msgspec.json.decode, values))


def _parquet(values):
    import pyarrow.parquet

    table = pyarrow.Table.from_pylist(list(map(msgspec.json.decode, values)))
    pyarrow.parquet.write_table(table, out := io.BytesIO())
    return out.getvalue()


def _avro(values):
    import fastavro

    fields = [{"name": name, "type": ["null", kind]} for name, kind in _FIELDS.items()]
    schema = {"type": "record", "name": "Order", "fields": fields}
    fastavro.writer(out := io.BytesIO(), schema, map(msgspec.json.decode, values))
    return out.getvalue()


_FORMATS = {
    "bytes": ({"format.class": "ByteArrayFormat", "value.converter": _BYTES}, _lines),
    "JSON": ({"format.class": "JsonFormat"}, _json),
    "Parquet": ({"format.class": "ParquetFormat"}, _parquet),
    "Avro": ({"format.class": "AvroFormat"}, _avro),
}


def _race(stage, worker, topic, count, format, new_store, library, put):
    """`put(name, data)` stores one of the plain loop's files."""
    settings, make_file = _FORMATS[format]
    size, stores = count // _FILES, []

    def play(worker):
        stores.append(store := new_store())
        config = store.settings() | settings | {"topics": topic, "flush.size": str(size)}
        with worker.connector(config) as name:
            return worker.follow(name, lambda: stage.committed(name), count)

    def copy():
        values, done = [], 0
        with Consumer(stage.cluster.bootstrap, offset_reset="earliest") as consumer:
            consumer.assign([(topic, 0)])
            while done < count:
                for batch in consumer.poll_batches(timeout=1, max_records=size - len(values)):
                    values += [record.value for record in batch.records]
                if len(values) == size:
                    put(f"copy/{uuid.uuid4().hex}", make_file(values))
                    values, done = [], done + size
        return done

    played = stage.race([worker, BulkCopy(library, copy)], play)
    rows = (row for name, data in stores[-1].files().items() for row in read(name, data))
    ids = [(msgspec.json.decode(row) if format == "bytes" else row)["id"] for row in rows]
    if ids != list(range(count)):
        raise Violation(f"the {format} files have other records than the topic")
    return played


def s3(arena):
    from tests.support.storage.seaweedfs import seaweedfs

    with Stage(arena) as stage:
        server = stage.enter_context(seaweedfs(stage.cluster.directory / "seaweedfs"))
        client, count = server.bucket().client(), stage.size(_RECORDS)
        race = (stage, stage.worker(), _fill(stage, count), count)

        def put(name, data):
            client.put(name, data, use_multipart=False)

        played = {
            format: _race(*race, format, server.bucket, "obstore", put)
            for format in ("bytes", "JSON", "Parquet")
        }
    for format, rounds in played.items():
        yield speed_row(f"S3 sink, {format}, {count:,} records", rounds, at_least=0.5)


def memory(arena):
    from tests.support.storage.seaweedfs import seaweedfs

    with Stage(arena) as stage:
        server = stage.enter_context(seaweedfs(stage.cluster.directory / "seaweedfs"))
        few, many = (_peak(stage, server, n) for n in (100_000, stage.size(10_000_000)))
    yield results.ratio("Connect: S3 sink, memory as it grows", "MB", many, few, at_most=1.3)


def _peak(stage, server, count):
    """A new worker's peak memory."""
    topic, worker = _fill(stage, count, b"%d,%d,%d,%d"), stage.worker()
    config = server.bucket().settings() | {"topics": topic, "flush.size": "10000"}
    processes = worker.processes()
    with (
        usage.sampling(lambda: usage.resident_mb(processes)) as memory,
        worker.connector(config | _FORMATS["bytes"][0]) as name,
    ):
        for tenth in range(1, 11):  # Each wait has a time limit.
            worker.wait("to copy", lambda n=count * tenth // 10: stage.committed(name) >= n, name)
    return results.summary(f"{count:,} records", [{"mb": max(memory)}], "mb")


def hdfs(arena):
    from hdfs_native import Client

    from tests.support.storage import hdfs

    with Stage(arena) as stage:
        server = stage.enter_context(hdfs.hdfs(stage.cluster.directory / "hdfs"))
        client, count = Client(server.url), stage.size(_RECORDS) // 2

        def put(name, data):
            with client.create(f"/{name}") as file:
                file.write(data)

        race = (stage, stage.worker(), _fill(stage, count), count)
        played = _race(*race, "Avro", server.folder, "hdfs-native and fastavro", put)
    yield speed_row(f"HDFS sink, Avro, {count:,} records", played, at_least=0.5)


SCENARIOS = {"s3-speed": s3, "s3-memory": memory, "hdfs": hdfs}
