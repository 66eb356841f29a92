"""The workers' commands, and their files."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.connect_workers import ConnectClient
from tests.support.wait import wait_until

CLI = Path(__file__).parents[3] / "cli"


def test_kafkas_quick_start_and_a_restart(bootstrap, tmp_path, monkeypatch):
    shutil.copytree(CLI / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    with open("config/connect-standalone.properties", "a") as file:
        file.write("plugin.path=libs/connect-file-3.9.2.jar\n")
        file.write(f"listeners=HTTP://:0\noffset.storage.file.filename={tmp_path}/offsets\n")
    Path("test.txt").write_text("foo\nbar\n")
    files = [f"config/connect-{it}.properties" for it in ("standalone", "file-source", "file-sink")]
    copy = Path("test.sink.txt")
    for expected in "foo\nbar\n", "foo\nbar\nAnother line\n":
        started = run("kl-connect-standalone", "-daemon", "--bootstrap-server", bootstrap, *files)
        try:
            assert "no effect" not in started.stderr
            wait_until(lambda text=expected: copy.exists() and len(copy.read_text()) >= len(text))
            assert copy.read_text() == expected
            worker = ConnectClient(started.stdout.split()[5])
            assert worker.url.startswith("http://127.0.0.1:")
            # What the command line may name, a caller may not.
            with worker.http as http:
                reply = http.patch("/connectors/local-file-sink/config", json={"file": "other"})
            assert "file.allowed.directories" in reply.json()["message"]
        finally:
            run("kl-connect-standalone", "--stop", files[0])
        with open("test.txt", "a") as file:
            file.write("Another line\n")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("listeners=http://0.0.0.0:0,http://0.0.0.0:1", "needs a login"),
        ("offset.storage.partitions=many", "line 1: offset.storage.partitions: 'many' is not"),
    ],
)
def test_a_bad_worker_file_is_refused(tmp_path, line, words):
    (file := tmp_path / "worker.properties").write_text(line)
    result = run("kl-connect-distributed", "--bootstrap-server", "127.0.0.1:1", file, check=False)
    assert (result.returncode, words in result.stderr) == (1, True), result.stderr
