"""The `zookeeper.*` security settings, as a broker's file or a tool's gives them."""

import logging
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kafkalite.net.security_settings import BadSetting
from kafkalite_zk.access import (
    ANONYMOUS,
    ONLY_PEM,
    Access,
    AccessError,
    client_context,
    load_keystore,
    read_digest,
)
from kafkalite_zk.properties import read_properties

logger = logging.getLogger(__name__)

SET_ACL = "zookeeper.set.acl"
DIGEST_FILE = "zookeeper.digest.file"
KEYSTORE_PASSWORD = "zookeeper.ssl.keystore.password"
_ENABLE = "zookeeper.ssl.client.enable"
_KEYSTORE = "zookeeper.ssl.keystore.location"
_TRUSTSTORE = "zookeeper.ssl.truststore.location"
_IDENTIFICATION = "zookeeper.ssl.endpoint.identification.algorithm"
_PROTOCOL = "zookeeper.ssl.protocol"
_PROTOCOLS = "zookeeper.ssl.enabled.protocols"

_VERSIONS = {"TLSv1.2": ssl.TLSVersion.TLSv1_2, "TLSv1.3": ssl.TLSVersion.TLSv1_3}
_FLAG = ("true", "false"), "Use true or false."
_NO_REVOCATION = ("false",), "Revocation is not checked. Remove it, and use short-lived keys."
# For each setting with few values: those that can be honoured, and the remedy for any other.
_CHOICES = {
    SET_ACL: _FLAG,
    _ENABLE: _FLAG,
    _IDENTIFICATION: (("https",), "Use HTTPS, or leave it empty to check no host names."),
    _PROTOCOL: (("tls", "tlsv1.2", "tlsv1.3"), "Use TLSv1.2 or TLSv1.3."),
    "zookeeper.ssl.keystore.type": (("pem",), ONLY_PEM),
    "zookeeper.ssl.truststore.type": (("pem",), ONLY_PEM),
    "zookeeper.ssl.truststore.password": ((), f"A PEM truststore has none. {ONLY_PEM}"),
    "zookeeper.ssl.cipher.suites": ((), "Remove it, and limit them on the ZooKeeper servers."),
    "zookeeper.ssl.crl.enable": _NO_REVOCATION,
    "zookeeper.ssl.ocsp.enable": _NO_REVOCATION,
    "zookeeper.clientCnxnSocket": (
        ("org.apache.zookeeper.clientcnxnsocketnetty", "org.apache.zookeeper.clientcnxnsocketnio"),
        "No Java class can be loaded. Remove it.",
    ),
}
_KNOWN = {*_CHOICES, DIGEST_FILE, KEYSTORE_PASSWORD, _KEYSTORE, _TRUSTSTORE, _PROTOCOLS}
_NO_SASL = f"SASL and Kerberos are not spoken to ZooKeeper. Use {DIGEST_FILE} or {_KEYSTORE}."


def is_access_setting(name: str) -> bool:
    return name in _KNOWN or name.startswith(("zookeeper.ssl.", "zookeeper.sasl."))


def access_file(given: Path | None) -> Path | None:
    named = os.environ.get("KL_ZOOKEEPER_CONFIG")
    return given or (Path(named) if named else None)


def read_access(path: Path | None = None) -> Access:
    """For a tool: from a broker's own file, or one with only these settings."""
    if not (path := access_file(path)):
        return ANONYMOUS
    properties = read_properties(path)
    try:
        return make_access({name: entry.value for name, entry in properties.items()})
    except BadSetting as error:
        raise AccessError(f"{path}, line {properties[error.name].line}: {error}") from None


def make_access(values: Mapping[str, str]) -> Access:
    given = {name: text for name, text in values.items() if text and is_access_setting(name)}
    for name, text in given.items():
        _check(name, text)
    uses_tls = is_on(given, _ENABLE)
    if _ENABLE not in given:
        for name in (_KEYSTORE, _TRUSTSTORE):
            if name in given:
                raise BadSetting(name, f"It needs {_ENABLE}=true.")
    if is_on(given, SET_ACL) and not (DIGEST_FILE in given or (uses_tls and _KEYSTORE in given)):
        raise BadSetting(SET_ACL, f"Nobody could own the znodes. {_NO_SASL}")
    digest = None
    if DIGEST_FILE in given:
        with _file(given, DIGEST_FILE) as path:
            digest = read_digest(path)
            if os.stat(path).st_mode & 0o004:
                logger.warning("Every user of this machine can read the password in %s", path)
    return Access(digest, _tls(values) if uses_tls else None)


def is_on(values: Mapping[str, str], name: str) -> bool:
    return values.get(name, "").lower() == "true"


def _check(name: str, text: str) -> None:
    """No message repeats the value, which may be a password."""
    if name.startswith("zookeeper.sasl."):
        if text.lower() != "false":
            raise BadSetting(name, _NO_SASL)
    elif name not in _KNOWN:
        raise BadSetting(name, "There is no such setting. Kafka's are all in lower case.")
    elif name in _CHOICES and text.lower() not in _CHOICES[name][0]:
        raise BadSetting(name, _CHOICES[name][1])


def _tls(values: Mapping[str, str]) -> ssl.SSLContext:
    if values.get(_TRUSTSTORE):
        with _file(values, _TRUSTSTORE) as path:
            context = client_context(path)
    else:
        context = client_context(None)
    if values.get(_KEYSTORE):
        with _file(values, _KEYSTORE) as path:
            load_keystore(context, path, values.get(KEYSTORE_PASSWORD))
    context.check_hostname = values.get(_IDENTIFICATION) != ""
    if values.get(_PROTOCOLS):
        names = [name.strip() for name in values[_PROTOCOLS].split(",")]
        if not (versions := [_VERSIONS[name] for name in names if name in _VERSIONS]):
            raise BadSetting(_PROTOCOLS, "List TLSv1.2, TLSv1.3 or both.")
        context.minimum_version, context.maximum_version = min(versions), max(versions)
    elif values.get(_PROTOCOL, "").lower() == "tlsv1.3":
        context.minimum_version = ssl.TLSVersion.TLSv1_3
    return context


@contextmanager
def _file(values: Mapping[str, str], name: str) -> Iterator[Path]:
    path = Path(values[name]).expanduser()
    if name == DIGEST_FILE and ":" in values[name] and not os.path.exists(path):
        raise BadSetting(name, "Give the path of a file that holds the login, not the login.")
    try:
        yield path
    except AccessError as error:
        raise BadSetting(name, str(error)) from None
