"""Has Maven copy the pinned ZooKeeper into the user's cache.

Maven knows the user's mirrors, proxies and credentials, which a plain download would not.
"""

import fcntl
import hashlib
import logging
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import platformdirs

from kafkalite.system.processes import StartError

logger = logging.getLogger(__name__)

VERSION = "3.9.4"
_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


class Jar(NamedTuple):
    group: str
    artifact: str
    version: str
    sha256: str

    @property
    def file_name(self) -> str:
        return f"{self.artifact}-{self.version}.jar"

    def is_intact_in(self, directory: Path) -> bool:
        path = directory / self.file_name
        return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


_SHA256_BY_COORDINATES = {
    f"org.apache.zookeeper:zookeeper:{VERSION}": (
        "7bb3bb38bbddbc71424c59a7a0b170a1b2147313a84c972225ab0568dab513bf"
    ),
    f"org.apache.zookeeper:zookeeper-jute:{VERSION}": (
        "bd9750935add09b6cb920f7bcf0fa7b9a8165c45cdafd8ee1fc6808c46ec9094"
    ),
    "io.dropwizard.metrics:metrics-core:4.1.12.1": (
        "cec34936faa625039f4e46123eccaa10a9eb9d9a40c6075830cd81330e259cf9"
    ),
    "org.xerial.snappy:snappy-java:1.1.10.5": (
        "0f3f1857ed33116583f480b4df5c0218836c47bfbc9c6221c0d73f356decf37b"
    ),
    "commons-io:commons-io:2.17.0": (
        "4aa4ca48f3dfd30b78220b7881d8cb93eac4093ec94361b6befa9487998a550b"
    ),
    "org.slf4j:slf4j-api:2.0.13": (
        "e7c2a48e8515ba1f49fa637d57b4e2f590b3f5bd97407ac699c3aa5efb1204a9"
    ),
    "org.slf4j:slf4j-simple:2.0.13": (
        "3153fe1d689cffb94f1530b58470c306685ba68844de8857116e3b6ebb81d9f7"
    ),
}
JARS = [Jar._make([*name.split(":"), sha]) for name, sha in _SHA256_BY_COORDINATES.items()]

_NETTY = {
    "buffer": "32226218d854c2e51d4935a7ebe4663b72ecb9af4da881b86bf518e61aed48d3",
    "codec": "c497934a057444b126a86e06f2b509188e48ca6c5a5e14c182a02f1e8c8d5fdb",
    "common": "991a69b1594dcad9926e268e7e94530cfdaa89feef42af26922a302d3e2e9212",
    "handler": "9b49be98e36bb79a2025ffb5159aec87da2720cfa545f56de39c3bc108587b1b",
    "resolver": "3b6c9f9f6f360747213d154971dec1fc8852820dc1a98d055ff09d09676f8836",
    "transport": "c0921ea0e79c3b936daabe08a26e926642a4ad24951d6115fb43362c21dfeb10",
    "transport-classes-epoll": "38edbceb4d0f3c1c87bc8db9f812d317342c9c8e95a4a052fb796a2f78ad098e",
    "transport-native-unix-common": (
        "8ae5618f69326e6d17b77b0140f9d277118dbd23906ca07638bc01365728c650"
    ),
}
TLS_JARS = [Jar("io.netty", f"netty-{part}", "4.1.119.Final", sha) for part, sha in _NETTY.items()]


def fetch_jars(tls: bool = False) -> list[Path]:
    jars = JARS + TLS_JARS if tls else JARS
    cache = Path(os.environ.get("KL_CACHE_DIR") or platformdirs.user_cache_dir("kafkalite"))
    directory = cache.absolute() / f"zookeeper-{VERSION}"
    if not _is_complete(directory, jars):
        directory.mkdir(parents=True, exist_ok=True)
        # Two Mavens that fill one local repository at once trip over each other's files.
        with (directory / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_complete(directory, jars):
                _fetch_into(directory, jars)
    return [directory / jar.file_name for jar in jars]


def _is_complete(directory: Path, jars: list[Jar]) -> bool:
    return all(jar.is_intact_in(directory) for jar in jars)


def _fetch_into(directory: Path, jars: list[Jar]) -> None:
    maven = shutil.which("mvn")
    if maven is None:
        raise StartError(
            "ZooKeeper is not installed, and there is no mvn to fetch it with. Install one: "
            "`sudo apt-get install libzookeeper-java` or `brew install zookeeper`."
        )
    logger.warning("Fetching ZooKeeper %s with Maven into %s (needed once)", VERSION, directory)
    log = directory / "fetch.log"
    with tempfile.TemporaryDirectory(dir=directory) as name, log.open("wb") as output:
        scratch = Path(name)
        (scratch / "pom.xml").write_text(_pom(jars))
        command = [maven, "--batch-mode", _COPY_GOAL, "-DoutputDirectory=."]
        if subprocess.call(
            command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ):
            raise StartError(
                f"Maven could not fetch ZooKeeper (see {log}). "
                "Check the network, or set KL_ZOOKEEPER_HOME to an unpacked ZooKeeper."
            )
        for jar in jars:
            if not jar.is_intact_in(scratch):
                raise StartError(
                    f"The {jar.file_name} from Maven has the wrong SHA-256. "
                    "Delete it from ~/.m2/repository and try again."
                )
            (scratch / jar.file_name).replace(directory / jar.file_name)


def _pom(jars: list[Jar]) -> str:
    """A project that lists the jars, so that one run of Maven copies them all."""
    items = "".join(
        f"<artifactItem><groupId>{jar.group}</groupId><artifactId>{jar.artifact}</artifactId>"
        f"<version>{jar.version}</version></artifactItem>"
        for jar in jars
    )
    return f"""<project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>kafkalite</groupId><artifactId>fetch</artifactId><version>1</version>
      <build><plugins><plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration><artifactItems>{items}</artifactItems></configuration>
      </plugin></plugins></build>
    </project>"""
