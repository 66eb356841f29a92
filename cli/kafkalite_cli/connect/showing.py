"""A worker's answers as text or JSON. No text of its own gets past without `visible`."""

import json
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, Self

import click
import msgspec

from kafkalite.connect import Problem
from kafkalite.connect._remote.status import ConnectorStatus
from kafkalite.connect._remote.worker import Plugin
from kafkalite.records.escapes import visible
from kafkalite_cli.connect.reading import Wanted
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.output import print_json, table


class Outcomes:
    """What was done is printed, whatever goes wrong after it."""

    def __init__(self, as_json: bool) -> None:
        self.failures: list[str] = []
        self._as_json = as_json
        self._done: list[dict[str, str]] = []

    def __enter__(self) -> Self:
        return self

    def add(self, name: str, phrase: str) -> None:
        self._done.append({"name": name, "outcome": phrase.split()[0].lower()})
        if not self._as_json:
            click.echo(visible(f"{phrase} {name}."))

    def __exit__(self, *_: object) -> None:
        if self._as_json:
            print_json(self._done)
        fail_if_any(self.failures)


def connectors(found: Sequence[ConnectorStatus], as_json: bool) -> None:
    if as_json:
        return print_json([_as_json(each) for each in found])
    rows = [
        (it.name, it.type, it.class_name.rpartition(".")[2], it.state, _tasks(it)) for it in found
    ]
    _print_table(["NAME", "TYPE", "CLASS", "STATE", "TASKS"], rows)
    if causes := [f"{each.name}: {cause}" for each in found for cause in each.causes()]:
        click.echo(visible("\n" + "\n".join(causes)))
    return None


def connector(status: ConnectorStatus, topics: list[str], as_json: bool) -> None:
    if as_json:
        return print_json(_as_json(status) | {"topics": topics})
    click.echo(visible(f"{status.name}: {status.type}, {status.state}, {_tasks(status)}"))
    click.echo(visible(f"Topics: {', '.join(topics) or 'none yet'}\n"))
    parts = {"connector": status.connector} | {f"task {task.id}": task for task in status.tasks}
    rows = [
        (name, part.state, part.worker_id, ", ".join(f"{k}={v}" for k, v in part.figures.items()))
        for name, part in parts.items()
    ]
    _print_table(["PART", "STATE", "WORKER", "FIGURES"], rows)
    click.echo()
    _print_table(["SETTING", "VALUE"], sorted(status.config.items()))
    for name, part in parts.items():
        if part.trace:
            click.echo(visible(f"\nThe error of the {name}:\n{textwrap.indent(part.trace, '  ')}"))
    return None


def offsets(found: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        return print_json(found)
    rows = [
        [json.dumps(each.get(part), ensure_ascii=False) for part in ("partition", "offset")]
        for each in found
    ]
    return _print_table(["PARTITION", "OFFSET"], sorted(rows))


def plugins(found: Sequence[Plugin], as_json: bool) -> None:
    if as_json:
        return print_json(msgspec.to_builtins(found))
    return _print_table(["CLASS", "TYPE", "VERSION"], map(msgspec.structs.astuple, found))


def checked(wanted: Sequence[Wanted], found: Sequence[list[Problem]], as_json: bool) -> None:
    errors, reports = warn_and_list_errors(wanted, found), []
    for each, problems in zip(wanted, found, strict=True):
        is_valid = all(problem.is_warning for problem in problems)
        listed = [problem._asdict() for problem in problems]
        reports.append({"name": each.name, "is_valid": is_valid, "problems": listed})
        if is_valid and not as_json:
            click.echo(visible(f"{each.name} is valid."))
    if as_json:
        print_json(reports)
    fail_if_any(errors)


def warn_and_list_errors(wanted: Sequence[Wanted], found: Sequence[list[Problem]]) -> list[str]:
    errors = []
    for each, problems in zip(wanted, found, strict=True):
        for problem in problems:
            if problem.is_warning:
                warn(visible(f"{each.origin}: {problem}"))
            else:
                errors.append(visible(f"{each.origin}: {problem}"))
    return errors


def _as_json(status: ConnectorStatus) -> dict[str, Any]:
    return {"name": status.name, "state": status.state, **msgspec.to_builtins(status)}


def _tasks(status: ConnectorStatus) -> str:
    return f"{status.running} of {len(status.tasks)} running" if status.tasks else "no tasks"


def _print_table(headings: list[str], rows: Iterable[Iterable[object]]) -> None:
    cells = [[cell and visible(str(cell)).replace("\n", r"\n") for cell in row] for row in rows]
    click.echo(table(dict.fromkeys(headings, 0), cells, "  "))
