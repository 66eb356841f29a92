"""The reference names all of the API, and its examples run."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from kafkalite import streams

PAGE = (Path(__file__).parents[3] / "docs/streams/api.md").read_text()


@pytest.mark.parametrize(
    "kind",
    [
        "Stream",
        "Table",
        "GroupedStream",
        "CogroupedStream",
        "GroupedTable",
        "Context",
        "TestDriver",
    ],
)
def test_every_method_is_named(kind):
    names = [name for name in dir(getattr(streams, kind)) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"`{name}\b", PAGE)] == []


def test_the_examples_run(streams_driver):
    async def get(path):
        return SimpleNamespace(json=lambda: {"place": path})

    scope = {"app": streams.App("examples"), "client": SimpleNamespace(get=get)}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, scope)
    scope["test_a_silent_sensor_is_reported"](streams_driver)
    driver = streams_driver(scope["app"])
    driver.send("people", "ann", {"city": "oslo"})
    driver.send("visits", "ann", {"address": "x"})
    assert driver.store("population").get("oslo") == 1
    assert driver.pairs("located") == [("ann", {"address": "x", "place": "/places/x"})]
