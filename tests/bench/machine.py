"""What a run was made on, to be kept with its results."""

import os
import platform
import re
import subprocess
from pathlib import Path

import psutil

from kafkalite.protocol import validation
from tests.support.apache_kafka import jvm


def form():
    package = Path(validation.__file__).parents[1]
    return "compiled" if any(package.rglob("*.so")) else "plain Python"


def describe():
    java = subprocess.run([jvm.java(), "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(.+?)"', java)
    return (
        f"{os.cpu_count()} cores of {_processor()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB of memory, {platform.system()}, "
        f"Python {platform.python_version()}, Java {version[1] if version else 'unknown'}"
    )


def _processor():
    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return model[1] if model else platform.machine()
