"""The examples of docs/apps/schemas.md. Those in one language make one program."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import command_path

PAGE = (Path(__file__).parents[3] / "docs/apps/schemas.md").read_text()


@pytest.mark.parametrize(("language", "runner"), [("python", sys.executable), ("sh", "sh")])
def test_the_examples_print_what_the_page_says(bootstrap, registry_url, tmp_path, language, runner):
    examples = re.findall(rf"```{language}\n(.*?)```\n\n```text\n(.*?)```", PAGE, re.DOTALL)
    assert len(examples) == PAGE.count(f"```{language}\n") > 0
    source, output = map("".join, zip(*examples, strict=True))
    path = os.pathsep.join([str(command_path("kl-records").parent), os.defpath])
    env = {"PATH": path, "KL_BOOTSTRAP_SERVER": bootstrap, "KL_SCHEMA_REGISTRY": registry_url}
    result = subprocess.run(
        [runner, "-c", source], env=os.environ | env, cwd=tmp_path, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, output), result.stderr
