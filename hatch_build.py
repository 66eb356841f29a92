"""Compiles what runs for every record and every write with mypyc, where there is a C compiler.

KL_COMPILE=0 never compiles, and KL_COMPILE=1 makes it an error if that fails. An editable install
is never compiled, or edits to these modules would have no effect.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def _paths(names):
    return [f"kafkalite/{at}/{name}.py" for at, line in names.items() for name in line.split()]


# None of these may have a msgspec struct, a generic dataclass or an `except*`.
FOR_EACH_RECORD = _paths(
    {
        "protocol": "api batch codec outline records validation varint",
        "client": "_json _lock_access",
        "client/_consumer": "cursor decoding",
        "client/_producer": "accumulator intake partition_queue partitioner shortcut",
    }
)
FOR_EACH_REQUEST = _paths(
    {
        "net": "budget connection peer pipeline turns",
        "broker/api": "fetch fetch_session handler produce",
        "broker/log": "epochs index log offset_gaps producers reading segment tail",
        "broker/metadata": "settings",
        "broker/replication": "admission fetcher follower follower_sessions leadership partition "
        "tombstones",
    }
)

# The second group mostly calls into Python, so a harder-working C compiler would only take longer.
_SETUP = f"""
from mypyc.build import mypycify
from setuptools import setup

options = ["--ignore-missing-imports", "--follow-imports=silent", "--cache-dir=cache"]
options.append("--warn-unreachable")  # mypyc leaves out what mypy takes for unreachable

def group(name, paths, level):
    return mypycify(options + paths, opt_level=level, debug_level="0", group_name=name)

modules = group("kafkalite.protocol.compiled", {FOR_EACH_RECORD}, "3")
modules += group("kafkalite.compiled", {FOR_EACH_REQUEST}, "1")
setup(packages=[], ext_modules=modules)
"""


class Compile(BuildHookInterface):
    _scratch = None

    def dependencies(self):
        return ["mypy>=2.0,<3", "setuptools>=65"] if _is_wanted() else []

    def initialize(self, version, build_data):
        if version == "editable" or not _is_wanted():
            return
        self._scratch = tempfile.TemporaryDirectory()
        scratch = Path(self._scratch.name)
        sources = shutil.ignore_patterns("__pycache__", "static")
        shutil.copytree(Path(self.root, "kafkalite"), scratch / "kafkalite", ignore=sources)
        command = [sys.executable, "-c", _SETUP, "build_ext", "--inplace", "--parallel=2"]
        result = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if result.returncode:
            output = (result.stdout + result.stderr)[-2000:]
            if os.environ.get("KL_COMPILE") == "1":
                raise RuntimeError(f"KL_COMPILE is 1, and compiling failed:\n{output}")
            self.app.display_warning(f"Compiling failed, so all stays plain Python:\n{output}")
            return
        for library in scratch.glob("kafkalite/**/*.so"):
            build_data["force_include"][str(library)] = str(library.relative_to(scratch))
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        if self._scratch:
            self._scratch.cleanup()


def _is_wanted():
    if choice := os.environ.get("KL_COMPILE"):
        return choice != "0"
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return sys.implementation.name == "cpython" and has_headers and bool(shutil.which(compiler[0]))
