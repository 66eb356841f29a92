"""Says how to install the libraries that only some parts of kafkalite need."""

import json
import shlex
import sys
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

_REGISTRY = ("jsonschema", "grpc_tools", "google.protobuf", "google.type")
_MODULES = {
    "registry": _REGISTRY,
    "sql": (*_REGISTRY, "lark", "prompt_toolkit"),
    "connect": (*_REGISTRY, "obstore", "psycopg", "pyarrow", "pymysql", "sqlalchemy"),
}
_MODULES["all"] = _MODULES["sql"] + _MODULES["connect"]


class MissingExtra(ImportError):
    """The message is one line, which ends with the command to run."""


def require_extra(extra: str, user: str) -> None:
    """`user` is what needs it, such as "The schema registry"."""
    if not all(map(_is_installed, _MODULES[extra])):
        raise MissingExtra(
            f"{user} needs the extra {extra!r}. Install it with: {_install_command(extra)}"
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent
        return False


def _install_command(extra: str) -> str:
    """By the path or the URL that kafkalite was installed from, since no package index has it."""
    from importlib.metadata import distributions

    texts = (each.read_text("direct_url.json") for each in distributions(name="kafkalite"))
    origin = json.loads(next(filter(None, texts), "{}"))
    url = urlsplit(origin.get("url", ""))
    install = [sys.executable, "-m", "pip", "install"]
    if vcs := origin.get("vcs_info"):  # By its commit, so that only the libraries are added.
        address = origin["url"].replace("file:///", "file://localhost/")  # Older pips need a host.
        source = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
        return shlex.join([*install, f"kafkalite[{extra}] @ {source}"])
    if url.scheme in ("http", "https"):
        return shlex.join([*install, f"kafkalite[{extra}] @ {origin['url']}"])
    path = unquote(url.path) if url.scheme == "file" else "/path/to/kafkalite"
    editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
    return shlex.join([*install, *editable, f"{path}[{extra}]"])
