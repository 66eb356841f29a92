"""The commands of docs/connect/guide.md, in order, with a real PostgreSQL and a real S3 server."""

import contextlib
import json
import os
import re
import subprocess

from kafkalite.local.cluster import LocalCluster
from tests.support.commands import command_path, run
from tests.support.generated_docs import DOCS
from tests.support.storage.seaweedfs import KEY, SECRET
from tests.support.wait import wait_until

_BLOCK = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
_ONLY_LOOKS = ("kl-sql --json", "kl-connect list")  # These may be asked until they are up to date.
_LEFT_BEHIND = """select pubname from pg_publication union all
    select slot_name from pg_replication_slots where database = current_database()"""


class Reader:
    def __init__(self, directory, path):
        self.directory = directory
        self.env = os.environ | {"PATH": path, "KL_CLUSTER_DIR": str(directory / "cluster")}
        self._prelude = ""

    def follow(self, commands, shown):
        if commands.startswith(_ONLY_LOOKS):
            with contextlib.suppress(AssertionError):
                return wait_until(lambda: self._run(commands).stdout == shown, timeout_s=60)
        done = self._run(commands)
        self._prelude += "".join(re.findall(r"^(?:export|cd) .*\n", commands, re.MULTILINE))
        printed = done.stderr if shown.startswith("Error") else done.stdout
        assert printed.endswith(shown), f"{commands}\n{printed}"
        return None

    def find_servers(self):
        """The page's are on the usual ports."""
        cluster = LocalCluster(self.directory / "cluster")
        self.env["KL_BOOTSTRAP_SERVER"] = cluster.bootstrap
        self.env["KL_SQL_SERVER"] = cluster.service_urls["sql"]
        self.env["KL_CONNECT_URL"] = cluster.service_urls["connect"]

    def _run(self, commands):
        script = ["bash", "-e", "-o", "pipefail", "-c", self._prelude + commands]
        options = {"capture_output": True, "text": True, "timeout": 120}
        done = subprocess.run(script, env=self.env, cwd=self.directory, **options)
        assert done.returncode == 0, f"{commands}\n{done.stdout}{done.stderr}"
        return done


def latest_sums(bucket):
    rows = [json.loads(line) for data in bucket.files().values() for line in data.splitlines()]
    return {row["COUNTRY"]: row["CENTS"] for row in rows}


def test_the_guide_leads_from_a_file_to_s3(postgres, s3_server, tmp_path):
    bucket, page = s3_server.bucket(), (DOCS / "connect/guide.md").read_text()
    for written, ours in {
        "up --detach": "up --detach --port 0 --brokers 1 --embedded",
        "PGHOST=localhost PGPORT=5432": f"PGHOST={postgres.host} PGPORT={postgres.port}",
        "PGDATABASE=shop": f"PGDATABASE={postgres.database}",
        "PGPASSWORD=secret": f"PGPASSWORD={postgres.password}",
        "http://localhost:9000": bucket.url,
        "my-bucket": bucket.name,
        "my-key": KEY,
        "my-secret": SECRET,
    }.items():
        assert written in page
        page = page.replace(written, ours)
    start, *middle, end = _BLOCK.findall(page)
    assert len(middle) + 2 == page.count("```sh")
    path = [command_path("kl-connect").parent, postgres.programs, os.defpath]
    reader = Reader(tmp_path, os.pathsep.join(map(str, path)))
    try:
        reader.follow(*start)
        reader.find_servers()
        for block in middle:
            reader.follow(*block)
            if "dry-run" in block[0]:
                assert postgres.sql(_LEFT_BEHIND) == ""
        wait_until(lambda: latest_sums(bucket) == {"Chile": 300, "Japan": 200}, "the objects", 60)
        reader.follow(*end)
    finally:
        run("kl-cluster", "down", env=reader.env, check=False)
    logs = "".join(log.read_text() for log in tmp_path.glob("cluster/*/*.log"))
    assert logs
    assert postgres.password not in logs
    assert SECRET not in logs
