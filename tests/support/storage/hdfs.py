"""Hadoop's mini cluster. Tests read it over WebHDFS, while the sink speaks the RPC protocol."""

import contextlib
import getpass
import uuid
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from kafkalite.system.processes.child import spawn
from tests.support.builds import cached, run_build
from tests.support.maven import jars
from tests.support.ports import free_ports

_SOURCES = Path(__file__).with_name("hadoop")


@dataclass(frozen=True)
class Folder:
    """A directory of one test's own. It has the methods of a `Bucket`."""

    server: "Hdfs"
    name: str

    def settings(self):
        return {
            "connector.class": "io.confluent.connect.hdfs.HdfsSinkConnector",
            "hdfs.url": self.server.url,
            "topics.dir": f"{self.name}/topics",
        }

    def names(self, under=""):
        """What Hadoop's readers would take: nothing temporary, and nothing hidden."""
        reply = self._ask("GET", under, "LISTSTATUS").raise_for_status()
        found = []
        for status in reply.json()["FileStatuses"]["FileStatus"]:
            name = status["pathSuffix"]
            if not name.startswith(("+tmp", "_", ".")):
                is_file = status["type"] == "FILE"
                found += [under + name] if is_file else self.names(f"{under}{name}/")
        return sorted(found)

    def files(self):
        return {n: self._ask("GET", n, "OPEN").raise_for_status().content for n in self.names()}

    def write(self, name, data):
        self._ask("PUT", name, "CREATE", content=data).raise_for_status()

    def _ask(self, method, path, operation, **more):
        query = {"op": operation, "user.name": getpass.getuser()}
        return self.server.web.request(method, quote(f"{self.name}/{path}"), params=query, **more)


@dataclass(frozen=True)
class Hdfs:
    url: str
    web: httpx.Client

    def folder(self):
        folder = Folder(self, f"test-{uuid.uuid4().hex[:12]}")
        folder._ask("PUT", "", "MKDIRS").raise_for_status()
        return folder


@contextlib.contextmanager
def hdfs(directory):
    libraries, source = jars("hadoop", _SOURCES / "pom.xml") / "*", _SOURCES / "Mini.java"
    javac = ["javac", "-proc:none", "-cp", libraries, "-d", ".", source]
    classes = cached("hadoop-mini", [source], lambda into: run_build(javac, into))
    rpc, http = free_ports(2)
    java = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    java += [f"-Djava.io.tmpdir={directory}", f"-Dtest.build.data={directory}"]
    command = [*java, "-cp", f"{libraries}:{classes}", "Mini", str(directory / "data")]
    child = spawn([*command, str(rpc), str(http)], log=directory / "hdfs.log")
    try:
        is_ready = child.wait_until(lambda: "HDFS is ready" in child.output(), 170)
        assert is_ready, child.output()[-4000:]
        base = f"http://127.0.0.1:{http}/webhdfs/v1/"
        with httpx.Client(base_url=base, follow_redirects=True, timeout=60) as web:
            yield Hdfs(f"hdfs://127.0.0.1:{rpc}", web)
    finally:
        child.kill()
