"""What it takes to be let into a secured listener: TLS, a login, or both."""

from collections.abc import Mapping
from dataclasses import dataclass

from kafkalite.net import security_settings as names
from kafkalite.net.connection import MAX_FRAME_BYTES, Connection
from kafkalite.net.login import Login
from kafkalite.net.network import Socket
from kafkalite.net.security_settings import BadSetting
from kafkalite.net.tls import TlsSocket
from kafkalite.net.tls_contexts import Tls

PROTOCOL = "security.protocol"
MECHANISM = "sasl.mechanism"


@dataclass(frozen=True)
class Credentials:
    tls: Tls | None
    login: Login | None

    async def present(self, socket: Socket, max_frame_bytes: int = MAX_FRAME_BYTES) -> Connection:
        """Takes over a socket that has just connected. Every failure is an `OSError`."""
        try:
            if self.tls:
                socket = _as_client(socket, self.tls)
                await socket.handshake()
            connection = Connection(socket, max_frame_bytes)
            if self.login:
                await self.login.run(connection)
        except BaseException:
            socket.close()
            raise
        return connection


def _as_client(socket: Socket, tls: Tls) -> TlsSocket:
    try:
        return TlsSocket(socket, tls.context(), server_name(socket.peer.host))
    except ValueError:  # addresses come from other machines
        raise ConnectionError("no certificate could have its host name") from None


def server_name(host: str) -> str:
    """A certificate has neither an IPv6 address's zone nor a name's last dot."""
    return host.partition("%")[0].removesuffix(".") or "localhost"


def client_credentials(settings: Mapping[str, str]) -> Credentials:
    """From a Java client's settings, of which others are passed over. Raises `BadSetting`."""
    values = {k: text.strip() for k, text in settings.items() if names.is_security_setting(k)}
    protocol = values.get(PROTOCOL, "PLAINTEXT").upper()
    if protocol not in names.PROTOCOLS:
        raise BadSetting(PROTOCOL, f"Use one of {', '.join(names.PROTOCOLS)}.")
    has_tls, has_sasl = names.uses_tls(protocol), names.uses_sasl(protocol)
    for name, text in values.items():
        names.check_setting(name, text, (PROTOCOL, MECHANISM))
        if text and name != PROTOCOL and not (has_tls if name.startswith("ssl.") else has_sasl):
            raise BadSetting(name, f"It does nothing while {PROTOCOL} is {protocol}. Change that.")
    mechanism = values.get(MECHANISM, "").upper()
    if has_sasl and mechanism not in names.MECHANISMS:
        raise BadSetting(MECHANISM, f"This {PROTOCOL} needs one of {', '.join(names.MECHANISMS)}.")
    return Credentials(
        Tls(values) if has_tls else None,
        jaas_login(mechanism, values.get(names.JAAS, "")) if has_sasl else None,
    )


def jaas_login(mechanism: str, text: str) -> Login:
    options = names.jaas_options(text, mechanism) if text else {}
    if not (options.get("username") and options.get("password")):
        raise BadSetting(names.JAAS, 'It must give the username="NAME" and password="..." to use.')
    return Login(mechanism, options["username"], options["password"])
