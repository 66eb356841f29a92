"""The commands of kl-zookeeper-shell.

They use kazoo's own client: a `Store` holds only part of a stat, and creates its chroot.
"""

import posixpath
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click
from kazoo.client import KazooClient
from kazoo.exceptions import KazooException, NoAuthError, NoNodeError
from kazoo.handlers.threading import KazooTimeoutError

from kafkalite_cli.shared.output import print_json
from kafkalite_zk.access import ANONYMOUS, Access
from kafkalite_zk.client.blocking import open_client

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


@contextmanager
def open_browser(address: str, as_json: bool, access: Access = ANONYMOUS) -> Iterator["Browser"]:
    with open_client(address, access, _TIMEOUT) as client:
        yield Browser(client, as_json)


class Browser:
    def __init__(self, client: KazooClient, as_json: bool) -> None:
        self._client = client
        self._as_json = as_json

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
        path = posixpath.normpath("/" + paths[0].lstrip("/"))
        try:
            self._show(name, options, path)
        except NoNodeError:
            raise click.ClickException(f"Node does not exist: {path}") from None
        except NoAuthError:
            raise _forbidden(path) from None
        except (KazooException, KazooTimeoutError) as error:
            cause = type(error).__name__
            raise click.ClickException(f"ZooKeeper did not read {path} ({cause}).") from None

    def completions(self, text: str) -> list[str]:
        if not text.startswith("/"):
            return [f"{name} " for name in [*_OPTIONS, "quit"] if name.startswith(text)]
        with suppress(KazooException, KazooTimeoutError):
            return [p for p in self._children(posixpath.dirname(text)) if p.startswith(text)]
        return []

    def _show(self, name: str, options: set[str], path: str) -> None:
        data, stat = self._client.get_async(path).get(timeout=_TIMEOUT)
        found: dict[str, Any] = {"path": path}
        lines: list[bytes | str] = []
        forbidden: list[str] = []
        if name == "get":
            found["data"] = None if data is None else data.decode(errors="replace")
            lines = ["null" if data is None else data]
        elif "-R" in options:
            found["descendants"] = list(self._descendants(path, forbidden))
            lines = [path, *found["descendants"]]
        elif name == "ls":
            found["children"] = [posixpath.basename(child) for child in self._children(path)]
            lines = [f"[{', '.join(found['children'])}]"]
        if name == "stat" or "-s" in options:
            found["stat"] = {label: getattr(stat, field) for label, field in _STAT_FIELDS.items()}
            lines += [f"{label} = {_stat_value(label, n)}" for label, n in found["stat"].items()]
        if self._as_json:
            print_json(found)
        else:
            for line in lines:
                click.echo(line)
        if forbidden:
            others = f" and {len(forbidden) - 1} more" if forbidden[1:] else ""
            raise _forbidden(f"what is under {forbidden[0]}{others}")

    def _children(self, path: str) -> list[str]:
        names = self._client.get_children_async(path).get(timeout=_TIMEOUT)
        return [posixpath.join(path, name) for name in sorted(names)]

    def _descendants(self, path: str, forbidden: list[str]) -> Iterator[str]:
        try:
            children = self._children(path)
        except NoNodeError:  # It was deleted during the walk.
            return
        except NoAuthError:
            forbidden.append(path)
            return
        yield from children
        for child in children:
            yield from self._descendants(child, forbidden)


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
