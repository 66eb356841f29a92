"""The console tools and kl-records beside kcat, on a kafkalite cluster. Start-up counts."""

import os
import subprocess
import time

from tests.bench import results
from tests.bench.clusters import Kafkalite
from tests.support.commands import command_path
from tests.support.history import Violation

_LARGE = 1_000_000
_SMALL = 10
_ROUNDS = 3
# By default kcat stops fetching for a second whenever 100,000 records wait to be printed.
_KCAT_READS = "-C -q -o beginning -X queued.min.messages=10000000 -X check.crcs=true"


def _run(line, cluster, topic, source=os.devnull, sink=os.devnull):
    name, *arguments = line.split()
    if name == "kcat":
        command = [name, *arguments, "-b", cluster.bootstrap, "-t", topic]
    else:
        command = [command_path(name), *arguments]
        command += "--bootstrap-server", cluster.bootstrap, "--topic", topic
    with open(source, "rb") as stdin, open(sink, "wb") as stdout:
        began = time.perf_counter()
        done = subprocess.run(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - began
    if done.returncode:
        raise Violation(f"{line} exited {done.returncode}: {done.stderr.decode()}")
    return seconds


def _report(line, seconds, found, count):
    if found != count:
        raise Violation(f"{line} moved {found} records of {count}")
    return {"records_per_s": count / seconds, "seconds": seconds}


def _writing(cluster, sources, count):
    def play(line):
        with cluster.topic() as topic:
            cluster.settle(topic)
            seconds = _run(line, cluster, topic, source=sources[line])
            return _report(line, seconds, cluster.drive("consume", topic)["records"], count)

    return list(sources), play


def _reading(cluster, topic, sinks, count):
    def play(line):
        seconds = _run(line, cluster, topic, sink=sinks[line])
        with open(sinks[line], "rb") as printed:
            return _report(line, seconds, sum(1 for _ in printed), count)

    return list(sinks), play


def _row(arena, name, contest, key="records_per_s", **target):
    lines, play = contest
    rounds = min(arena.effort.rounds, _ROUNDS)
    played = arena.alternate(lines if arena.with_peers else lines[:1], play, rounds)
    ours, *peer = (results.summary(line.split()[0], each, key) for line, each in played.items())
    unit = "s" if key == "seconds" else "records/s"
    return results.ratio(name, unit, ours, peer[0] if peer else None, **target)


def _write_lines(path, count, *, keyed=False):
    with open(path, "w") as file:
        for n in range(count):
            value = f'{{"order":{n:8},"status":"paid","note":"'.ljust(98, "x") + '"}'
            file.write(f"user-{n % 5000}\t{value}\n" if keyed else f"{value}\n")


def _console(arena, count, key, **target):
    cluster, source, sink = arena.cluster(Kafkalite), *_files(arena, "in", "out")
    _write_lines(source, count)
    writers = dict.fromkeys(["kl-console-producer", "kcat -P"], source)
    name = f"Console producer, {count:,} lines of 100 B"
    yield _row(arena, name, _writing(cluster, writers, count), key, **target)
    with cluster.topic() as topic:
        _run("kcat -P", cluster, topic, source=source)
        ours = f"kl-console-consumer --from-beginning --max-messages {count}"
        readers = dict.fromkeys([ours, f"kcat {_KCAT_READS} -c {count}"], sink)
        name = f"Console consumer, {count:,} records of 100 B"
        yield _row(arena, name, _reading(cluster, topic, readers, count), key, **target)


def small(arena):
    return _console(arena, _SMALL, "seconds", at_most=1)


def large(arena):
    return _console(arena, int(_LARGE * arena.effort.growth), "records_per_s", at_least=1)


def export_and_import(arena):
    """kcat prints its own JSON, and writes from plain lines, as it cannot read that back."""
    cluster, count = arena.cluster(Kafkalite), int(_LARGE * arena.effort.growth)
    lines, exported, sink = _files(arena, "in", "exported", "out")
    _write_lines(lines, count, keyed=True)
    with cluster.topic() as topic:
        _run(r"kcat -P -K \t", cluster, topic, source=lines)
        readers = {"kl-records export": exported, f"kcat {_KCAT_READS} -J -c {count}": sink}
        name = f"Export {count:,} keyed records as JSON Lines"
        yield _row(arena, name, _reading(cluster, topic, readers, count), at_least=0.5)
    writers = {"kl-records import": exported, r"kcat -P -K \t": lines}
    name = f"Import {count:,} keyed records"
    yield _row(arena, name, _writing(cluster, writers, count), at_least=0.5)


def _files(arena, *names):
    return [arena.directory / f"console-{name}" for name in names]


SCENARIOS = {
    "compare/console-small": small,
    "compare/console-large": large,
    "compare/export-and-import": export_and_import,
}
