"""Parses ZooKeeper's connect string: `host[:port][,host[:port]...][/chroot]`."""

import re
from dataclasses import dataclass

from kafkalite.store.checks import check_path
from kafkalite.store.interface import StoreError, Unreachable

DEFAULT_PORT = 2181

_SERVER = re.compile(
    r"(?:\[(?P<ipv6>[0-9A-Fa-f.]*:[0-9A-Fa-f:.]*(?:%[\w.-]+)?)\]|(?P<name>[\w.-]+))"
    r"(?::(?P<port>[0-9]{1,5}))?"
)


@dataclass(frozen=True, slots=True)
class ConnectString:
    servers: tuple[tuple[str, int], ...]
    chroot: str  # empty, or a path other than the root


def parse_connect_string(text: str) -> ConnectString:
    hosts, slash, path = text.strip().partition("/")
    chroot = slash + path if path else ""
    try:
        # ZooKeeper's own client skips empty entries too.
        servers = tuple(_server(host.strip()) for host in hosts.split(",") if host.strip())
        if not servers:
            raise ValueError("it names no host")
        check_path(chroot or "/")
    except (ValueError, StoreError) as error:
        raise Unreachable(
            f"malformed ZooKeeper address {text!r}: {error}; "
            "write it as host:port[,host:port...][/chroot]"
        ) from None
    return ConnectString(servers, chroot)


def _server(text: str) -> tuple[str, int]:
    match = _SERVER.fullmatch(text)
    if match is None:
        hint = " (an IPv6 address goes in brackets)" if text.count(":") > 1 else ""
        raise ValueError(f"{text!r} is not a host and port{hint}")
    port = int(match["port"] or DEFAULT_PORT)
    if not 0 < port < 65536:
        raise ValueError(f"port {port} is out of range")
    return match["ipv6"] or match["name"], port
