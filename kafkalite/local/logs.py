"""The logs of a local cluster's servers, read as one."""

import heapq
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from kafkalite.local.plan import read_plan

# Where a line of text, a line of JSON and a line of ZooKeeper's have it.
_TIME = re.compile(r'(?:\[|\{"time": ")?(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)[,.](\d{3})')


class Line(NamedTuple):
    time: str  # of the entry that it belongs to, or empty
    server: str
    text: str


class _Tail:
    def __init__(self, server: str, path: Path) -> None:
        self._server, self._path = server, path
        self._inode, self._position = -1, 0
        self._time = ""

    def read(self) -> list[Line]:
        """The whole lines that are new. A full log is renamed, so some may be under that name."""
        data = self._read(Path(f"{self._path}.1"), only_if_known=True) + self._read(self._path)
        lines = []
        for text in data.decode(errors="replace").splitlines():
            if found := _TIME.match(text):
                self._time = "{} {},{}".format(*found.groups())
            lines.append(Line(self._time, self._server, text))
        return lines

    def _read(self, path: Path, *, only_if_known: bool = False) -> bytes:
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return b""
        with file:
            if (inode := os.fstat(file.fileno()).st_ino) != self._inode:
                if only_if_known and self._inode >= 0:  # The first reading takes both files.
                    return b""
                self._inode, self._position = inode, 0
            file.seek(self._position)
            data = file.read()
        data = data[: data.rfind(b"\n") + 1]
        self._position += len(data)
        return data


def log_paths(cluster_directory: Path) -> dict[str, Path]:
    """By the name of the server's directory, such as `broker-1` or `zookeeper`."""
    read_plan(cluster_directory)  # which refuses a directory with no cluster
    return {path.parent.name: path for path in sorted(cluster_directory.glob("*/server.log"))}


class Logs:
    def __init__(self, paths: Mapping[str, Path]) -> None:
        self._tails = [_Tail(server, path) for server, path in paths.items()]

    def read(self) -> list[Line]:
        """What has been logged since the last call, oldest first."""
        return list(heapq.merge(*(tail.read() for tail in self._tails), key=lambda line: line.time))
