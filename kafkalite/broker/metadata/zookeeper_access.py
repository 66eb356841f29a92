"""The `zookeeper.*` security settings, as a broker's file or a tool's gives them."""

import logging
import os
import ssl
from collections.abc import Mapping
from pathlib import Path

from kafkalite.net import security_settings as names
from kafkalite.net.security_settings import BadSetting
from kafkalite.system.pem import ONLY_PEM, AccessError
from kafkalite.system.properties import read_properties
from kafkalite_zk.access import ANONYMOUS, Access, read_digest

logger = logging.getLogger(__name__)

SET_ACL = "zookeeper.set.acl"
DIGEST_FILE = "zookeeper.digest.file"
_KEYSTORE_PASSWORD = "zookeeper.ssl.keystore.password"
_ENABLE = "zookeeper.ssl.client.enable"
_KEYSTORE = "zookeeper.ssl.keystore.location"
_TRUSTSTORE = "zookeeper.ssl.truststore.location"
_IDENTIFICATION = "zookeeper.ssl.endpoint.identification.algorithm"
_PROTOCOL = "zookeeper.ssl.protocol"
_PROTOCOLS = "zookeeper.ssl.enabled.protocols"

# The settings of a broker's client, and those that mean the same for ZooKeeper's.
_COUNTERPARTS = {
    names.KEYSTORE: _KEYSTORE,
    names.KEY_PASSWORD: _KEYSTORE_PASSWORD,
    names.TRUSTSTORE: _TRUSTSTORE,
    names.IDENTIFICATION: _IDENTIFICATION,
    names.TLS_VERSIONS: _PROTOCOLS,
}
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
_KNOWN = {*_CHOICES, DIGEST_FILE, *_COUNTERPARTS.values()}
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
    digest = _digest(given[DIGEST_FILE]) if DIGEST_FILE in given else None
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


def _digest(location: str) -> str:
    from kafkalite.net.tls_contexts import file_in

    with file_in(DIGEST_FILE, location) as path:
        if ":" in location and not os.path.exists(path):
            raise BadSetting(
                DIGEST_FILE, "Give the path of a file that holds the login, not the login."
            )
        digest = read_digest(path)
    if os.stat(path).st_mode & 0o004:
        logger.warning("Every user of this machine can read the password in %s", path)
    return digest


def _tls(values: Mapping[str, str]) -> ssl.SSLContext:
    from kafkalite.net.tls_contexts import Tls

    plain = {name: values[own] for name, own in _COUNTERPARTS.items() if own in values}
    if not plain.get(names.TLS_VERSIONS) and values.get(_PROTOCOL, "").lower() == "tlsv1.3":
        plain[names.TLS_VERSIONS] = "TLSv1.3"
    try:
        return Tls(plain).context()
    except BadSetting as error:
        problem = error.problem.replace(names.KEY_PASSWORD, _KEYSTORE_PASSWORD)
        raise BadSetting(_COUNTERPARTS[error.name], problem) from None
