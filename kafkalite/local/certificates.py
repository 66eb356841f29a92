"""An authority, and a certificate for loopback. Python cannot make them, so openssl does."""

import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from kafkalite.local.errors import ClusterError
from kafkalite.local.ports import HOST

# In a file, since older versions take no extensions as flags.
_CONFIG = f"""
[req]
distinguished_name = subject
[subject]
[authority]
basicConstraints = critical, CA:true, pathlen:0
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[broker]
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = serverAuth, clientAuth
subjectAltName = IP:{HOST}, DNS:localhost
subjectKeyIdentifier = hash
authorityKeyIdentifier = keyid
"""
_NEW_KEY = (
    "req -new -config config -nodes -sha256 -newkey ec "
    "-pkeyopt ec_paramgen_curve:prime256v1 -pkeyopt ec_param_enc:named_curve"
)
_DAYS = 3650


class Certificates(NamedTuple):
    """As PEM."""

    authority: str
    keystore: str  # the brokers' key, and then their certificate


def find_openssl() -> str:
    if program := shutil.which("openssl"):
        return program
    raise ClusterError(
        "A secured cluster needs the openssl program to make its certificates. "
        "Install it, and put it on PATH."
    )


def make_certificates() -> Certificates:
    """The authority's key is thrown away, so whoever trusts it trusts only this certificate."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "config").write_text(_CONFIG)
        for command in (
            f"{_NEW_KEY} -x509 -days {_DAYS} -extensions authority "
            "-subj /CN=kafkalite-local-authority -keyout ca.key -out ca.pem",
            f"{_NEW_KEY} -subj /CN=localhost -keyout broker.key -out broker.csr",
            f"x509 -req -in broker.csr -CA ca.pem -CAkey ca.key -sha256 -days {_DAYS} "
            f"-set_serial {1 + secrets.randbits(62)} -extfile config -extensions broker "
            "-out broker.pem",
        ):
            _run_openssl(command.split(), scratch)
        authority, key, certificate = (
            (scratch / file).read_text() for file in ("ca.pem", "broker.key", "broker.pem")
        )
    return Certificates(authority, key + certificate)


def _run_openssl(arguments: list[str], directory: Path) -> None:
    result = subprocess.run(
        [find_openssl(), *arguments],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        why = " ".join(result.stderr.split())[-300:] or f"it exited with {result.returncode}"
        raise ClusterError(f"openssl could not make a certificate: {why}")
