import json
import shutil
from pathlib import Path

import pytest

from kafkalite.store.interface import Create, Set
from kafkalite.store.tree import Tree
from tests.support.kept import DUMP, KeptBroker


class Release:
    """A copy of what a release wrote."""

    def __init__(self, original, directory):
        self.directory = shutil.copytree(original, directory)
        self.dump = json.loads((directory / DUMP).read_text())

    def tree_from_dump(self, name=DUMP):
        tree = Tree()
        for path, node in json.loads((self.directory / name).read_text())["znodes"].items():
            if path != "/":
                data = node["data"].encode()
                tree.apply((Create(path, data), *[Set(path, data)] * node["version"]), 1)
        return tree

    def broker(self, tree=None):
        return KeptBroker(self.directory, self.dump["time_ms"], tree)


@pytest.fixture(params=sorted(Path(__file__).parent.glob("release-*")), ids=lambda path: path.name)
def release(request, tmp_path):
    return Release(request.param, tmp_path / "kept")
