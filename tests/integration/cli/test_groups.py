import time
from subprocess import PIPE

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Producer
from tests.support.commands import running
from tests.support.wait import wait_until


@pytest.fixture
def group(shell, filled):
    """An idle group that has committed offset 2 in each partition of `filled`."""
    name = f"{filled}-group"
    reset = f"kl-consumer-groups --reset-offsets --group {name} --topic {filled}"
    shell.run(f"{reset} --to-offset 2 --execute")
    return name


def offsets(shell, group):
    [described] = shell.json(f"kl-consumer-groups --describe --group {group}")
    return [entry["offset"] for entry in described["offsets"]]


def test_a_group_resumes_after_exactly_what_it_printed(shell, filled):
    consume = f"kl-console-consumer --topic {filled} --group {filled} --from-beginning"
    lines = shell.lines(f"{consume} --max-messages 5") + shell.lines(f"{consume} --max-messages 7")
    assert sorted(map(int, lines)) == list(range(12))
    assert offsets(shell, filled) == [4, 4, 4]


def test_an_idle_group_is_listed_described_and_deleted(shell, filled, group):
    assert group in shell.lines("kl-consumer-groups --list")
    listed = shell.lines("kl-consumer-groups --list --state empty")
    assert [group, "Empty"] in [line.split() for line in listed]
    assert group not in shell.run("kl-consumer-groups --list --state Stable,Assigning").stdout

    result = shell.run(f"kl-consumer-groups --describe --group {group}")
    assert result.stderr == f"\nConsumer group '{group}' has no active members.\n"
    assert result.stdout.splitlines()[2].split() == [group, filled, *"0242---"]

    shell.run(f"kl-consumer-groups --delete-offsets --group {group} --topic {filled}:0,2")
    assert offsets(shell, group) == [2]

    other = f"{group}-2"
    shell.run(
        f"kl-consumer-groups --reset-offsets --group {other} --topic {filled} --to-latest --execute"
    )
    result = shell.attempt(
        f"kl-consumer-groups --delete --group {group}-not --group {group} --group {other}"
    )
    assert result.exit_code == 1
    assert result.stdout == (
        f"Deletion of requested consumer groups ('{group}, {other}') was successful.\n"
    )
    assert "no such group" in shell.refusal(f"kl-consumer-groups --describe --group {group}")
    assert "cannot be empty" in shell.refusal("kl-consumer-groups --describe --group ''")


def test_lag_and_the_last_commit_in_seconds(shell, bootstrap, topic):
    began = time.time()
    partitions = [TopicPartition(topic, index) for index in range(4)]
    with Admin(bootstrap) as admin:
        admin.create_topic(topic, partitions=4)
        with Producer(bootstrap, transactional_id=topic) as producer:
            for hours in 3, 2:  # A marker follows each record.
                with producer.transaction():
                    for _, index in partitions:
                        then = int((began - hours * 3600) * 1000)
                        producer.send(topic, b"x", partition=index, timestamp=then)
        wait_until(lambda: set(admin.list_offsets(partitions).values()) == {4}, "the markers")
        admin.delete_records(partitions[3], before=2)
        admin.alter_group_offsets(topic, dict(zip(partitions, [0, 1, 3, 0], strict=True)))

    describe = f"kl-consumer-groups --describe --group {topic} --times"
    [described] = shell.json(describe)
    assert [round(each["lag_seconds"] / 3600) for each in described["offsets"]] == [3, 2, 0, 2]
    assert [each["lag"] for each in described["offsets"]] == [2, 1, 0, 1]
    ages = [each["commit_age_seconds"] for each in described["offsets"]]
    assert all(0 <= age <= time.time() - began for age in ages)
    assert shell.lines(describe)[1].split()[5:8] == ["LAG", "LAG-SECONDS", "COMMIT-AGE"]


def test_the_lag_in_seconds_is_known_behind_an_open_transaction(shell, bootstrap, topic):
    with Admin(bootstrap) as admin, Producer(bootstrap, transactional_id=topic) as producer:
        admin.create_topic(topic, partitions=2)
        with producer.transaction():
            for index, then in enumerate([int((time.time() - 3600) * 1000), -1]):
                producer.send(topic, b"x", partition=index, timestamp=then).wait()
            admin.alter_group_offsets(topic, {TopicPartition(topic, n): 0 for n in range(2)})
            [described] = shell.json(f"kl-consumer-groups --describe --group {topic} --times")
    old, timeless = (each["lag_seconds"] for each in described["offsets"])
    assert (round(old / 3600), timeless) == (1, None)


