"""The README's quick start, run as it is written but for the ports."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.support.commands import command_path, run

README = Path(__file__).parents[3] / "README.md"


def test_the_quick_start_reads_its_record_back_after_a_kill():
    (block,) = re.findall(r"```sh\n(kl-cluster up.*?)```", README.read_text(), re.DOTALL)
    up, *rest = block.splitlines()
    environment = os.environ | {"PATH": f"{command_path('kl-cluster').parent}:{os.environ['PATH']}"}

    def shell(script):
        command = ["bash", "-ec", script]
        return subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, text=True, check=True
        )

    try:
        shell(up.replace(" up ", " up --port 0 "))
        status = json.loads(run("kl-cluster", "status", "--json").stdout)
        # As localhost:9092 is, for a reader: the first broker alone.
        environment["KL_BOOTSTRAP_SERVER"] = f"localhost:{status['brokers'][0]['port']}"
        assert "hello" in shell("\n".join(rest)).stdout.splitlines()
    finally:
        run("kl-cluster", "down", check=False)
