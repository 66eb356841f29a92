"""Where servers keep their data unless told otherwise.

Kafka's samples keep it under /tmp, which most systems empty when they restart. A server that finds
data there does not start empty beside it.
"""

import os
import shlex
from typing import NamedTuple


class DataDirectory(NamedTuple):
    setting: str
    default: str
    kafka_default: str  # the place in Apache Kafka's sample
    sign_of_use: str  # a name that a server creates in it

    def left_behind(self, path: str) -> str | None:
        """Why a server must not create `path`, if that would pass over this user's data."""
        if path != os.path.expanduser(self.default) or os.path.exists(path):
            return None
        used = os.path.join(self.kafka_default, self.sign_of_use)
        if not os.path.exists(used) or os.stat(used).st_uid != os.getuid():
            return None
        new, parent = shlex.quote(path), shlex.quote(os.path.dirname(path))
        return (
            f"{self.setting} is {path}, but there is data in {self.kafka_default}. To go on with "
            f"it, run: mkdir -p {parent} && mv {self.kafka_default} {new} && sync. To start "
            f"without it, run: mkdir -p {new}"
        )


def hide_from_others(directory: str | os.PathLike[str]) -> None:
    """Whoever can read a server's files gets past its ACLs."""
    if os.stat(directory).st_mode & 0o007:  # A group's access alone was given on purpose.
        os.chmod(directory, 0o700)


BROKER_DATA = DataDirectory(
    "log.dirs", "~/.kafkalite/kafka-logs", "/tmp/kafka-logs", "meta.properties"
)
ZOOKEEPER_DATA = DataDirectory("dataDir", "~/.kafkalite/zookeeper", "/tmp/zookeeper", "version-2")
