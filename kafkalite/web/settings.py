"""Where an API server listens, and who may call it, from settings with Confluent's names."""

import socket
import ssl
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from kafkalite.net.network import Address, is_loopback
from kafkalite.net.security_settings import BadSetting, check_setting, split
from kafkalite.net.tls_contexts import Tls, file_in
from kafkalite.system.properties import PropertiesError, read_properties

LISTENERS = "listeners"
HOST_NAME = "host.name"
METHOD = "authentication.method"
USERS_FILE = "authentication.users.file"
ROLES = "authentication.roles"
REALM = "authentication.realm"
CLIENT_AUTHENTICATION = "ssl.client.authentication"

_NAMES = (LISTENERS, HOST_NAME, METHOD, USERS_FILE, ROLES, REALM, CLIENT_AUTHENTICATION)
_EVERY_ADDRESS = ("0.0.0.0", "::")


class Listener(NamedTuple):
    scheme: str
    address: Address


def is_http_setting(name: str) -> bool:
    """Whether `HttpSettings` reads this one, so that a server can refuse those that nobody does."""
    return name in _NAMES or name.startswith("ssl.")


class HttpSettings:
    """Raises `BadSetting`. Values for which `is_http_setting` is false are ignored."""

    def __init__(self, values: Mapping[str, str], default_port: int) -> None:
        texts = split(values.get(LISTENERS, "")) or [f"http://127.0.0.1:{default_port}"]
        self.listeners = [_parse_listener(text) for text in texts]
        self.host_name = values.get(HOST_NAME) or None
        self.realm = values.get(REALM) or "kafkalite"
        if not (self.realm.isascii() and self.realm.isprintable()) or {*'"\\'} & {*self.realm}:
            raise BadSetting(REALM, "Use printable ASCII, without quotes or backslashes.")
        self.passwords = _read_passwords(values)

        tls_values = {name: text for name, text in values.items() if name.startswith("ssl.")}
        for name, text in tls_values.items():
            check_setting(name, text, [CLIENT_AUTHENTICATION])
        wanted = values.get(CLIENT_AUTHENTICATION, "").upper() or "NONE"
        if wanted not in ("NONE", "REQUIRED"):
            raise BadSetting(CLIENT_AUTHENTICATION, "Use NONE or REQUIRED.")
        self.needs_certificate = wanted == "REQUIRED"
        self.tls = self.peer_tls = None
        if any(listener.scheme == "https" for listener in self.listeners):
            verify = ssl.CERT_REQUIRED if self.needs_certificate else ssl.CERT_NONE
            self.tls, self.peer_tls = Tls(tls_values, verify), Tls(tls_values)
        elif self.needs_certificate:
            raise BadSetting(CLIENT_AUTHENTICATION, "It needs an https:// listener.")

        for listener in self.listeners:
            if not (is_loopback(listener.address.host) or self.has_login(listener.scheme)):
                raise BadSetting(
                    LISTENERS,
                    f"Other machines can reach {listener.address}, so it needs a login. Listen on "
                    f"127.0.0.1, or set {USERS_FILE} to a file of NAME: PASSWORD lines.",
                )

    def shift_ports(self, by: int) -> None:
        """For one of several servers that share these settings. Port 0 stays any free one."""
        for index, (scheme, (host, port)) in enumerate(self.listeners):
            if port + by > 65535:
                raise BadSetting(LISTENERS, f"There are not enough ports from {port} up.")
            self.listeners[index] = Listener(scheme, Address(host, port and port + by))

    def has_login(self, scheme: str) -> bool:
        return bool(self.passwords) or (self.needs_certificate and scheme == "https")

    def advertised_host(self) -> str:
        """The name by which other servers reach the first listener."""
        host = self.listeners[0].address.host
        return self.host_name or (socket.getfqdn() if host in _EVERY_ADDRESS else host)


def _parse_listener(text: str) -> Listener:
    try:
        url = urlsplit(text)
        address = Address.parse(url.netloc)
        is_plain = url.path in ("", "/") and not (url.query or url.fragment or "@" in url.netloc)
        if url.scheme in ("http", "https") and is_plain:
            return Listener(url.scheme, Address(address.host or "0.0.0.0", address.port))
    except ValueError:
        pass
    raise BadSetting(LISTENERS, "Each must look like http://HOST:PORT or https://HOST:PORT.")


def _read_passwords(values: Mapping[str, str]) -> dict[str, str]:
    """The file is Jetty's, which Confluent's servers use: `name: password[,role...]`."""
    method = values.get(METHOD, "").upper()
    if method not in ("", "NONE", "BASIC"):
        raise BadSetting(METHOD, "Use BASIC or NONE.")
    if not values.get(USERS_FILE):
        if method == "BASIC":
            raise BadSetting(METHOD, f"Set {USERS_FILE} to a file of NAME: PASSWORD lines.")
        return {}
    if method == "NONE":
        raise BadSetting(USERS_FILE, f"{METHOD} is NONE. Make that BASIC, or remove one of them.")
    with file_in(USERS_FILE, values[USERS_FILE]) as path:
        try:
            users = read_properties(path)
        except PropertiesError as error:
            raise BadSetting(USERS_FILE, str(error)) from None
    allowed = set(split(values.get(ROLES, ""))) or {"*"}
    passwords = {}
    for name, entry in users.items():
        password, *roles = (part.strip() for part in entry.value.split(","))
        if not password or password.startswith(("MD5:", "OBF:", "CRYPT:")):
            problem = f"{path}, line {entry.line}: give the password itself after the name."
            raise BadSetting(USERS_FILE, problem)
        if allowed & {"*", "**", *roles}:
            passwords[name] = password
    if not passwords:
        lack = f"nobody with a role in {ROLES}" if users else "no users"
        raise BadSetting(USERS_FILE, f"{path} has {lack}, so nobody could log in.")
    return passwords