def test_each_target_of_a_reset(shell, group):
    targets = {
        "--to-earliest": 0,
        "--to-latest": 4,
        "--to-current": 2,
        "--to-offset 99": 4,
        "--shift-by -1": 1,
        "--shift-by -9": 0,
        "--by-duration PT1H": 0,
        f"--by-duration P{'9' * 18}D": 0,
        "--to-datetime 1969-12-31T23:59:59.999": 0,  # In a request, -1 stands for the end.
        "--to-datetime 2999-01-01T00:00:00.000": 4,
    }
    for target, offset in targets.items():
        plan = shell.json(
            f"kl-consumer-groups --reset-offsets --group {group} --all-topics {target}"
        )
        assert [entry["offset"] for entry in plan] == [offset] * 3, target
    assert offsets(shell, group) == [2, 2, 2]  # None had --execute.
    late = shell.run(f"kl-consumer-groups --reset-offsets --group {group} --all-topics {target}")
    assert late.stderr.count("has no record from that time on") == 3


def test_an_exported_plan_can_be_executed(shell, filled, group, tmp_path):
    reset = f"kl-consumer-groups --reset-offsets --group {group}"
    exported = shell.run(f"{reset} --topic {filled}:1 --to-latest --export")
    assert exported.stdout == f"{filled},1,4\n"
    assert "Add --execute" in exported.stderr
    (tmp_path / "plan.csv").write_text(exported.stdout)
    printed = shell.lines(f"{reset} --from-file {tmp_path}/plan.csv --execute")
    assert printed[2].split() == [group, filled, "1", "4"]
    assert offsets(shell, group) == [2, 4, 2]


def test_a_slip_in_any_row_stops_a_reset(shell, filled, group, tmp_path):
    plan, typo = tmp_path / "plan.csv", group[:-1]
    reset = f"kl-consumer-groups --reset-offsets --from-file {plan} --execute"
    plan.write_text(f"{group},{filled},0,4\n{typo},{filled},1,4\n")
    for groups in f"--group {group}", "--all-groups":
        message = shell.refusal(f"{reset} {groups}")
        assert f"group {typo!r} does not exist. Did you mean {group!r}?" in message
    plan.write_text(f"{filled},0,4\n{filled}x,1,4\n")
    assert f"{filled}x-1 does not exist" in shell.refusal(
        f"{reset} --group {group} --topic {filled}"
    )
    assert offsets(shell, group) == [2, 2, 2]

    plan.write_text(f"{group},{filled},0,4\n{group},{filled},1,4\n")
    assert (
        "leave out 1 of the 2 rows" in shell.run(f"{reset} --all-groups --topic {filled}:1").stderr
    )
    assert offsets(shell, group) == [2, 4, 2]


def test_a_reset_says_when_its_group_is_new(shell, filled, group):
    reset = f"kl-consumer-groups --reset-offsets --to-earliest --group {group[:-1]}"
    hint = f"Did you mean {group!r}?"
    assert f"does not exist. {hint}" in shell.refusal(f"{reset} --all-topics")
    reset += f" --topic {filled}"
    assert f"is new: this reset would create it. {hint}" in shell.run(reset).stderr
    assert f"is new: this reset has created it. {hint}" in shell.run(f"{reset} --execute").stderr
    assert shell.run(f"{reset} --execute").stderr == ""


def test_a_live_group_is_protected_and_commits_when_terminated(shell, filled, group):
    args = "--bootstrap-server", shell.bootstrap, "--topic", filled, "--group", group
    named = f"kl-consumer-groups --group {group}"
    with running("kl-console-consumer", *args, stdout=PIPE) as consumer:
        for _ in range(6):
            assert consumer.stdout.readline()
        member = shell.lines(f"{named} --describe --members --verbose")[2]
        assert member.split()[-3:] == ["console-consumer", "3", f"{filled}(0,1,2)"]
        assert shell.lines(f"{named} --describe --state")[2].split()[-3:] == [
            "range",
            "Stable",
            "1",
        ]
        assert "inactive" in shell.refusal(f"{named} --reset-offsets --all-topics --to-earliest")
        assert "Stop its consumers" in shell.refusal(f"{named} --delete")
        consumer.terminate()
        assert consumer.wait() == 143
    [described] = shell.json(f"{named} --describe")
    assert described["members"] == []
    assert offsets(shell, group) == [4, 4, 4]
