import json
import shlex
from types import SimpleNamespace

import pytest

from kafkalite.system import extras

GIT = {"vcs": "git", "commit_id": "abc", "requested_revision": "main"}


@pytest.mark.parametrize(
    ("origin", "arguments"),
    [
        ({"url": "file:///my%20dir", "dir_info": {}}, ["/my dir[sql]"]),
        ({"url": "file:///dir", "dir_info": {"editable": True}}, ["-e", "/dir[sql]"]),
        ({"url": "file:///a.whl", "archive_info": {}}, ["/a.whl[sql]"]),
        (
            {"url": "file:///repo", "vcs_info": GIT},
            ["kafkalite[sql] @ git+file://localhost/repo@abc"],
        ),
        (
            {"url": "https://a.test/b", "vcs_info": GIT},
            ["kafkalite[sql] @ git+https://a.test/b@abc"],
        ),
        ({"url": "https://a.test/b.whl"}, ["kafkalite[sql] @ https://a.test/b.whl"]),
    ],
)
def test_the_advice_installs_from_where_kafkalite_came(origin, arguments, monkeypatch):
    installed = SimpleNamespace(read_text=lambda _: json.dumps(origin))
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [installed])
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(extras.MissingExtra) as caught:
        extras.require_extra("sql", "It")
    assert shlex.split(str(caught.value).partition("with: ")[2])[4:] == arguments
