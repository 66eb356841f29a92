"""Where a server listens. A port that asks for no certificate leaves loopback only on request.

ZooKeeper has no list of users: whoever reaches such a port can write to it, or pose as a member.
"""

from collections.abc import Mapping

from kafkalite.net.network import is_loopback
from kafkalite.net.security_settings import BadSetting
from kafkalite_zk.server.tls import is_true

CLIENT_PORTS = ("clientPort", "secureClientPort")

_LOOPBACK = "127.0.0.1"
_SECURE = "secureClientPort"


def complete(settings: dict[str, str], member_hosts: Mapping[str, str]) -> list[str]:
    """Give each port its address, and return a warning for each that strangers could use.

    `member_hosts` is by `server.N`.
    """
    remote = next((key for key, host in member_hosts.items() if not is_loopback(host)), None)
    warnings = _complete_client_ports(settings, remote)
    if member_hosts and is_true(settings, "quorumListenOnAllIPs"):
        remote = remote or "quorumListenOnAllIPs"
    if remote:
        warnings += _check_member_ports(settings, remote)
    if is_true(settings, "admin.enableServer"):
        settings.setdefault("admin.serverAddress", _LOOPBACK)
    return warnings


def _complete_client_ports(settings: dict[str, str], remote: str | None) -> list[str]:
    if _SECURE not in settings:  # Beside a secure port, a plain one is never assumed.
        settings.setdefault("clientPort", "2181")
    given = settings.pop("clientPortAddress", None)  # ZooKeeper refuses it without its port.
    warnings = []
    for port in (key for key in CLIENT_PORTS if key in settings):
        is_open = port != _SECURE or not _needs_certificate(settings, "ssl")
        host = settings.get(f"{port}Address", given)
        if host is None and remote and is_open:
            raise BadSetting(
                remote,
                f"Across hosts, anyone could write to ZooKeeper through {port}. Use only "
                f"{_SECURE}, with client certificates, as in deploy/zookeeper.properties. "
                f"On a network that you trust, set {port}Address=0.0.0.0.",
            )
        host = settings[f"{port}Address"] = host or ("0.0.0.0" if remote else _LOOPBACK)
        if is_open and not is_loopback(host.strip("[]")):
            warnings.append(
                f"Anyone who reaches port {settings[port]} can connect, and change every znode "
                "that no ACL protects."
            )
    return warnings


def _check_member_ports(settings: Mapping[str, str], asked_by: str) -> list[str]:
    if "sslQuorum" not in settings:
        raise BadSetting(
            asked_by,
            "Across hosts, anyone could pose as a member. Set sslQuorum=true, with certificates, "
            "as in deploy/zookeeper.properties. On a network that you trust, set sslQuorum=false.",
        )
    takes_only_tls = is_true(settings, "sslQuorum") and not is_true(settings, "portUnification")
    if takes_only_tls and _needs_certificate(settings, "ssl.quorum"):
        return []
    return ["Anyone who reaches the quorum and election ports can pose as a member."]


def _needs_certificate(settings: Mapping[str, str], prefix: str) -> bool:
    return settings.get(f"{prefix}.clientAuth", "need").lower() == "need"
