"""The verdict of kl-demo groups, on outcomes that a sound cluster does not produce."""

import click
import pytest

from kafkalite_cli.demo.groups import report
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.tally import Write, tally

WRITES = [Write(0, number, 0.0, 0.0) for number in range(4)]


def test_a_repeat_does_not_make_up_for_a_skipped_record(capsys):
    with pytest.raises(click.ClickException, match="skipped 1 "):
        report(Screen(), tally(WRITES, [[0, 1], [1, 3]]))
    assert " ".join(capsys.readouterr().out.split()) == "written 4 read 4 skipped 1 read twice 1"


def test_repeats_are_no_failure(capsys):
    report(Screen(), tally(WRITES, [[0, 1, 2], [1, 2, 3]]))
    assert "skipped 0 read twice 2" in " ".join(capsys.readouterr().out.split())
