"""Which ways out of a loop finish its last record. The instructions differ between Pythons."""

import textwrap
from contextlib import suppress

import pytest

from kafkalite.client._consumer.loop import Loop

BODIES = {
    "break": True,
    "if record: break": True,
    "return record": True,
    "with suppress(): break": True,
    "try: break\nfinally: str()": True,
    "try: str()\nexcept KeyError: raise\nbreak": True,
    "1 / 0": False,
    "raise KeyboardInterrupt": False,
    "with suppress(): 1 / 0": False,
    "try: 1 / 0\nfinally: str()": False,
    "try: 1 / 0\nexcept Exception: break": False,
    "try: 1 / 0\nexcept Exception as error: break": False,
    "try: 1 / 0\nexcept Exception: return record": False,
}


@pytest.mark.parametrize("keyword", ["for", "async for"])
@pytest.mark.parametrize("body", BODIES)
def test_only_an_orderly_way_out_counts_as_a_break(keyword, body):
    async def step():
        return 1

    breaks = []
    names = {
        "suppress": suppress,
        "records": lambda: Loop(
            (lambda: 1) if keyword == "for" else step, lambda: breaks.append(1)
        ),
    }
    exec(f"async def run():\n {keyword} record in records():\n{textwrap.indent(body, '  ')}", names)
    with suppress(StopIteration, ZeroDivisionError, KeyboardInterrupt):
        names["run"]().send(None)
    assert bool(breaks) == BODIES[body]
