"""The connectors that a command line names."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from kafkalite.connect._remote.files import parse_connector
from kafkalite_cli.shared import entries


class Wanted(NamedTuple):
    origin: str
    config: dict[str, str]
    initial_state: str | None

    @property
    def name(self) -> str:
        return self.config["name"]


def read_all(files: Sequence[str], overrides: Sequence[str]) -> list[Wanted]:
    given = {key: each.value for key, each in entries.from_flag("--override", overrides).items()}
    found: dict[str, Wanted] = {}
    for file in files:
        origin = "The input" if file == "-" else file
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        config, state = parse_connector(data, origin)
        config |= given
        config["name"] = config.get("name", "").strip() or Path(file).stem
        if config["name"] == "-":
            raise click.ClickException("The input has no name. Add --override name=NAME.")
        if earlier := found.get(config["name"]):
            raise click.ClickException(f"{earlier.origin} and {origin} both name {earlier.name}.")
        found[config["name"]] = Wanted(origin, config, state)
    return list(found.values())
