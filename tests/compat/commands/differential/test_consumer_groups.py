import contextlib
import re
import subprocess

import pytest

from tests.support.commands import running
from tests.support.kafka_tools.comparison import ended, replacing, unordered, unpadded
from tests.support.wait import wait_until

GROUPS = "kl-consumer-groups"
RESET = f"{GROUPS} --reset-offsets"


def rows(text):
    return unordered(unpadded(ended(text)) + "\n")


def rows_on_one_line(text):
    """Kafka leaves the newlines out of two tables, whose last column is 15 wide."""
    last_cell = r"NEW-OFFSET {5}|STATUS {9}|Successful {5}|(?<=  \d {10})\d {14}"
    return rows(re.sub(last_cell, "\\g<0>\n", text))


@pytest.fixture
def idle(filled):
    """Each twin group is idle, and has committed offset 2 in each partition of NAME."""
    filled.prepare(f"{RESET} --group TWIN --topic NAME --to-offset 2 --execute")
    return filled


def test_an_idle_group(idle):
    for view in ("", "--offsets", "--members", "--members --verbose"):
        idle.same(f"{GROUPS} --describe --group TWIN {view}", rows)
    idle.prepare(f"{RESET} --group NAME --topic NAME:1 --to-latest --execute")
    idle.same(f"{GROUPS} --describe --group NAME --state")

    def our_groups(text):
        return "".join(re.findall(rf"^(?:GROUP|{idle.name} ).*\n|^{idle.name}\n", text, re.M))

    for flags in ("", "--state", "--type", "--state empty,Stable --type classic"):
        assert idle.name in idle.same(f"{GROUPS} --list {flags}", our_groups, rows)
    for flags in ("--state Assigning", "--type consumer"):
        idle.same(f"{GROUPS} --list {flags}", unpadded)


def test_a_live_group(idle):
    with contextlib.ExitStack() as stack:
        for settings in ([], ["--consumer-property", "group.instance.id=static"]):
            arguments = "--bootstrap-server", idle.bootstrap, "--topic", idle.name, *settings
            quiet = {"stdout": subprocess.DEVNULL}
            commits = "--consumer-property", "enable.auto.commit=false"
            stack.enter_context(
                running("kl-console-consumer", *arguments, *commits, "--group", idle.name, **quiet)
            )
        named = f"{GROUPS} --group NAME"
        wait_until(
            lambda: idle.ours(f"{named} --describe --state").stdout.split()[-2:] == ["Stable", "2"],
            "both members",
        )
        idle.same(f"{named} --describe", rows)
        idle.same(f"{named} --describe --state")
        idle.same(f"{named} --describe --members", rows)
        without_topic = replacing(rf"{idle.name}\(", "(")
        idle.same(f"{named} --describe --members --verbose", without_topic, rows)
        reset = f"{named} --reset-offsets --topic NAME --to-earliest --execute"
        idle.fail(reset, "inactive", kafkas_status=0)
        idle.fail(f"{named} --delete", "GroupNotEmpty", "Stop its consumers", kafkas_status=0)
        forget = f"{named} --delete-offsets --topic NAME:0"
        idle.fail(forget, "GroupSubscribedToTopic", "Cannot delete", kafkas_status=0)


def test_a_group_without_offsets(idle):
    uncommitted = "--consumer-property enable.auto.commit=false --from-beginning --max-messages 1"
    idle.prepare(f"kl-console-consumer --topic NAME --group NAME {uncommitted}")
    assert idle.same(f"{GROUPS} --describe --group NAME") == ""


def test_each_target_of_a_reset(idle):
    for target in (
        *("--to-earliest", "--to-latest", "--to-current", "--to-offset 3", "--shift-by -1"),
        *("--by-duration PT1H", "--to-datetime 2001-01-01T00:00:00.000+03:00"),
    ):
        idle.same(f"{RESET} --group TWIN --all-topics {target} --dry-run", rows_on_one_line)

    # Each of these draws a warning, in other words than Kafka's.
    no_warning = replacing(r"\nWarn: .*\n", "")
    for target in ("--to-offset 99", "--shift-by -9", "--to-datetime 2999-01-01T00:00:00.000"):
        line = f"{RESET} --group TWIN --topic NAME:0,2 {target}"
        idle.same(line, no_warning, rows_on_one_line, stderr=False)
    assert "  2  " in idle.same(f"{GROUPS} --describe --group TWIN", rows)


def test_a_plan_is_exported_and_executed(idle, tmp_path):
    export = "--topic NAME:0,1 --to-latest --export --dry-run"
    idle.same(f"{RESET} --group TWIN --group TWIN-2 {export}", rows, stderr=False)  # ours: "is new"
    (tmp_path / "plan.csv").write_text(idle.same(f"{RESET} --group TWIN {export}", rows))
    execute = f"{RESET} --group TWIN --from-file {tmp_path}/plan.csv --execute"
    idle.same(execute, rows_on_one_line)
    described = idle.same(f"{GROUPS} --describe --group TWIN", rows)
    assert [line.split()[3] for line in described.splitlines()[2:]] == ["4", "4", "2"]


def test_offsets_and_groups_are_deleted(idle):
    idle.same(f"{GROUPS} --delete-offsets --group TWIN --topic NAME:0,2", rows_on_one_line)
    assert len(idle.same(f"{GROUPS} --describe --group TWIN", rows).splitlines()) == 3
    idle.same(f"{GROUPS} --delete --group TWIN")
    for flags in ("--describe", "--describe --state", "--delete", "--delete-offsets --topic NAME"):
        line = f"{GROUPS} --group TWIN {flags}"
        idle.fail(line, "does not exist", "no such group", kafkas_status=0)

    two = "--group TWIN-a --group TWIN-b"
    idle.prepare(f"{RESET} {two} --topic NAME --to-latest --execute")
    idle.same(f"{GROUPS} --delete {two}", replacing(r"-[ab]\b", ""))


def test_resets_that_cannot_be(idle):
    dry = f"{RESET} --dry-run"
    idle.fail(f"{dry} --group NAME --topic NAME --shift-by 1", "shift")
    idle.fail(f"{dry} --group TWIN --all-topics --by-duration 5m", "uration", kafkas_status=0)
    idle.fail(f"{dry} --group TWIN --all-topics --to-datetime noon", "time", kafkas_status=0)
    missing = f"{dry} --group TWIN --topic NAME-not --to-latest"
    idle.fail(missing, "UnknownTopic", "does not exist", kafkas_status=0)
    idle.fail(f"{GROUPS} --list --state nope", "'nope'")
