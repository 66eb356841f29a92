"""A broker's security settings: what each listener asks of clients, and how it reaches its peers.

A setting may be given for one listener, as `listener.name.LISTENER.SETTING`. The JAAS settings are
for one mechanism too: `listener.name.LISTENER.MECHANISM.sasl.jaas.config`.
"""

import contextlib
import logging
import re
import ssl
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kafkalite.broker.security.principals import MAPPING_RULES, PrincipalRules
from kafkalite.net import security_settings as names
from kafkalite.net.credentials import Credentials, jaas_login, server_name
from kafkalite.net.login import Login
from kafkalite.net.network import Socket
from kafkalite.net.security_settings import JAAS, BadSetting
from kafkalite.net.tls import TlsSocket
from kafkalite.net.tls_contexts import Tls
from kafkalite.net.tls_errors import explain_tls_failure

logger = logging.getLogger(__name__)

_CLIENT_AUTH = "ssl.client.auth"
_ENABLED = "sasl.enabled.mechanisms"
_PEER_MECHANISM = "sasl.mechanism.inter.broker.protocol"
_VOTER_MECHANISM = "sasl.mechanism.controller.protocol"
_MAX_RECEIVE = "sasl.server.max.receive.size"
_REAUTH = "connections.max.reauth.ms"
_PER_LISTENER = (_CLIENT_AUTH, MAPPING_RULES, _ENABLED, _REAUTH)
_PREFIXED = re.compile(
    rf"listener\.name\.(.+?)\.(?:({'|'.join(names.MECHANISMS)}|GSSAPI|OAUTHBEARER)\.)?"
    r"((?:ssl|sasl|principal|connections)\..*)",
    re.IGNORECASE,
)
_VERIFY = {"none": ssl.CERT_NONE, "requested": ssl.CERT_OPTIONAL, "required": ssl.CERT_REQUIRED}


@dataclass(frozen=True)
class ListenerSecurity:
    """What a listener asks of a client before it serves it."""

    tls: Tls | None
    principal_rules: PrincipalRules
    mechanisms: list[str]
    plain_passwords: dict[str, str] = field(repr=False)

    @property
    def identifies_callers(self) -> bool:
        has_certificates = self.tls and self.tls.context().verify_mode == ssl.CERT_REQUIRED
        return bool(self.mechanisms or has_certificates)

    def wrap(self, socket: Socket) -> Socket:
        return TlsSocket(socket, self.tls.context()) if self.tls else socket


