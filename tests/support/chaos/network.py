"""Where the servers live: a network namespace each if this process may make them, else loopback.

The namespaces have no names, so there is nothing to remove: the kernel frees each with its last
process. This process moves into one too, so nothing has a link or a route to the real network.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

from tests.support.ports import free_port

CLIENTS = "clients"  # the host that this process is

_CLONE_NEWNS = 0x20000
_CLONE_NEWNET = 0x40000000
_SUBNET = "192.0.2"  # reserved for examples


@dataclass(frozen=True)
class Cut:
    """Stops what `source` sends to `target`."""

    source: str
    target: str
    rejects: bool = False  # answer with a reset, as a dead process's kernel would
    only_calls: bool = False  # spare the connections that `target` opens


def open_network(hosts):
    """Call before any thread starts: one that already runs would stay outside."""
    if sys.platform != "linux":
        return Loopback("network namespaces need Linux")
    if missing := [tool for tool in ("ip", "nft") if not shutil.which(tool)]:
        return Loopback(f"there is no {missing[0]} on PATH")
    try:
        _libc("unshare", _CLONE_NEWNET)
    except OSError as error:
        return Loopback(f"making a network namespace needs root ({error.strerror})")
    return Namespaces(hosts)


class Loopback:
    can_cut = False

    def __init__(self, reason):
        self.reason = reason

    def address(self, host):
        return "127.0.0.1"

    def bind_address(self, host):
        return "127.0.0.1"

    def new_port(self):
        return free_port()

    def inside(self, host):
        return contextlib.nullcontext()


class Namespaces:
    """Hosts on one bridge, which is in the clients' namespace."""

    can_cut = True

    def __init__(self, hosts):
        self._addresses = {host: f"{_SUBNET}.{n}" for n, host in enumerate([CLIENTS, *hosts], 1)}
        self._handles = {CLIENTS: _current_namespace()}
        self._ports = []
        self._cuts = []
        _ip("link add hub type bridge", *self._bring_up(CLIENTS, "hub"))
        for number, host in enumerate(hosts):
            with self.inside(CLIENTS):
                _libc("unshare", _CLONE_NEWNET)
                self._handles[host] = _current_namespace()
            path = f"/proc/{os.getpid()}/fd/{self._handles[host]}"
            _ip(
                f"link add port{number} type veth peer name eth0 netns {path}",
                f"link set port{number} master hub up",
            )
            with self.inside(host):
                _ip(*self._bring_up(host, "eth0"))

    def address(self, host):
        return self._addresses[host]

    def bind_address(self, host):
        return "0.0.0.0"  # with loopback, on which a host can be asked whatever is cut

    def new_port(self):
        self._ports.append(9001 + len(self._ports))
        return self._ports[-1]

    @contextlib.contextmanager
    def inside(self, host):
        """Sockets and processes that this thread makes in the block belong to `host`."""
        try:
            _libc("setns", self._handles[host], _CLONE_NEWNET)
            yield
        finally:
            _libc("setns", self._handles[CLIENTS], _CLONE_NEWNET)

    def publish_names(self, path, domain):
        """Have HOST.`domain` resolve for this process and its children. Call before any thread."""
        lines = [f"{address} {host}.{domain} {host}\n" for host, address in self._addresses.items()]
        path.write_text("".join(["127.0.0.1 localhost\n", *lines]))
        _libc("unshare", _CLONE_NEWNS)
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "--bind", path, "/etc/hosts"], check=True)

    def unplug(self, host):
        """Its peers hear nothing more, not even of the connections that close."""
        _ip(f"link set {self._plug(host)} nomaster")

    def plug_in(self, host):
        _ip(f"link set {self._plug(host)} master hub")

    def _plug(self, host):
        return f"port{list(self._addresses).index(host) - 1}"

    def cut(self, cuts):
        self._cuts += cuts
        self._apply({cut.target for cut in cuts})

    def mend(self, cuts):
        for cut in cuts:
            self._cuts.remove(cut)
        self._apply({cut.target for cut in cuts})

    def _apply(self, targets):
        # On arrival, because a packet dropped on its way out is an error that its sender sees.
        for target in targets:
            rules = "".join(f"{self._rule(cut)}\n" for cut in self._cuts if cut.target == target)
            script = (
                "table ip cuts\ndelete table ip cuts\n"
                f"table ip cuts {{ chain input {{ type filter hook input priority 0\n{rules}}}\n}}"
            )
            with self.inside(target):
                subprocess.run(["nft", "-f", "-"], input=script, text=True, check=True)

    def _rule(self, cut):
        match = f"ip saddr {self.address(cut.source)}"
        if cut.only_calls:
            match += f" tcp dport {self._ports[0]}-{self._ports[-1]}"
        # Resets pass, or two hosts that reject each other would both hear only silence.
        action = "tcp flags & rst == 0 reject with tcp reset" if cut.rejects else "drop"
        return f"{match} {action}"

    def _bring_up(self, host, device):
        return [
            "link set lo up",
            f"address add {self.address(host)}/24 dev {device}",
            f"link set {device} up",
        ]


def _current_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def _libc(name, *arguments):
    """Python has os.unshare and os.setns only from 3.12."""
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
