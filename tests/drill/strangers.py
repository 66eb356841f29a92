"""What a machine on the same network gets without the cluster's secrets."""

import socket
import ssl

from kafkalite.client import AuthenticationError
from kafkalite.protocol.messages.metadata import METADATA, MetadataRequest
from tests.drill.site import USER
from tests.support.chaos.clients import TOPIC
from tests.support.chaos.copier import COPIES
from tests.support.history import Violation

STRANGER = "stranger"

_TIMEOUT_S = 20
_METADATA = b"".join(METADATA.encode_request(MetadataRequest(None), 9, 0, STRANGER))
# The election and quorum ports answer nothing, so there the handshake is the test.
_CERTIFICATE_PORTS = {9094: _METADATA, 2281: b"srvr", 3888: None}
_QUORUM_PORT = 2888  # Only the ensemble's leader listens on it.


def check_kept_out(site):
    # The same names as a real host's, from another authority.
    site.at_home("deploy/prepare-host other 1 kafka1.example.com")
    forged, real = (site.directory / name / "host1/host.pem" for name in ("other", "cluster"))

    def check_needs_certificate(name, port, request):
        with site.network.inside("kafka1"):
            if not _is_served(site, name, port, real, request):
                raise Violation(f"{name}:{port} refuses a real host, so proves nothing")
        with site.network.inside(STRANGER):
            if any(_is_served(site, name, port, each, request) for each in (None, forged)):
                raise Violation(f"{name}:{port} serves a stranger")

    with site.network.inside(STRANGER):
        [leader] = [h.full_name for h in site.members if _is_open(h.full_name, _QUORUM_PORT)]
    check_needs_certificate(leader, _QUORUM_PORT, None)
    for host in site.members[1:]:
        name = host.full_name
        for port, request in _CERTIFICATE_PORTS.items():
            check_needs_certificate(name, port, request)
        with site.network.inside(STRANGER):
            if _is_served(site, name, 9093, None, _METADATA):
                raise Violation(f"{name}:9093 serves a client that has not logged in")
            if ports := [port for port in (2181, 8080, 9092, 9404) if _is_open(name, port)]:
                raise Violation(f"{name} has {ports} open")
    with site.network.inside(STRANGER):
        _check_logins(site)


def _check_logins(site):
    try:
        with site.log_in(USER, "a guess") as admin:
            admin.list_topics()
    except AuthenticationError:
        pass
    else:
        raise Violation("a wrong password was accepted")
    with site.own_admin() as admin, site.log_in(USER, site.password) as user:
        admin.create_topic("private")
        site.wait_out(lambda: None if "private" in admin.list_topics() else "a topic is missing")
        if (seen := user.list_topics()) != sorted([TOPIC, COPIES]):
            raise Violation(f"{USER} sees {seen}, and not just the topics that its ACLs allow")


def _is_served(site, name, port, keystore, request):
    context = ssl.create_default_context(cafile=site.secrets / "ca.pem")
    if request is None:
        context.maximum_version = ssl.TLSVersion.TLSv1_2  # whose handshake ends with the verdict
    if keystore:
        context.load_cert_chain(keystore)
    with socket.create_connection((name, port), _TIMEOUT_S) as plain:
        try:
            with context.wrap_socket(plain, server_hostname=name) as connection:
                if request is None:
                    return True
                connection.sendall(request)
                return bool(connection.recv(1))
        except (ssl.SSLError, ConnectionError):
            return False


def _is_open(name, port):
    try:
        socket.create_connection((name, port), _TIMEOUT_S).close()
    except ConnectionRefusedError:
        return False
    return True
