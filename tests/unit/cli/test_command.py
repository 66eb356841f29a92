import errno
import signal
import subprocess
import sys

import click
import pytest
import trio
from click.testing import CliRunner

from kafkalite import __version__
from kafkalite.system.processes import StartError
from kafkalite_cli.shared.command import command, group


@command(example="topics --create --topic first")
@click.option("--bootstrap-server")
@click.option("--create", is_flag=True)
@click.option("--topic", required=True)
@click.option("--partitions", type=int)
def topics(bootstrap_server, create, topic, partitions):
    click.echo(topic)


def invoke(main, line=""):
    return CliRunner().invoke(main, line.split(" ") if line else [], catch_exceptions=False)


def raising(error, in_task):
    async def task():
        raise error

    async def nested():
        async with trio.open_nursery(), trio.open_nursery() as nursery:
            nursery.start_soon(task)

    @command(example="fail")
    def fail():
        if in_task:
            trio.run(nested)
        raise error

    return fail


def test_version():
    result = invoke(topics, "--version")
    assert (result.exit_code, result.stdout) == (0, f"kafkalite {__version__}\n")


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("--create \N{EN DASH}topic a", "typographic dash. Type it with plain hyphens: --topic"),
        ("--topic a \N{EM DASH}partitions=5", "plain hyphens: --partitions"),
        ("--topic a partitions 5", "'partitions' lacks its dashes. Write --partitions"),
        ("--topic a -partitions 5", "wrong number of dashes. Write --partitions"),
        ("--topic\N{NO-BREAK SPACE}a", "no-break space"),
        ("--zookeeper localhost:2181 --topic a", "with --bootstrap-server localhost:9092"),
        ("--topic create --partitions five", "'five' is not a valid integer"),
        ("--topic a --partition 5", "--partitions"),
        ("--create", "Missing option '--topic'"),
    ],
)
def test_a_typo_gets_one_line_that_names_the_fix(line, fix):
    result = invoke(topics, line)
    assert result.exit_code == 2
    [message] = result.stderr.splitlines()
    assert fix in message


def test_a_value_that_looks_like_a_typo_is_left_alone():
    assert invoke(topics, "--topic partitions").stdout == "partitions\n"


@pytest.mark.parametrize("in_task", [False, True])
@pytest.mark.parametrize(
    ("error", "status", "stderr"),
    [
        (click.ClickException("No such\n  topic."), 1, "Error: No such topic.\n"),
        (StartError("Port taken."), 1, "Error: Port taken.\n"),
        (OSError(errno.EACCES, "Permission denied", "/a"), 1, "Error: /a: Permission denied\n"),
        (KeyboardInterrupt(), 130, ""),
        (click.exceptions.Exit(3), 3, ""),
        (SystemExit(4), 4, ""),
    ],
)
def test_an_expected_failure_has_no_traceback(error, status, stderr, in_task):
    result = invoke(raising(error, in_task))
    assert (result.exit_code, result.stderr) == (status, stderr)


@pytest.mark.parametrize("bug", [ZeroDivisionError(), ValueError()])
def test_a_bug_is_not_hidden_behind_an_expected_failure(bug):
    error = ExceptionGroup("", [StartError("Port taken."), bug])
    with pytest.raises(ExceptionGroup):
        invoke(raising(error, in_task=False))


def test_subcommands_behave_the_same():
    @group(example="cluster up")
    def cluster():
        pass

    @cluster.command(example="cluster up --brokers 5")
    @click.option("--brokers")
    def up(brokers):
        raise StartError("Port taken.")

    assert "cluster up --brokers 5" in invoke(cluster, "up --help").stdout
    assert "Write --brokers" in invoke(cluster, "up brokers 5").stderr
    assert invoke(cluster, "up").stderr == "Error: Port taken.\n"
    assert "Commands:\n  up" in invoke(cluster).stderr


@pytest.mark.parametrize("lines", [1, 100_000], ids=["at exit", "midway"])
def test_a_closed_pipe_ends_the_command_quietly(lines):
    script = f"""
import sys
from kafkalite_cli.shared.command import command

@command(example="chatter")
def main():
    sys.stdin.read()
    for number in range({lines}):
        print(number)

main()
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.close()
        process.stdin.close()
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal.SIGPIPE
