"""docs/streams/guide.md from top to bottom, as it is written but for the ports."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from kafkalite.testing import Cluster
from kafkalite_cli.demo import revenue
from tests.support.commands import command_path
from tests.support.kl_streams import kl_streams_run

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/streams/guide.md").read_text()
FILES = dict(re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", PAGE, re.DOTALL))


def block(language, words):
    (found,) = (b for b in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL) if words in b)
    return found


def timeless(text):
    return sorted(re.sub(r"\d{13}", "TIME", text).splitlines())


def test_the_demo_runs_the_guides_program():
    assert Path(revenue.__file__).read_text().endswith(FILES["revenue.py"])


def test_the_guide(tmp_path):
    for name, source in FILES.items():
        (tmp_path / name).write_text(source)
    path = os.pathsep.join([str(command_path("kl-streams").parent), os.environ["PATH"]])

    def shell(script):
        env = os.environ | {"PATH": path, "KL_BOOTSTRAP_SERVER": bootstrap, "no_proxy": "*"}
        options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}
        result = subprocess.run(["sh", "-ec", script], **options, timeout=120)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start():
        words = shlex.split(block("sh", "kl-streams run").replace("7080", "0"))
        return kl_streams_run(tmp_path, bootstrap, *words[2:])

    with Cluster() as cluster:
        bootstrap = cluster.bootstrap_servers
        shell(block("sh", "kl-topics"))
        assert shell(block("sh", "describe")) == block("text", "Sub-topology")
        with start() as run:
            assert timeless(shell(block("sh", "key.separator"))) == timeless(block("text", "\t"))
            query = block("sh", "curl").replace("http://localhost:7081", run.urls(2)[1])
            assert timeless(shell(query)) == timeless(block("text", "windows"))
            assert "1 passed" in shell(block("sh", "pytest test_"))

            shell(block("sh", "echo"))
            assert run.wait() == 1
        error = re.sub(r"offset \d+", "offset 2", run.stderr.splitlines(keepends=True)[-1])
        assert error == block("text", "Error")

        source = FILES["revenue.py"].replace("App, ", "App, DeadLetter, ")
        source = source.replace('app = App("revenue")\n', block("python", "DeadLetter"))
        (tmp_path / "revenue.py").write_text(source)
        with start() as run:
            run.wait_until(lambda: "is running" in run.stdout, "the workers")
            letter = shell(block("sh", "--topic bad-orders"))
            assert re.search(r"KeyError.*\t{\"customer\": ?\"ada\"}$", letter)
            query = block("sh", "curl").replace("http://localhost:7081", run.urls(2)[1])
            assert timeless(shell(query)) == timeless(block("text", "windows"))
            assert run.stop(signal.SIGINT) == 0
        assert "Deleted topic revenue-revenue-changelog." in shell(block("sh", "reset"))
