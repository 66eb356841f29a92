"""The commands of kl-zookeeper-shell. Each reads in a session of its own."""

import posixpath
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import click
import trio

from kafkalite.store.interface import StoreError
from kafkalite_cli.shared.output import print_json
from kafkalite_zk.access import ANONYMOUS, Access
from kafkalite_zk.client.reader import Znode, read_znodes

_TIMEOUT = 5.0
_OPTIONS = {"ls": {"-s", "-R"}, "get": {"-s"}, "stat": set()}
_USAGE = "This shell only reads: ls [-s] [-R] PATH, get [-s] PATH, stat PATH."

# ZooKeeper's names for the fields of a stat, in the order that it prints them, and kazoo's.
_STAT_FIELDS = {
    "cZxid": "czxid",
    "ctime": "ctime",
    "mZxid": "mzxid",
    "mtime": "mtime",
    "pZxid": "pzxid",
    "cversion": "cversion",
    "dataVersion": "version",
    "aclVersion": "aversion",
    "ephemeralOwner": "ephemeralOwner",
    "dataLength": "dataLength",
    "numChildren": "numChildren",
}


class Browser:
    def __init__(self, address: str, as_json: bool, access: Access = ANONYMOUS) -> None:
        self._address = address
        self._as_json = as_json
        self._access = access

    def read(self, path: str, *, recursive: bool = False) -> dict[str, Znode | None]:
        read = partial(read_znodes, recursive=recursive)
        try:
            return trio.run(read, self._address, path, self._access, _TIMEOUT)
        except StoreError as error:
            raise click.ClickException(str(error)) from None

    def run(self, words: Sequence[str]) -> None:
        name, *rest = words
        if name == "help":
            click.echo(_USAGE)
            return
        options = {word for word in rest if word.startswith("-")}
        paths = [word for word in rest if word not in options]
        if name not in _OPTIONS or options - _OPTIONS[name] or len(paths) != 1:
            raise click.ClickException(f"Cannot run {' '.join(words)!r}. {_USAGE}")
        if not paths[0].startswith("/"):
            raise click.ClickException(f"A path starts with a slash: /{paths[0]}")
        self._show(name, options, _normalize(paths[0]))

    def completions(self, text: str) -> list[str]:
        if not text.startswith("/"):
            return [f"{name} " for name in [*_OPTIONS, "quit"] if name.startswith(text)]
        with suppress(click.ClickException):
            parent = _normalize(posixpath.dirname(text))
            if znode := self.read(parent).get(parent):
                return [path for path in znode.children if path.startswith(text)]
        return []

    def _show(self, name: str, options: set[str], path: str) -> None:
        znodes = self.read(path, recursive="-R" in options)
        if path not in znodes:
            raise click.ClickException(f"Node does not exist: {path}")
        if not (znode := znodes[path]):
            raise _forbidden(path)
        data, stat, children = znode
        found: dict[str, Any] = {"path": path}
        lines: list[bytes | str] = []
        forbidden: list[str] = []
        if name == "get":
            found["data"] = None if data is None else data.decode(errors="replace")
            lines = ["null" if data is None else data]
        elif "-R" in options:
            found["descendants"] = list(_descendants(znodes, path, forbidden))
            lines = [path, *found["descendants"]]
        elif name == "ls":
            found["children"] = [posixpath.basename(child) for child in children]
            lines = [f"[{', '.join(found['children'])}]"]
        if name == "stat" or "-s" in options:
            found["stat"] = {label: stat[field] for label, field in _STAT_FIELDS.items()}
            lines += [f"{label} = {_stat_value(label, n)}" for label, n in found["stat"].items()]
        if self._as_json:
            print_json(found)
        else:
            for line in lines:
                click.echo(line)
        if forbidden:
            others = f" and {len(forbidden) - 1} more" if forbidden[1:] else ""
            raise _forbidden(f"what is under {forbidden[0]}{others}")


def _normalize(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


def _descendants(
    znodes: Mapping[str, Znode | None], path: str, forbidden: list[str]
) -> Iterator[str]:
    """In the order of ZooKeeper's own shell: all of a znode's children, and then theirs."""
    if znode := znodes.get(path):
        yield from znode.children
        for child in znode.children:
            yield from _descendants(znodes, child, forbidden)
    elif path in znodes:  # Otherwise it was deleted during the walk.
        forbidden.append(path)


def _forbidden(what: str) -> click.ClickException:
    return click.ClickException(
        f"An ACL forbids reading {what}. Give the brokers' credentials with -zk-tls-config-file."
    )


def _stat_value(label: str, number: int) -> str:
    if label.endswith("time"):
        return time.strftime("%a %b %d %H:%M:%S %Z %Y", time.localtime(number / 1000))
    if label.endswith(("Zxid", "Owner")):
        return hex(number % 2**64)
    return str(number)
