"""From the `ssl.*` settings to an `SSLContext`, which is made anew when its files change."""

import logging
import math
import os
import re
import ssl
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kafkalite.net import security_settings as names
from kafkalite.net.security_settings import BadSetting, inline_pem, split
from kafkalite.system.pem import AccessError, load_keystore, load_truststore

logger = logging.getLogger(__name__)

_RETRY_INTERVAL = 5.0
_VERSIONS = {"TLSv1.2": ssl.TLSVersion.TLSv1_2, "TLSv1.3": ssl.TLSVersion.TLSv1_3}
_SUITES_1_3 = ("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256")
_SUITE_1_2 = re.compile(
    r"TLS_ECDHE_(RSA|ECDSA)_WITH_"
    r"(?:AES_(128_GCM_SHA256|256_GCM_SHA384|128_CBC_SHA256|256_CBC_SHA384)|CHACHA20_POLY1305_SHA256)"
)


class Tls:
    """One side's TLS. It is a server's if `verify_clients` is given. Raises `BadSetting`."""

    def __init__(
        self, values: Mapping[str, str], verify_clients: ssl.VerifyMode | None = None
    ) -> None:
        self._values = values
        self._verify_clients = verify_clients
        self._stamp = self._file_stamp()
        self._retry_at = math.inf
        self._context = self._make()

    def context(self) -> ssl.SSLContext:
        """For a new connection. Looking at two files costs little beside its handshake."""
        stamp = self._file_stamp()
        if stamp != self._stamp or time.monotonic() >= self._retry_at:
            try:
                self._context, self._retry_at = self._make(), math.inf
                logger.info("Loaded the changed TLS files")
            except BadSetting as error:
                # The fault may pass with no change to the files, as a lack of descriptors does.
                self._retry_at = time.monotonic() + _RETRY_INTERVAL
                if stamp != self._stamp:
                    logger.warning("Keeping the earlier certificates, since %s", error)
            self._stamp = stamp
        return self._context

    def _file_stamp(self) -> list[object]:
        stamp: list[object] = []
        for name in (names.KEYSTORE, names.TRUSTSTORE):
            try:
                status = os.stat(os.path.expanduser(self._values.get(name, "")))
                stamp.append((status.st_ino, status.st_ctime_ns, status.st_size))
            except (OSError, ValueError):
                stamp.append(None)
        return stamp

    def _make(self) -> ssl.SSLContext:
        values, verify_clients = self._values, self._verify_clients
        if verify_clients is None:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = values.get(names.IDENTIFICATION) != ""
        else:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.verify_mode = verify_clients
            # A resumed session would skip the check of a certificate that is no longer trusted.
            context.num_tickets = 0
            context.options |= ssl.OP_NO_TICKET
        context.options |= ssl.OP_NO_RENEGOTIATION
        # As in Java, any certificate in the truststore is trusted, whoever signed it.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        _limit_versions(context, values, is_client=verify_clients is None)
        if not _load_key(context, values) and verify_clients is not None:
            problem = "A TLS listener needs it: a PEM file with a key and its certificate."
            raise BadSetting(names.KEYSTORE, problem)
        if not _load_trust(context, values):
            if verify_clients is None:
                context.load_default_certs()
            elif verify_clients:  # the system's authorities vouch for anybody who asks them
                raise BadSetting(names.TRUSTSTORE, "ssl.client.auth needs it, to check clients by.")
        return context


