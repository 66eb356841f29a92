"""Checks and dry runs in this process, with the connectors that are installed beside it."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import click
import msgspec

from kafkalite import client
from kafkalite.connect import ConfigError, Problem, Record, dry_run
from kafkalite.connect._task.configured import Configured
from kafkalite.connect._task.runtime import Runtime
from kafkalite.connect._task.validation import validate
from kafkalite.connect._worker.providers import Providers, fill_in
from kafkalite.records.escapes import visible
from kafkalite.system.config_providers import VARIABLE
from kafkalite.system.extras import require_extra
from kafkalite_cli.connect.reading import Wanted
from kafkalite_cli.connect.showing import warn_and_list_errors
from kafkalite_cli.shared import client_keys, connecting, entries
from kafkalite_cli.shared.command import fail_if_any, warn
from kafkalite_cli.shared.output import print_json

_BOOTSTRAP = "bootstrap.servers"


class _Worker:
    """Stands for the worker of a file, or for a distributed one with its defaults."""

    def __init__(self, file: Path | None) -> None:
        require_extra("connect", "A check without a worker")
        given = {key: entry.value for key, entry in entries.from_file(file).items()}
        if "offset.storage.file.filename" not in given:
            given.setdefault("exactly.once.source.support", "enabled")
        try:
            self._providers = Providers(given)
            self.properties = fill_in(given, self._providers.values(given, is_limited=False))
            self.runtime = Runtime(self.properties, connecting.default_address().value)
        except ConfigError as error:
            raise click.ClickException(f"{file}: {error}") from None

    def check(self, wanted: Wanted, *, is_live: bool) -> tuple[dict[str, str], list[Problem]]:
        """Also gives the settings, with their variables filled in."""
        try:
            config = fill_in(wanted.config, self._providers.values(wanted.config))
        except ConfigError as error:
            return wanted.config, error.problems
        message = "has no config provider here. Give a worker's file as --worker-config."
        unfilled = [
            Problem(key, f"{variable[0]} {message}", is_warning=True)
            for key, text in wanted.config.items()
            for variable in VARIABLE.finditer(text)
            if not self._providers.variables(variable[0])
        ]
        return config, unfilled + validate(
            config, self.runtime, trusted=True, live=is_live
        ).problems


def problems(
    wanted: Sequence[Wanted], worker_file: Path | None, *, is_live: bool
) -> list[list[Problem]]:
    worker = _Worker(worker_file)
    return [worker.check(each, is_live=is_live)[1] for each in wanted]


def preview(wanted: Wanted, worker_file: Path | None, limit: int, as_json: bool) -> None:
    worker = _Worker(worker_file)
    config, found = worker.check(wanted, is_live=False)
    fail_if_any(warn_and_list_errors([wanted], [found]))
    configured = Configured(config, worker.runtime, trusted=True)
    records = _first_records(configured, limit) if configured.kind == "sink" else []
    try:
        run = dry_run(config, worker=worker.properties, records=records, limit=limit)
    except ConfigError as error:
        return fail_if_any(warn_and_list_errors([wanted], [error.problems]))
    warn_and_list_errors([wanted], [[each for each in run.warnings if each not in found]])
    shown = [_shown(record) for record in run.records]
    if as_json:
        print_json(shown)
    for each in [] if as_json else shown:
        parts = [each["key"], each["value"]]
        texts = (json.dumps(part, ensure_ascii=False, separators=(",", ":")) for part in parts)
        click.echo(visible("  ".join([each["topic"], *texts])))
    if not (shown or run.bad):
        warn(visible(f"{wanted.name} has no record to show."))
    return fail_if_any([*map(visible, run.bad)])


def _first_records(sink: Configured, limit: int) -> list[client.Record]:
    from kafkalite.client.blocking import Admin, Consumer

    names, pattern = sink.common.topics, sink.common.topics_regex
    records: list[client.Record] = []
    given = connecting.arguments({_BOOTSTRAP: client_keys.ADMIN[_BOOTSTRAP]})
    with Admin(**given) as admin, Consumer(**given) as consumer:
        existing = admin.list_topics()
        for name in names or sorted(filter(pattern.fullmatch, existing)):
            if name in existing:
                records += islice(consumer.read(name), limit - len(records))
            else:
                warn(f"There is no topic {name} yet.")
    return records


def _shown(record: Record) -> dict[str, Any]:
    """Decimals and times are readable here, whatever a converter would make of them."""
    headers = [[header.name, header.value] for header in record.headers]
    parts = {"topic": record.topic, "key": record.key, "value": record.value, "headers": headers}
    return dict(msgspec.to_builtins(parts, str_keys=True))
