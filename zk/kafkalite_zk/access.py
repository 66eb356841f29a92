"""What a client needs to be let into a secured ZooKeeper: a digest login, TLS, or both."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from kafkalite.system.pem import AccessError, read_file


@dataclass(frozen=True, slots=True)
class Access:
    digest: str | None = field(default=None, repr=False)  # user:password
    tls: ssl.SSLContext | None = None


ANONYMOUS = Access()


def read_digest(path: Path) -> str:
    login = read_file(path).decode("utf-8-sig", errors="replace").strip()
    # ZooKeeper hashes it in its JVM's default encoding, so only ASCII means the same everywhere.
    if not re.fullmatch(r"[!-9;-~]+:[ -~]+", login):
        raise AccessError(f"{path} must hold one line of ASCII, like kafka:PASSWORD.")
    return login
