"""Kafka's config providers, which give the values of `${provider:path:key}` variables."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from kafkalite.system.properties import PropertiesError, read_properties

VARIABLE = re.compile(r"\$\{([^}:]{0,255}):(?:([^}:]{0,4096}):)?([^}]{0,4096})\}")

LookUp = Callable[[str, str], str | None]  # from a path and a key


def from_file(path: str, key: str) -> str | None:
    found = read_properties(path, trim=False).get(key)
    return found.value if found else None


def from_directory(path: str, key: str) -> str:
    file = Path(path, key)
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := file.read_bytes().decode("utf-8-sig")):
            return text
    raise PropertiesError(
        f"{file} is not text in UTF-8. If it is in UTF-16 or another encoding, save it as UTF-8."
    )


def from_environment(path: str, key: str) -> str | None:
    return os.environ.get(key)


CLASSES: dict[str, LookUp] = {
    "FileConfigProvider": from_file,
    "DirectoryConfigProvider": from_directory,
    "EnvVarConfigProvider": from_environment,
}