class SecuritySettings:
    """Everything here raises `BadSetting`, with the name as it was written."""

    def __init__(self, values: Mapping[str, str], protocols: Mapping[str, str]) -> None:
        """`protocols` is by listener."""
        self._values = values
        self._protocols = protocols
        self._written: dict[tuple[str, str, str], str] = {}  # by listener, mechanism and setting
        for name in filter(names.is_security_setting, values):
            match = _PREFIXED.fullmatch(name)
            listener, mechanism, setting = match.groups("") if match else ("", "", name)
            key = listener.upper(), mechanism.upper(), setting
            self._written[key] = name
            text = values[name]
            # Even an empty one, or it would turn off for a listener what is required of all.
            if setting == _CLIENT_AUTH and text.lower() not in _VERIFY:
                raise BadSetting(name, "Use none, requested or required.")
            if text:
                try:
                    self._check(*key, text)
                except BadSetting as error:
                    raise BadSetting(name, error.problem) from None

    def _check(self, listener: str, mechanism: str, setting: str, text: str) -> None:
        if listener and listener not in self._protocols:
            raise BadSetting(setting, f"There is no listener named {listener}.")
        names.check_setting(_ENABLED, mechanism, [_ENABLED])
        shared = _PEER_MECHANISM, _VOTER_MECHANISM, _MAX_RECEIVE
        known = _PER_LISTENER if listener else (*_PER_LISTENER, *shared)
        names.check_setting(setting, text, known)
        if setting == _REAUTH:
            if text != "0":
                raise BadSetting(setting, "A login lasts as long as its connection. Remove it.")
            return
        if (setting == JAAS) != bool(mechanism):
            prefix = "listener.name.LISTENER." + "MECHANISM." * (setting == JAAS)
            raise BadSetting(setting, f"Write it as {prefix}{setting}.")
        if setting == JAAS:
            names.jaas_options(text, mechanism)
        kind, uses = ("TLS", names.uses_tls) if setting[:4] == "ssl." else ("SASL", names.uses_sasl)
        if not any(uses(p) for name, p in self._protocols.items() if listener in ("", name)):
            who = f"The listener {listener} does not use" if listener else "No listener uses"
            raise BadSetting(setting, f"{who} {kind}. Correct listeners, or remove it.")

    @contextlib.contextmanager
    def _of(self, listener: str, mechanism: str = "") -> Iterator[dict[str, str]]:
        """The settings in force there, under their plain names."""
        written = {
            setting: name
            for scope in (("", ""), (listener, ""), (listener, mechanism))
            for (*place, setting), name in self._written.items()
            if tuple(place) == scope
        }
        try:
            yield {setting: self._values[name] for setting, name in written.items()}
        except BadSetting as error:
            if error.name == JAAS:
                written.setdefault(JAAS, f"listener.name.{listener}.{mechanism}.{JAAS}".lower())
            raise BadSetting(written.get(error.name, error.name), error.problem) from None

    def listener_security(self, listener: str) -> ListenerSecurity | None:
        protocol = self._protocols[listener]
        if protocol == "PLAINTEXT":
            return None
        with self._of(listener) as values:
            tls = Tls(values, self._verify(listener, values)) if names.uses_tls(protocol) else None
            rules = PrincipalRules(values.get(MAPPING_RULES, ""))
            mechanisms = []
            if names.uses_sasl(protocol):
                mechanisms = names.split(values.get(_ENABLED, "").upper())
                if not mechanisms:
                    choices = ", ".join(names.MECHANISMS)
                    raise BadSetting(_ENABLED, f"The listener {listener} needs some of {choices}.")
        for (where, mechanism, _), name in self._written.items():
            if where == listener and mechanism not in ("", *mechanisms) and self._values[name]:
                problem = f"{listener} does not enable {mechanism}. Add it to {_ENABLED}."
                raise BadSetting(name, problem)
        passwords = self._plain_passwords(listener) if "PLAIN" in mechanisms else {}
        return ListenerSecurity(tls, rules, mechanisms, passwords)

    def _verify(self, listener: str, values: Mapping[str, str]) -> ssl.VerifyMode:
        verify = _VERIFY[values.get(_CLIENT_AUTH, "none").lower()]
        is_own = (listener, "", _CLIENT_AUTH) in self._written
        if verify and not is_own and names.uses_sasl(self._protocols[listener]):
            own = f"listener.name.{listener.lower()}.{_CLIENT_AUTH}"
            if "SSL" not in self._protocols.values():
                raise BadSetting(_CLIENT_AUTH, f"It is for SSL listeners. For SASL_SSL, set {own}.")
            logger.warning(
                "As in Kafka, %s asks for no certificate unless %s says so", listener, own
            )
            return ssl.CERT_NONE
        return verify

    def _plain_passwords(self, listener: str) -> dict[str, str]:
        with self._of(listener, "PLAIN") as values:
            options = names.jaas_options(values[JAAS]) if values.get(JAAS) else {}
            users = {key[5:]: text for key, text in options.items() if key.startswith("user_")}
            if not users:
                raise BadSetting(JAAS, 'PLAIN needs it, with user_NAME="PASSWORD" for each user.')
            return users

    def peer_credentials(
        self, listener: str, security: ListenerSecurity, own_host: str
    ) -> Credentials:
        """The controller connects to itself too, so they must be let in by this broker."""
        tls = None
        with self._of(listener) as values:
            if security.tls:
                tls = Tls(values)
                _check_handshake(tls, security.tls, own_host)
            mechanism = values.get(_PEER_MECHANISM, "").upper()
            if security.mechanisms and mechanism not in security.mechanisms:
                choices = ", ".join(security.mechanisms)
                raise BadSetting(_PEER_MECHANISM, f"Name one that {listener} enables: {choices}.")
        login = self._login(listener, mechanism, security) if security.mechanisms else None
        return Credentials(tls, login)

    def voter_credentials(
        self, listener: str, security: ListenerSecurity | None, own_host: str
    ) -> Credentials:
        """`security` is None on a node that has no controller listener of its own."""
        protocol = self._protocols[listener]
        with self._of(listener) as values:
            tls = Tls(values) if names.uses_tls(protocol) else None
            if tls and security and security.tls:
                _check_handshake(tls, security.tls, own_host)
            if not names.uses_sasl(protocol):
                return Credentials(tls, None)
            if values.get(_VOTER_MECHANISM, "").upper() != "PLAIN":
                problem = "Set it to PLAIN. SCRAM's passwords are in the quorum, behind that login."
                raise BadSetting(_VOTER_MECHANISM, problem)
            if security and "PLAIN" not in security.mechanisms:
                raise BadSetting(_ENABLED, f"The listener {listener} needs PLAIN.")
        return Credentials(tls, self._login(listener, "PLAIN", security))

    def _login(self, listener: str, mechanism: str, security: ListenerSecurity | None) -> Login:
        with self._of(listener, mechanism) as values:
            login = jaas_login(mechanism, values.get(JAAS, ""))
            password = names.jaas_options(values[JAAS])["password"]
            users = security.plain_passwords if security and mechanism == "PLAIN" else None
            if users is not None and users.get(login.username) != password:
                raise BadSetting(JAAS, "Its own username and password must be among its user_NAME.")
            return login


def _check_handshake(client: Tls, server: Tls, host: str) -> None:
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    try:
        ends = (
            client.context().wrap_bio(down, up, server_hostname=server_name(host)),
            server.context().wrap_bio(up, down, server_side=True),
        )
        for end in ends * 3:
            with contextlib.suppress(ssl.SSLWantReadError):
                end.do_handshake()
    except ssl.SSLError as error:
        raise BadSetting(
            names.KEYSTORE,
            f"Brokers could not connect to this one at {host}: {explain_tls_failure(error)}. Its "
            f"certificate must name that host, and be signed by one in {names.TRUSTSTORE}.",
        ) from None
