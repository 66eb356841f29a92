"""SeaweedFS, a real S3 server, from conda-forge."""

import contextlib
import json
import uuid
from dataclasses import dataclass
from pathlib import Path

import httpx
from obstore.store import S3Store

from kafkalite.system.processes.child import spawn
from tests.support.builds import cached, run_build
from tests.support.ports import free_port

KEY, SECRET, REGION = "testkey", "testsecret", "us-west-2"
_PACKAGES = Path(__file__).with_name("seaweedfs.txt")
_LISTENERS = ("master", "volume", "filer", "s3")


@dataclass(frozen=True)
class Bucket:
    """Every client gets the keys and the endpoint, so none looks for a cloud's."""

    url: str
    name: str

    def settings(self):
        return {
            "connector.class": "io.confluent.connect.s3.S3SinkConnector",
            "store.url": self.url,
            "s3.bucket.name": self.name,
            "s3.region": REGION,
            "aws.access.key.id": KEY,
            "aws.secret.access.key": SECRET,
        }

    def client(self):
        return S3Store(
            self.name,
            endpoint=self.url,
            region=REGION,
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
        )

    def names(self):
        return sorted(one["path"] for one in self.client().list().collect())

    def files(self):
        """Every object's bytes, by name."""
        client = self.client()
        return {name: bytes(client.get(name).bytes()) for name in self.names()}

    def write(self, name, data):
        self.client().put(name, data)


@dataclass(frozen=True)
class SeaweedFs:
    url: str
    filer_url: str

    def bucket(self):
        """A new, empty one."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        httpx.post(f"{self.filer_url}/buckets/{name}/", timeout=60).raise_for_status()
        return Bucket(self.url, name)


def _install(directory):
    options = ["--quiet", "--yes", "--channel", "conda-forge", "--prefix", "./env"]
    run_build(["micromamba", "create", *options, "--file", _PACKAGES], directory)


@contextlib.contextmanager
def seaweedfs(directory):
    weed = cached("seaweedfs", [_PACKAGES], _install) / "env/bin/weed"
    (directory / "data").mkdir(parents=True)
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List", "Tagging"],
    }
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {f"{name}.{kind}": free_port() for name in _LISTENERS for kind in ("port", "port.grpc")}
    command = [
        str(weed),
        "server",
        f"-dir={directory / 'data'}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=2000",  # Each bucket takes seven.
        "-volume.minFreeSpace=100MiB",
        "-filer",
        "-s3",
        "-s3.port.iceberg=0",
        f"-s3.config={directory / 's3.json'}",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    server = SeaweedFs(*(f"http://127.0.0.1:{ports[f'{name}.port']}" for name in ("s3", "filer")))
    child = spawn(command, log=directory / "weed.log")
    try:
        assert child.wait_until(lambda: _takes_writes(server), 120), child.output()[-4000:]
        yield server
    finally:
        child.kill()  # Asked to stop, it waits ten seconds.
        for port in ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()


def _takes_writes(server):
    try:
        httpx.get(server.url)
        return httpx.put(f"{server.filer_url}/ready", content=b"x", timeout=60).is_success
    except httpx.TransportError:
        return False
