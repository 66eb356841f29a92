"""Measures kafkalite beside Apache Kafka, and fails if it misses a target. Use a quiet machine."""

import argparse
import contextlib
import dataclasses
import json
import logging
import re
import signal
import sys
import time
from pathlib import Path

from tests.bench import driver, machine, page, results, text
from tests.bench.arena import FULL, QUICK, Arena
from tests.bench.scenarios import SCENARIOS
from tests.support.chaos.workspace import workspace
from tests.support.history import Violation

_LIMIT_S = 45 * 60  # for each scenario

logger = logging.getLogger(__name__)


def main():
    arguments = _parse()
    if arguments.publish:
        page.publish(results.merge(*(json.loads(path.read_text()) for path in arguments.publish)))
        return 0
    effort = QUICK if arguments.quick else FULL
    if arguments.rounds:
        effort = dataclasses.replace(effort, rounds=arguments.rounds, slow_rounds=arguments.rounds)
    driver.program()
    context = {"form": machine.form(), "machine": machine.describe(), "quick": effort.quick}
    measured, progress = [], sys.stderr if arguments.json else sys.stdout
    print(f"kafkalite, {context['form']}, on {context['machine']}", file=progress, flush=True)

    with workspace("bench", _LIMIT_S) as directory:
        with contextlib.closing(Arena(directory, effort, alone=arguments.alone)) as arena:
            for name in arguments.scenarios:
                began = time.monotonic()
                for result in _run(name, arena):
                    measured.append({**result, "scenario": name, **context})
                    print(text.as_lines(result), file=progress, flush=True)
                print(f"[{name} took {time.monotonic() - began:.0f} s]", file=progress, flush=True)
                if arguments.save:
                    results.save(arguments.save, measured)
        if arguments.json:
            print(json.dumps(measured, indent=2))
        if failed := [each["name"] for each in measured if each["verdict"] == results.FAILED]:
            raise Violation(", ".join(failed))
    return 1 if any(map(results.is_bad, measured)) else 0


def _run(name, arena):
    """One scenario's failure does not cost the run its others."""
    signal.alarm(_LIMIT_S)  # The workspace's alarm rings only once, and is caught below.
    try:
        yield from SCENARIOS[name](arena)
    except Exception as error:
        logger.exception("%s failed", name)
        arena.close()
        yield results.failure(name, f"{type(error).__name__}: {error}")


def _parse():
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="scenarios:\n  " + "\n  ".join(SCENARIOS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--quick", action="store_true", help="shorter and fewer rounds, and a tenth of the sizes")
    add("--json", action="store_true", help="print the results as a JSON list")
    add("--only", metavar="PATTERN", default="", help="the scenarios that this regex is found in")
    add("--rounds", metavar="N", type=int, help="rounds for each side of a ratio (3)")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--alone", action="store_true", help="leave Kafka out, for tuning")
    either("--save", metavar="FILE", type=Path, help="merge the results into this JSON file")
    either(
        "--publish",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="measure nothing, and write these saved results into docs/reference/performance.md",
    )
    arguments = parser.parse_args()
    try:
        arguments.scenarios = [name for name in SCENARIOS if re.search(arguments.only, name)]
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not arguments.scenarios:
        parser.error(f"no scenario matches {arguments.only!r}; --help lists them")
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.save and not arguments.save.parent.is_dir():
        parser.error(f"there is no directory {arguments.save.parent}")
    if missing := [path for path in arguments.publish or [] if not path.is_file()]:
        parser.error(f"there is no file {missing[0]}")
    return arguments


if __name__ == "__main__":
    sys.exit(main())
