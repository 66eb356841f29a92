import os
import signal
import subprocess

from tests.support.clusters import processes_in
from tests.support.commands import running


def test_ctrl_c_leaves_neither_process_nor_file(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    env = {**os.environ, "TMPDIR": str(scratch)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running("kl-demo", "failover", env=env, **pipes) as demo:
        assert any(b"Restart broker" in line for line in demo.stdout), demo.stderr.read()
        demo.send_signal(signal.SIGINT)
        assert demo.communicate(timeout=60)[1] == b""
        assert demo.returncode == 130
    assert processes_in(scratch) == list(scratch.iterdir()) == []
