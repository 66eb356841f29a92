"""The example of docs/connect/writing.md, found by its entry points, under that page's tests."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from kafkalite.connect._plugins import installed

PAGE = Path(__file__).parents[3] / "docs/connect/writing.md"


@pytest.fixture
def page(tmp_path_factory, monkeypatch):
    """Installs the example as pip would, and returns the names that its tests define."""
    module, project, tests = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)
    site = tmp_path_factory.mktemp("site")
    (site / "counting.py").write_text(module)
    (info := site / "counting-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: counting\nVersion: 1.0\n")
    ((group, entries),) = tomllib.loads(project)["project"]["entry-points"].items()
    entries["Broken"] = "counting:Missing"
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(site)
    exec(tests, names := {})
    yield names
    del sys.modules["counting"]


def test_the_pages_tests_pass(page, kafka_session, tmp_path):
    page["test_it_resumes"]()
    page["test_numbers_reach_the_folder"](kafka_session, tmp_path)


def test_it_is_listed_beside_a_plugin_that_is_broken(page, caplog):
    found = {(one.name, one.kind) for one in installed() if one.version == "1.0"}
    assert found == {("Counter", "source"), ("Folder", "sink")}
    assert "Broken (counting:Missing) cannot be loaded" in caplog.text
