"""Reaches the libraries of the extra `connect`, with no server but our own and stand-ins."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow
import pyarrow.parquet

from kafkalite_cli.demo import pipeline


class Bucket(BaseHTTPRequestHandler):
    """As much of S3 as it takes to write new objects."""

    def do_GET(self):
        self._answer(HTTPStatus.OK, b"<ListBucketResult></ListBucketResult>")

    def do_HEAD(self):
        self._answer(HTTPStatus.NOT_FOUND)

    def do_PUT(self):
        self.server.objects[self.path] = self.rfile.read(int(self.headers["content-length"]))
        self._answer(HTTPStatus.OK)

    def _answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("etag", '"1"')
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def run(program, *words, config=None, check=True):
    command = [Path(sys.executable).with_name(program), *words]
    done = subprocess.run(command, input=json.dumps(config), capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done


def from_sqlite_to_parquet(directory, url):
    with closing(sqlite3.connect(directory / "shop.db")) as database:
        database.executescript(
            "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT);"
            "INSERT INTO items VALUES (1, 'tea'), (2, NULL);"
        )
    bucket = ThreadingHTTPServer(("127.0.0.1", 0), Bucket)
    bucket.objects = {}
    threading.Thread(target=bucket.serve_forever, daemon=True).start()
    source = {
        "name": "shop",
        "connector.class": "JdbcSource",
        "connection.url": f"jdbc:sqlite:{directory}/shop.db",
        "mode": "incrementing",
        "incrementing.column.name": "id",
    }
    sink = {
        "name": "archive",
        "connector.class": "S3Sink",
        "topics": "items",
        "store.url": f"http://127.0.0.1:{bucket.server_port}",
        "s3.bucket.name": "smoke",
        "aws.access.key.id": "key",
        "aws.secret.access.key": "secret",
        "format.class": "io.confluent.connect.s3.format.parquet.ParquetFormat",
        "flush.size": 2,
    }
    for config in source, sink:
        run("kl-connect", "create", "-", "--url", url, config=config)
    deadline = time.monotonic() + 60
    while not bucket.objects:
        assert time.monotonic() < deadline, run("kl-connect", "list", "--url", url).stdout
        time.sleep(0.1)
    (data,) = bucket.objects.values()
    rows = pyarrow.parquet.read_table(pyarrow.BufferReader(data)).to_pylist()
    assert rows == [{"id": 1, "name": "tea"}, {"id": 2, "name": None}], rows


def the_drivers_try_to_connect():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for kind in "postgresql", "mariadb":
            url = f"jdbc:{kind}://127.0.0.1:{deaf.getsockname()[1]}/shop"
            config = {"name": "a", "connector.class": "JdbcSink", "topics": "a"}
            config["connection.url"] = url
            said = run("kl-connect", "check", "-", config=config, check=False).stderr
            assert "refused" in said or "timeout" in said, said


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"KL_STATE_DIR": scratch, "KL_CLUSTER_DIR": f"{scratch}/cluster"}
        run(
            "kl-cluster",
            "up",
            "--detach",
            "--embedded",
            "--brokers=1",
            "--port=0",
            "--with=connect",
        )
        try:
            url = json.loads(run("kl-cluster", "status", "--json").stdout)["connect"]
            from_sqlite_to_parquet(Path(scratch, "cluster/connect/data"), url)
        finally:
            run("kl-cluster", "down")
        the_drivers_try_to_connect()
    assert "CONNECTOR" in pipeline.STATEMENTS.read_text()  # The demo has its file with it.
    print("Connect works too.")