def _load_key(context: ssl.SSLContext, values: Mapping[str, str]) -> bool:
    password = values.get(names.KEY_PASSWORD)
    inline = [name for name in (names.KEY, names.CHAIN) if values.get(name)]
    if values.get(names.KEYSTORE):
        if inline:
            raise BadSetting(inline[0], f"Give either it or {names.KEYSTORE}.")
        with file_in(names.KEYSTORE, values[names.KEYSTORE]) as path:
            load_keystore(context, path, password)
        return True
    if len(inline) == 1:
        raise BadSetting(inline[0], f"Give both {names.KEY} and {names.CHAIN}.")
    if inline:
        # Python loads keys only from files. No other user can read this one.
        try:
            with tempfile.NamedTemporaryFile("w") as file:
                file.write("".join(inline_pem(name, values[name]) for name in inline))
                file.flush()
                with file_in(names.KEY, file.name, called="this setting") as path:
                    load_keystore(context, path, password)
        except OSError as error:
            raise BadSetting(names.KEY, f"It needs a temporary file: {error.strerror}.") from None
    return bool(inline)


def _load_trust(context: ssl.SSLContext, values: Mapping[str, str]) -> bool:
    location, inline = values.get(names.TRUSTSTORE), values.get(names.TRUSTED)
    if location and inline:
        raise BadSetting(names.TRUSTED, f"Give either it or {names.TRUSTSTORE}.")
    if location:
        with file_in(names.TRUSTSTORE, location) as path:
            load_truststore(context, path)
    elif inline:
        try:
            context.load_verify_locations(cadata=inline_pem(names.TRUSTED, inline))
        except (ssl.SSLError, TypeError):
            raise BadSetting(names.TRUSTED, "It holds a damaged certificate. Replace it.") from None
    return bool(location or inline)


@contextmanager
def file_in(name: str, text: str, called: str | None = None) -> Iterator[Path]:
    """The file that a setting names. A fault in reading it becomes that setting's."""
    if "-----BEGIN" in text or not text.isprintable():
        raise BadSetting(name, "Give the path of a file, not what is in it.")
    try:
        yield Path(os.path.expanduser(text))
    except AccessError as error:
        problem = str(error).replace("the keystore's password", names.KEY_PASSWORD)
        raise BadSetting(name, problem.replace(text, called or text)) from None


def _limit_versions(context: ssl.SSLContext, values: Mapping[str, str], *, is_client: bool) -> None:
    versions = set(split(values.get(names.TLS_VERSIONS, "")) or _VERSIONS) & _VERSIONS.keys()
    if is_client and values.get(names.TLS_PROTOCOL) == "TLSv1.2":
        versions.discard("TLSv1.3")
    if not versions:
        raise BadSetting(names.TLS_VERSIONS, "List TLSv1.2, TLSv1.3 or both.")
    if suites := split(values.get(names.CIPHER_SUITES, "")):
        if older := [_openssl_name(suite) for suite in suites if suite not in _SUITES_1_3]:
            context.set_ciphers(":".join(older))
        else:
            versions.discard("TLSv1.2")
        if set(suites).isdisjoint(_SUITES_1_3):
            versions.discard("TLSv1.3")
        if "TLSv1.3" in versions and not set(suites).issuperset(_SUITES_1_3):
            problem = f"Python cannot choose among TLS 1.3's. List all of {', '.join(_SUITES_1_3)}."
            raise BadSetting(names.CIPHER_SUITES, problem)
        if not versions:
            raise BadSetting(names.CIPHER_SUITES, f"None is for a version in {names.TLS_VERSIONS}.")
    context.minimum_version = _VERSIONS[min(versions)]
    context.maximum_version = _VERSIONS[max(versions)]


def is_offered(suite: str) -> bool:
    return suite in _SUITES_1_3 or bool(_SUITE_1_2.fullmatch(suite))


def _openssl_name(suite: str) -> str:
    if not (match := _SUITE_1_2.fullmatch(suite)):
        raise BadSetting(
            names.CIPHER_SUITES,
            f"{suite[:60]!r} is not offered. Use TLS 1.3's, or TLS_ECDHE_* with AES or ChaCha20.",
        )
    cipher = f"AES{match[2].replace('_CBC', '')}" if match[2] else "CHACHA20_POLY1305"
    return f"ECDHE-{match[1]}-{cipher.replace('_', '-')}"
