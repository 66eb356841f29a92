import json
import logging
import os
import subprocess
import sys

import pytest

from kafkalite.broker.process.log_format import JsonFormatter, TextFormatter

FORGED = "[2030-01-01 00:00:00,000] INFO forged"
BREAKS = ["\n", "\r", "\x0b", "\x85", "\u2028", "\x1b[2J", "\x9b2J", "\u202e", "\udc80", "\0"]


def record_about(name):
    try:
        raise ExceptionGroup(name, [ValueError(name)])
    except ExceptionGroup:
        return logging.LogRecord("a", logging.ERROR, "", 0, "Group %s", (name,), sys.exc_info())


@pytest.mark.parametrize("odd", BREAKS, ids=ascii)
def test_a_name_can_neither_start_a_line_nor_reach_the_terminal(odd):
    record = record_about(f"é{odd}{FORGED}")
    first, *rest = TextFormatter().format(record).split("\n")
    assert first.endswith(f"ERROR Group é{ascii(odd)[1:-1]}{FORGED}")
    assert any("ValueError: é" in line for line in rest)
    assert all(line.startswith("  | ") and line.isprintable() for line in rest)

    line = JsonFormatter().format(record)
    entry = json.loads(line)
    assert line.isprintable()
    assert first.endswith(f"{entry['level']} {entry['message']}")
    assert entry["exception"].split("\n") == [each.removeprefix("  | ") for each in rest]


def test_a_long_name_is_cut():
    first = TextFormatter().format(record_about("x" * 30_000)).split("\n")[0]
    assert first.endswith("x... (21814 more characters)")


def stderr_of(*arguments, **variables):
    result = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert result.returncode == 1
    return result.stderr.splitlines()


def test_warnings_and_uncaught_errors_are_json_too():
    program = (
        "from kafkalite.broker.process.log_format import log_to_stderr;"
        "import warnings; log_to_stderr();"
        r"warnings.warn('a\nb'); raise ValueError('c\nd')"
    )
    entries = map(json.loads, stderr_of("-c", program, KL_LOG_FORMAT="json"))
    assert [entry["level"] for entry in entries] == ["WARNING", "CRITICAL"]


@pytest.mark.parametrize(("level", "expected"), [("info", ["INFO", "WARNING"]), ("error", [])])
def test_the_level_is_for_zookeepers_lines_too(level, expected):
    program = (
        "from kafkalite.broker.process.log_format import *; log_to_stderr();"
        "log = logging.getLogger('kafkalite_zk.client.store'); log.info('a'); log.warning('b');"
        "exit(1)"
    )
    entries = map(json.loads, stderr_of("-c", program, KL_LOG_FORMAT="json", KL_LOG_LEVEL=level))
    assert [entry["level"] for entry in entries] == expected


def test_an_unknown_format_stops_the_start():
    assert stderr_of("-m", "kafkalite.broker", "unread", KL_LOG_FORMAT="xml") == [
        "Error: KL_LOG_FORMAT must be one of text, json, not 'xml'."
    ]
