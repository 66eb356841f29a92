"""The examples of docs/apps/commands.md, run in order as one script."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.commands import command_path

PAGE = Path(__file__).parents[3] / "docs/apps/commands.md"


def test_the_examples_run(make_cluster, tmp_path):
    cluster = make_cluster()
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL))
    # The broker's directory appears only once the script has created the topic.
    logs = f'"$(dirname "$(find {cluster.directory} -name orders-1 | head -n 1)")"'
    script = script.replace("localhost:2181", cluster.zookeeper).replace(
        "~/.kafkalite/kafka-logs", logs
    )
    path = os.pathsep.join([str(command_path("kl-topics").parent), os.defpath])
    result = subprocess.run(
        ["sh", "-exc", script],
        env={**os.environ, "PATH": path, "KL_BOOTSTRAP_SERVER": cluster.bootstrap},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "ada\t42\n" in result.stdout
