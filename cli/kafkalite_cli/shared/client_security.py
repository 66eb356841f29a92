"""A Java client's `security.*`, `ssl.*` and `sasl.*` settings, as a `Security`.

What Kafka's client would pass over gets a warning. What it would act on is honoured or refused,
since to drop that might leave a connection less safe than the file asks for.
"""

import re
from collections.abc import Mapping
from difflib import get_close_matches

import click

from kafkalite.client import Security
from kafkalite.net import security_settings as names
from kafkalite.net.credentials import MECHANISM, PROTOCOL
from kafkalite.net.security_settings import BadSetting
from kafkalite.net.tls_contexts import file_in, is_offered
from kafkalite_cli.shared.command import warn
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.java_stores import KeyStoreError, is_java_store, read_store

_HONOURED = (
    *(PROTOCOL, MECHANISM, names.JAAS, names.IDENTIFICATION, names.CIPHER_SUITES),
    *(names.TLS_PROTOCOL, names.TLS_VERSIONS, names.KEY, names.CHAIN, names.KEY_PASSWORD),
    names.TRUSTED,
    *(f"ssl.{s}store.{p}" for s in ("key", "trust") for p in ("location", "password", "type")),
)
# Java classes that a client would load, and that may do anything.
_PLUGINS = re.compile(r"(ssl\.engine\.factory|sasl\.(login|client)(\..+)?)\.class|.*\.providers?")
_FILE_TYPES = ("JKS", "PKCS12")
_OLD_PROTOCOLS = ("SSL", "SSLv3", "TLSv1", "TLSv1.1")


def security_from(entries: Mapping[str, Entry]) -> Security | None:
    protocol = entries[PROTOCOL].value.strip().upper() if PROTOCOL in entries else "PLAINTEXT"
    try:
        _refuse_misspellings(entries)
        values = {k: e.value.strip() for k, e in entries.items() if _is_in_use(e, protocol)}
        if protocol == "PLAINTEXT":
            return None
        _open_java_store(values, names.TRUSTSTORE)
        _open_java_store(values, names.KEYSTORE)
        # Java too offers only those that it has.
        if suites := list(filter(is_offered, names.split(values.get(names.CIPHER_SUITES, "")))):
            values[names.CIPHER_SUITES] = ",".join(suites)
        security = Security.from_properties(values)
    except BadSetting as error:
        entry = entries.get(error.name) or entries[PROTOCOL]  # which calls for it
        raise click.ClickException(f"{entry.origin}: {error}") from None
    for key, entry in entries.items():
        if names.is_secret(key) and entry.origin.startswith("--"):
            warn(f"Every user of this machine can see {key} on a command line. Put it in a file.")
    return security


def _refuse_misspellings(entries: Mapping[str, Entry]) -> None:
    """Beside the right name it is no typo: librdkafka's `sasl.mechanisms` may share the file."""
    for key in entries:
        meant = get_close_matches(key.lower(), _HONOURED, 1, 0.92)
        if meant and meant[0] not in entries:
            raise BadSetting(key, f"Did you mean {meant[0]}?")


def _is_in_use(entry: Entry, protocol: str) -> bool:
    key = entry.key
    if key.startswith("ssl.") and not names.uses_tls(protocol):
        reason = f"while {PROTOCOL} is {protocol}. The connection is not encrypted"
    elif key.startswith("sasl.") and not names.uses_sasl(protocol):
        reason = f"while {PROTOCOL} is {protocol}. There is no login"
    elif key == names.TLS_PROTOCOL and entry.value.strip() in _OLD_PROTOCOLS:
        reason = f"as {entry.value.strip()}. TLS 1.2 or 1.3 is used"
    elif key in _HONOURED or (_PLUGINS.fullmatch(key) and protocol != "PLAINTEXT"):
        return True
    else:
        reason = "on this command"
    if entry.value.strip() and protocol in names.PROTOCOLS:
        warn(f"{entry.origin}: {key} has no effect {reason}.")
    return False


def _open_java_store(values: dict[str, str], key: str) -> None:
    """Replace the settings of a JKS or PKCS #12 file by those that hold its content as PEM."""
    type_key, password_key = key.replace("location", "type"), key.replace("location", "password")
    if values.get(type_key, "").upper() in _FILE_TYPES:
        del values[type_key]
    password = values.pop(password_key, "")
    if not values.get(key):
        return
    with file_in(key, values[key]) as path:
        if not (path.is_file() and is_java_store(data := path.read_bytes())):
            return
    inline = [names.KEY, names.CHAIN] if key == names.KEYSTORE else [names.TRUSTED]
    if both := [name for name in inline if values.get(name)]:
        raise BadSetting(both[0], f"Give either it or {key}.")
    del values[key]
    try:
        if key == names.KEYSTORE:
            store = read_store(data, password, values.pop(names.KEY_PASSWORD, "") or password)
            if store.keys:
                values |= {names.KEY: store.keys[0], names.CHAIN: "".join(store.chain)}
        else:
            if not (trusted := read_store(data, password, None).trusted):
                raise KeyStoreError("holds no trusted certificate")  # or the system's would be used
            values[names.TRUSTED] = "".join(trusted)
    except KeyStoreError as problem:
        raise BadSetting(key, f"The store {path} {problem}.") from None
