"""The demo's accounting must be able to find fault."""

import click
import pytest

from kafkalite_cli.demo.failover import report
from kafkalite_cli.demo.screen import Screen
from kafkalite_cli.demo.tally import Tally, Write, outage, tally

WRITES = [Write(number % 2, number, 0, 0) for number in range(6)]


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        ([[0, 2, 4], [1, 3, 5]], Tally(6, 6, lost=0, duplicated=0, out_of_order=0)),
        ([[0, 4], [1, 3]], Tally(6, 4, lost=2, duplicated=0, out_of_order=0)),
        ([[], []], Tally(6, 0, lost=6, duplicated=0, out_of_order=0)),
        ([[0, 2, 0, 2, 4], [1, 3, 5]], Tally(6, 8, lost=0, duplicated=2, out_of_order=0)),
        ([[0, 2, 4, 5], [1, 3, 5]], Tally(6, 7, lost=0, duplicated=1, out_of_order=0)),
        ([[0, 2, 2], [1, 3, 5]], Tally(6, 6, lost=1, duplicated=1, out_of_order=0)),
        ([[0, 4, 2], [1, 3, 5]], Tally(6, 6, lost=0, duplicated=0, out_of_order=1)),
    ],
)
def test_tally(partitions, expected):
    assert tally(WRITES, partitions) == expected


@pytest.mark.parametrize(
    ("partitions", "complaint"),
    [
        ([[0, 2], [1, 3, 5]], "1 lost"),
        ([[0, 2, 4, 4], [1, 3, 5]], "1 duplicated"),
        ([[2, 0, 4], [1, 3, 5]], "1 out of order"),
    ],
)
def test_any_fault_fails_the_demo(partitions, complaint, capsys):
    with pytest.raises(click.ClickException, match=complaint):
        report(Screen(), tally(WRITES, partitions), {})
    assert "Every acknowledged record" not in capsys.readouterr().out


def test_an_outage_lasts_until_the_slowest_partition_is_back():
    writes = [Write(0, 0, 10.5, 11), Write(1, 1, 10.5, 13), Write(0, 2, 14, 15)]
    assert outage(writes, 10, [0, 1]) == 3
    assert outage(writes, 10, [0]) == 1
    assert outage(writes, 10, [0, 1, 2]) is None


def test_a_reply_that_was_already_on_its_way_does_not_end_an_outage():
    in_flight = Write(0, 0, sent_at=9.9, acknowledged_at=10.1)
    assert outage([in_flight], 10, [0]) is None
    assert outage([in_flight, Write(0, 1, 10.2, 12)], 10, [0]) == 2
