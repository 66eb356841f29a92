import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGES = "client.md", "producer.md", "forms.md", "serializers.md", "building.md"
PAGE = "".join((Path(__file__).parents[3] / "docs/apps" / name).read_text() for name in PAGES)
EXAMPLES = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", PAGE, re.DOTALL)


def test_every_example_shows_its_output():
    assert len(EXAMPLES) == PAGE.count("```python") > 0


@pytest.mark.parametrize(("source", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_prints_what_the_page_says(bootstrap, source, output):
    result = subprocess.run(
        [sys.executable, "-W", "error", "-c", source],
        env={**os.environ, "KL_BOOTSTRAP_SERVER": bootstrap},
        capture_output=True,
        text=True,
        timeout=60,
    )
    trouble = re.sub(r"Topic '\w+' did not exist, and was created\.\n", "", result.stderr)
    assert (trouble, result.stdout) == ("", output)
