"""Checks a server's security settings. ZooKeeper opens its key files only once a client comes."""

import os
import re
import ssl
from collections.abc import Mapping
from pathlib import Path

from kafkalite.net.security_settings import BadSetting
from kafkalite.system.pem import ONLY_PEM, AccessError, load_keystore, load_truststore, read_pem

_NETTY = "org.apache.zookeeper.server.NettyServerCnxnFactory"
_PKCS8 = b"-----BEGIN PRIVATE KEY-----"
_SASL = re.compile(r"kerberos\..*|sessionRequireClientSASLAuth|requireClientAuthScheme")


def uses_tls(settings: Mapping[str, str]) -> bool:
    return bool(_serves_clients(settings) or _serves_members(settings))


def complete(settings: dict[str, str]) -> None:
    """Add what TLS needs and a file may leave out."""
    for key, value in settings.items():
        if _SASL.fullmatch(key) and value.lower() != "false":
            raise BadSetting(
                key,
                "kafkalite cannot log in to ZooKeeper with SASL or Kerberos. Remove it, and "
                "require client certificates with secureClientPort.",
            )
    if asked_by := _serves_clients(settings):
        _complete_stores(settings, "ssl", asked_by)
        if settings.setdefault("serverCnxnFactory", _NETTY) != _NETTY:
            raise BadSetting("serverCnxnFactory", "Remove it: only Netty serves TLS.")
    elif "ssl.keyStore.location" in settings:
        raise BadSetting("ssl.keyStore.location", "It has no effect without secureClientPort.")
    if settings.get("sslQuorum", "false").lower() not in ("true", "false"):
        raise BadSetting("sslQuorum", "Use true or false.")
    if asked_by := _serves_members(settings):
        _complete_stores(settings, "ssl.quorum", asked_by)
        settings.setdefault("fips-mode", "false")  # With it, members' host names go unchecked.
    elif "ssl.quorum.keyStore.location" in settings:
        raise BadSetting("ssl.quorum.keyStore.location", "It has no effect without sslQuorum=true.")


def probe_context(settings: Mapping[str, str]) -> ssl.SSLContext:
    """For asking our own server whether it is ready, with its own certificate.

    The caller knows the server by the process that holds the port, and tells it nothing.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    load_keystore(context, Path(settings["ssl.keyStore.location"]))
    return context


def is_true(settings: Mapping[str, str], key: str) -> bool:
    return settings.get(key, "").lower() == "true"


def _serves_clients(settings: Mapping[str, str]) -> str | None:
    """The setting that asks for it, if any."""
    if "secureClientPort" in settings:
        return "secureClientPort"
    return "client.portUnification" if is_true(settings, "client.portUnification") else None


def _serves_members(settings: Mapping[str, str]) -> str | None:
    return next((key for key in ("sslQuorum", "portUnification") if is_true(settings, key)), None)


def _complete_stores(settings: dict[str, str], prefix: str, asked_by: str) -> None:
    client_auth = settings.get(f"{prefix}.clientAuth", "need").lower()
    if client_auth not in ("need", "want", "none"):
        raise BadSetting(f"{prefix}.clientAuth", "Use need, want or none.")
    for store, load in (("keyStore", _load_pkcs8), ("trustStore", load_truststore)):
        location, kind = f"{prefix}.{store}.location", f"{prefix}.{store}.type"
        if location not in settings:
            if (prefix, store, client_auth) == ("ssl", "trustStore", "none"):
                continue
            # Without a truststore, Java would let in whoever has a public authority's certificate.
            raise BadSetting(asked_by, f"Add {location}, the path of a PEM file.")
        if settings.setdefault(kind, "PEM").upper() != "PEM":
            raise BadSetting(kind, ONLY_PEM)
        path = Path(os.path.expanduser(settings[location])).absolute()
        settings[location] = str(path)
        try:
            load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), path)
        except AccessError as error:
            raise BadSetting(location, str(error)) from None


def _load_pkcs8(context: ssl.SSLContext, path: Path) -> None:
    if b"PRIVATE KEY-----" in (pem := read_pem(path)) and _PKCS8 not in pem:
        raise AccessError(
            "Its key must be unencrypted PKCS #8, as `openssl pkcs8 -topk8 -nocrypt` writes it."
        )
    load_keystore(context, path)
