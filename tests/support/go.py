"""Go programs, built on first use and kept in the user's cache."""

import os
import subprocess
import tempfile
from pathlib import Path

from tests.support import maven


def programs(name, module):
    """The directory of the programs in a Go module."""

    def build(directory):
        with tempfile.TemporaryDirectory() as config:
            command = ["go", "build", "-buildvcs=false", "-o", directory, "./..."]
            maven.run_build(command, module, _quiet(config))

    sources = sorted(path for path in module.rglob("*") if path.is_file())
    return maven.cached(name, sources, build)


def _quiet(config):
    """An environment with Go's telemetry off, which only a file among the user's settings does."""
    mode = Path(config, "go", "telemetry", "mode")
    mode.parent.mkdir(parents=True)
    mode.write_text("off")
    settings = subprocess.check_output(["go", "env", "GOENV"], text=True).strip()
    return os.environ | {"XDG_CONFIG_HOME": config, "GOENV": settings}
