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

from kafkalite_zk.processes import StartError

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


JARS = [
    Jar(
        "org.apache.zookeeper",
        "zookeeper",
        VERSION,
        "7bb3bb38bbddbc71424c59a7a0b170a1b2147313a84c972225ab0568dab513bf",
    ),
    Jar(
        "org.apache.zookeeper",
        "zookeeper-jute",
        VERSION,
        "bd9750935add09b6cb920f7bcf0fa7b9a8165c45cdafd8ee1fc6808c46ec9094",
    ),
    Jar(
        "io.dropwizard.metrics",
        "metrics-core",
        "4.1.12.1",
        "cec34936faa625039f4e46123eccaa10a9eb9d9a40c6075830cd81330e259cf9",
    ),
    Jar(
        "org.xerial.snappy",
        "snappy-java",
        "1.1.10.5",
        "0f3f1857ed33116583f480b4df5c0218836c47bfbc9c6221c0d73f356decf37b",
    ),
    Jar(
        "commons-io",
        "commons-io",
        "2.17.0",
        "4aa4ca48f3dfd30b78220b7881d8cb93eac4093ec94361b6befa9487998a550b",
    ),
    Jar(
        "org.slf4j",
        "slf4j-api",
        "2.0.13",
        "e7c2a48e8515ba1f49fa637d57b4e2f590b3f5bd97407ac699c3aa5efb1204a9",
    ),
    Jar(
        "org.slf4j",
        "slf4j-simple",
        "2.0.13",
        "3153fe1d689cffb94f1530b58470c306685ba68844de8857116e3b6ebb81d9f7",
    ),
]


def fetch_jars() -> list[Path]:
    cache = Path(os.environ.get("KL_CACHE_DIR") or platformdirs.user_cache_dir("kafkalite"))
    directory = cache.absolute() / f"zookeeper-{VERSION}"
    if not _is_complete(directory):
        directory.mkdir(parents=True, exist_ok=True)
        # Two Mavens that fill one local repository at once trip over each other's files.
        with (directory / "fetch.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _is_complete(directory):
                _fetch_into(directory)
    return [directory / jar.file_name for jar in JARS]


def _is_complete(directory: Path) -> bool:
    return all(jar.is_intact_in(directory) for jar in JARS)


def _fetch_into(directory: Path) -> None:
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
        (scratch / "pom.xml").write_text(_pom())
        command = [maven, "--batch-mode", _COPY_GOAL, "-DoutputDirectory=."]
        if subprocess.call(
            command, cwd=scratch, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ):
            raise StartError(
                f"Maven could not fetch ZooKeeper (see {log}). "
                "Check the network, or set KL_ZOOKEEPER_HOME to an unpacked ZooKeeper."
            )
        for jar in JARS:
            if not jar.is_intact_in(scratch):
                raise StartError(
                    f"The {jar.file_name} from Maven has the wrong SHA-256. "
                    "Delete it from ~/.m2/repository and try again."
                )
            (scratch / jar.file_name).replace(directory / jar.file_name)


def _pom() -> str:
    """A project that lists the jars, so that one run of Maven copies them all."""
    items = "".join(
        f"<artifactItem><groupId>{jar.group}</groupId><artifactId>{jar.artifact}</artifactId>"
        f"<version>{jar.version}</version></artifactItem>"
        for jar in JARS
    )
    return f"""<project>
      <modelVersion>4.0.0</modelVersion>
      <groupId>kafkalite</groupId><artifactId>fetch</artifactId><version>1</version>
      <build><plugins><plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <configuration><artifactItems>{items}</artifactItems></configuration>
      </plugin></plugins></build>
    </project>"""
