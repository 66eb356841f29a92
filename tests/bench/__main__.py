"""Measures kafkalite beside a warm Apache Kafka, and fails if it misses a target.

Use a quiet machine.
"""

import argparse
import contextlib
import json
import logging
import re
import signal
import sys
import time
from pathlib import Path

from tests.bench import driver, machine, page, results, text
from tests.bench.arena import FULL, QUICK, TRIAL, Arena
from tests.bench.scenarios import SCENARIOS
from tests.support.chaos.workspace import workspace
from tests.support.history import Violation

# For each scenario. The first on a new Kafka includes its warm-up.
_LIMITS_S = {"compare": 8 * 60, "growth": 45 * 60, "limits": 45 * 60}
_EARLIER = Path(sys.prefix, "bench-earlier.json")  # in the environment, so each checkout has one

logger = logging.getLogger(__name__)


def main():
    arguments = _parse()
    if arguments.publish:
        return _publish(arguments.publish)
    mode = arguments.mode
    effort = {"quick": QUICK, "trial": TRIAL}.get(mode, FULL)
    driver.program()
    context = {"form": machine.form(), "machine": machine.describe(), "mode": mode}
    measured, progress = [], sys.stderr if arguments.json else sys.stdout
    print(f"kafkalite, {context['form']}, on {context['machine']}", file=progress, flush=True)

    with workspace("bench", 0) as directory:
        print(f"Each pass is logged in {directory / 'run.log'}", file=progress, flush=True)
        arena = Arena(directory, effort, with_peers=mode in ("full", "trial"))
        file = arguments.save if arena.with_peers else _EARLIER
        earlier = results.load(_EARLIER)
        with contextlib.closing(arena):
            for name in arguments.scenarios:
                began = time.monotonic()
                for result in _run(name, arena):
                    measured.append(_judged({**result, "scenario": name, **context}, earlier))
                    print(text.as_lines(measured[-1]), file=progress, flush=True)
                    if file:
                        results.save(file, measured)
                print(f"[{name} took {time.monotonic() - began:.0f} s]", file=progress, flush=True)
        if arguments.json:
            print(json.dumps(measured, indent=2))
        if failed := [each["name"] for each in measured if each["verdict"] == results.FAILED]:
            raise Violation(", ".join(failed))
    return 1 if any(map(results.is_bad, measured)) else 0


def _judged(result, earlier):
    if result["mode"] == "trial":
        return results.unjudged(result)
    if result["mode"] == "full" or "limit" in result or not results.is_comparison(result):
        return result
    return results.against_earlier(result, earlier)


def _run(name, arena):
    """One scenario's failure costs the run neither its others nor, if it can be kept, its Kafka."""
    limit_s = _LIMITS_S[name.partition("/")[0]]

    def time_out(*_):
        raise Violation(f"it did not end within {limit_s} s")

    signal.signal(signal.SIGALRM, time_out)
    signal.alarm(limit_s)
    try:
        yield from SCENARIOS[name](arena)
    except Exception as error:
        logger.exception("%s failed", name)
        yield results.failure(name, f"{type(error).__name__}: {error}")
    signal.alarm(0)
    arena.tidy()


def _publish(path):
    measured = results.load(path)
    try:
        page.publish(measured)
    except Violation as violation:
        sys.exit(f"Nothing was published: {violation}")
    done = {each["scenario"] for each in measured}
    tables = set(map(page.table_of, done))
    wanted = [name for name in SCENARIOS if page.table_of(name) in tables]
    if missing := [name for name in wanted if name.startswith("compare/") and name not in done]:
        sys.exit(f"Published without these, which {path} lacks: {', '.join(missing)}")
    return 0


def _parse():
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="scenarios:\n  " + "\n  ".join(SCENARIOS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(mode="full")
    add = parser.add_argument
    add("--json", action="store_true", help="print the results as a JSON list")
    add("--only", metavar="PATTERN", default="", help="the scenarios that this regex is found in")
    either = parser.add_mutually_exclusive_group().add_argument
    for mode, meaning in [
        ("alone", "leave out Kafka and other peers, and compare with the last such run"),
        ("quick", "the same, with short rounds and a tenth of the sizes"),
        ("trial", "check that the rows work, with their peers, at sizes too small for a ratio"),
    ]:
        either(f"--{mode}", dest="mode", action="store_const", const=mode, help=meaning)
    either("--save", metavar="FILE", type=Path, help="merge each result into this JSON file")
    either(
        "--publish",
        metavar="FILE",
        type=Path,
        help="measure nothing, and write these saved results into docs/reference/performance.md",
    )
    arguments = parser.parse_args()
    try:
        arguments.scenarios = [name for name in SCENARIOS if re.search(arguments.only, name)]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not arguments.scenarios:
        parser.error(f"no scenario matches {arguments.only!r}; --help lists them")
    if arguments.save and not arguments.save.parent.is_dir():
        parser.error(f"there is no directory {arguments.save.parent}")
    if arguments.publish and not arguments.publish.is_file():
        parser.error(f"there is no file {arguments.publish}")
    return arguments


if __name__ == "__main__":
    sys.exit(main())
