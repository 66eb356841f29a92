"""docs/sql/guide.md from top to bottom, as it is written but for the ports."""

import os
import re
import subprocess
from functools import partial
from pathlib import Path

from tests.support.commands import command_path, run
from tests.support.sql_server import SqlProcess, service_id
from tests.support.wait import wait_until

PAGE = (Path(__file__).parents[3] / "docs/sql/guide.md").read_text()
FILES = dict(re.findall(r"`(\w+\.csv)`:\n\n```csv\n(.*?)```", PAGE, re.DOTALL))
# After the set-up: each block of commands or statements, with any output that follows it.
STEPS = re.findall(r"```(sh|sql)\n(.*?)```(?:\n\n```text\n(.*?)```)?", PAGE, re.DOTALL)[1:]


def test_the_guide(bootstrap, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    path = os.pathsep.join([str(command_path("kl-sql").parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "KL_BOOTSTRAP_SERVER": bootstrap, "no_proxy": "*"}
    session = ""

    def output(language, text):
        if language == "sql":
            return run("kl-sql", server.url, input=session + text).stdout
        script = ["sh", "-ec", text.replace("http://localhost:8088", server.url)]
        return subprocess.check_output(script, cwd=tmp_path, env=env, text=True, timeout=120)

    def gives(expected, *step):
        return output(*step).strip() == expected.strip()

    with SqlProcess(bootstrap, service_id(), tmp_path / "state") as server:
        for language, text, expected in STEPS:
            if text.startswith("SET"):
                session += text
            elif language == "sql" and not expected:
                server.run(session + text, {})  # A shell for each would only take longer.
            elif not expected:
                output(language, text)
            else:
                try:
                    wait_until(partial(gives, expected, language, text))
                except AssertionError:
                    assert output(language, text).strip() == expected.strip()
        assert server.queries() == {}
    assert sum(bool(expected) for _, _, expected in STEPS) == 6
