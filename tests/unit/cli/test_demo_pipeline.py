"""The verdict of kl-demo pipeline."""

import click
import pytest

from kafkalite_cli.demo.pipeline import report
from kafkalite_cli.demo.screen import Screen

RIGHT = {"Chile": (2, 100), "Japan": (1, 50)}


@pytest.mark.parametrize(
    ("found", "repeats", "words"),
    [
        ({"Chile": (1, 50), "Japan": (2, 100)}, 0, "100 cents in 2 orders, and the report 50"),
        ({"Chile": (2, 100)}, 0, "For Japan the source has 50 cents in 1 orders, and the report 0"),
        (RIGHT | {"Tonga": (1, 7)}, 0, "For Tonga the source has 0 cents"),
        (RIGHT, 1, "more than once"),
    ],
    ids=["moved", "missing", "extra", "repeated"],
)
def test_any_difference_fails(found, repeats, words):
    with pytest.raises(click.ClickException, match=words):
        report(Screen(), RIGHT, found, repeats)
