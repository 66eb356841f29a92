"""Reads the sinks' files with other people's code: json, fastavro and pyarrow."""

import gzip
import io
import json


def read(name, data):
    """A file's values."""
    if name.endswith(".gz"):
        return read(name.removesuffix(".gz"), gzip.decompress(data))
    if name.endswith(".json"):
        assert data.endswith(b"\n"), f"{name} is cut short"
        return [json.loads(line) for line in data.splitlines()]
    if name.endswith(".avro"):
        import fastavro

        return list(fastavro.reader(io.BytesIO(data)))
    if name.endswith(".parquet"):
        import pyarrow.parquet

        return pyarrow.parquet.ParquetFile(io.BytesIO(data)).read(use_threads=False).to_pylist()
    return data.splitlines()


def read_all(files):
    return {name: read(name, data) for name, data in sorted(files.items())}
