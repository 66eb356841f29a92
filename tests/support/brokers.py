"""Starting one broker from its settings file."""

import re
from pathlib import Path

from kafkalite.system.processes import Process
from tests.support.commands import run
from tests.support.wire import Wire


def start(config, *args, **options):
    """Return the broker's process and its log."""
    printed = run("kl-server-start", "-daemon", config, *args, **options).stdout
    pid = int(re.search(r"pid (\d+)", printed)[1])
    return Process.of(pid), Path(printed.partition("Log: ")[2].strip())


def connect(process):
    [port] = process.listening_ports()
    return Wire(f"127.0.0.1:{port}")
