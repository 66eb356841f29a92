"""Go programs, built on first use."""

import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.builds import cached, run_build


def programs(name, module):
    """The directory of the programs in a Go module."""

    def build(directory):
        with tempfile.TemporaryDirectory() as config:
            command = ["go", "build", "-buildvcs=false", "-o", directory, "./..."]
            run_build(command, module, _quiet(config))

    sources = sorted(path for path in module.rglob("*") if path.is_file())
    return cached(name, sources, build)


def _quiet(config):
    """An environment with Go's telemetry off, which only a file among the user's settings does."""
    mode = Path(config, "go", "telemetry", "mode")
    mode.parent.mkdir(parents=True)
    mode.write_text("off")
    settings = subprocess.check_output(["go", "env", "GOENV"], text=True).strip()
    return os.environ | {"XDG_CONFIG_HOME": config, "GOENV": settings}
