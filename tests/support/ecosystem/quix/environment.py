"""Quix Streams, installed on first use."""

import sys
from pathlib import Path

from tests.support.builds import cached, run_build

_REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def quix_python():
    def install(directory):
        run_build([sys.executable, "-m", "venv", "."], directory)
        pip = [directory / "bin/python", "-m", "pip", "--disable-pip-version-check"]
        run_build([*pip, "install", "--requirement", _REQUIREMENTS], directory)

    return cached(f"quix-{sys.implementation.cache_tag}", [_REQUIREMENTS], install) / "bin/python"
