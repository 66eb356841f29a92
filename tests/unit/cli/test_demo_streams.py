"""The verdict of kl-demo streams."""

import click
import pytest

from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.streams import report

RIGHT = {("ada", 0): 100, ("ada", 60_000): 50}


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ({("ada", 0): 50, ("ada", 60_000): 100}, "paid 100 cents, and the application says 50"),
        ({("ada", 0): 100}, "paid 50 cents, and the application says nothing"),
        (RIGHT | {("bob", 0): 7}, "bob paid 0 cents, and the application says 7"),
    ],
    ids=["moved", "missing", "extra"],
)
def test_any_difference_fails(found, words):
    with pytest.raises(click.ClickException, match=words):
        report(Screen(), 2, RIGHT, found)
