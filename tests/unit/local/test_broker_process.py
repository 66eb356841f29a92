"""Our side of the ready descriptor, against stand-ins that fail in ways a broker rarely does."""

import sys

import pytest

from kafkalite.local import broker_process
from kafkalite.system.processes import StartError


@pytest.mark.parametrize(
    ("script", "timeout_s", "message"),
    [
        ("os.write(ready, b'Port 9 is taken.\\n')", 60, r"^Port 9 is taken\.$"),
        ("os.kill(os.getpid(), 9)", 60, r"stopped while starting\. See .*broker\.log"),
        ("time.sleep(120)", 0.2, r"not ready after 0\.2 s\. See .*broker\.log"),
    ],
    ids=["refuses", "crashes", "hangs"],
)
def test_a_failed_start_is_explained_and_leaves_no_process(
    tmp_path, monkeypatch, script, timeout_s, message
):
    command = [sys.executable, "-c", f"import os, sys, time; ready = int(sys.argv[2]); {script}"]
    monkeypatch.setattr(broker_process, "_command", lambda *args: command)
    with (
        pytest.raises(StartError, match=message),
        broker_process.spawn_broker(tmp_path, log=tmp_path / "broker.log") as starting,
    ):
        starting.wait_ready(timeout_s)
    assert starting.child.exit_code() is not None
