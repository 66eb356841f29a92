"""kl-sql test."""

import logging
from pathlib import Path
from typing import Any

import click

from kafkalite_cli.shared import flags
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.output import print_json


@command(example="kl-sql test orders.json")
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path)
)
@click.option(
    "--functions",
    "modules",
    multiple=True,
    metavar="FILE_OR_MODULE",
    help="Python functions that the statements call. May be repeated.",
)
@flags.json_option
def test(files: tuple[Path, ...], modules: tuple[str, ...], as_json: bool) -> None:
    """Run files of test cases, with no broker. Exit 1 if any case fails."""
    from kafkalite.sql._cases import read_cases, run_case
    from kafkalite.sql._functions import Functions

    logging.getLogger("kafkalite.streams").setLevel(logging.ERROR)  # Cases have late records.
    functions = Functions(modules=modules)
    cases = [(path, case) for path in files for case in read_cases(path)]
    results: list[dict[str, Any]] = []
    for path, case in cases:
        reason = run_case(case, functions)
        results.append({"file": str(path), "name": case.name, "passed": reason is None})
        if reason is not None:
            results[-1]["reason"] = reason
            if not as_json:
                click.echo(f"FAILED {path}: {case.name}\n  {reason}")
    passed = sum(result["passed"] for result in results)
    if as_json:
        print_json(results)
    else:
        click.echo(f"{passed} of {len(results)} cases passed.")
    if passed < len(results):
        raise click.exceptions.Exit(1)
