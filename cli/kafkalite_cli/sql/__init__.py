"""kl-sql. `running` sets up a `shell`, which `prompt` feeds and `display` prints for."""

import math
import os
import sys
from pathlib import Path
from typing import Any

import click

from kafkalite_cli.shared import connect_option, connecting, entries, flags, schemas, signals
from kafkalite_cli.shared.command import TYPED_ARGUMENTS, Group
from kafkalite_cli.sql.testing import test

_VARIABLE = "KL_SQL_SERVER"
_ENGINE_FLAGS = (
    "--bootstrap-server",
    "--command-config",
    "--schema-registry",
    "--connect-url",
    "--service-id",
)
_SERVER_FLAGS = ("--user", "--password")


class _ShellOrSubcommand(Group):
    """As with ksqlDB's shell, a URL stands where a subcommand would."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[TYPED_ARGUMENTS] = list(args)
        if args and args[0] in self.commands:
            return super().parse_args(ctx, ["", *args])
        ctx.allow_interspersed_args = True
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if ctx.params["url"]:
            hint = "Put SQL in quotes after -e, and the word test before all else."
            raise click.UsageError(f"{ctx.params['url']} and {args[0]} cannot both be URLs. {hint}")
        return super().resolve_command(ctx, args)


class _Unlisted(click.Argument):
    """click would show it in the subcommand's usage too."""

    def get_usage_pieces(self, ctx: click.Context) -> list[str]:
        return []


@click.command(
    cls=_ShellOrSubcommand,
    invoke_without_command=True,
    subcommand_metavar="[URL]",
    example="kl-sql --bootstrap-server localhost:9092 -e 'SHOW TOPICS;'",
)
@click.argument("url", cls=_Unlisted, required=False)
@click.option("-e", "--execute", "texts", multiple=True, metavar="SQL", help="Run this and exit.")
@click.option(
    *("-f", "--file", "files"),
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Run this file and exit. May be repeated.",
)
@click.option(
    *("-d", "--define", "variables"),
    multiple=True,
    metavar="NAME=VALUE",
    help="The value of ${NAME}. May be repeated.",
)
@click.option(
    "--output",
    type=click.Choice(["TABULAR", "JSON"], case_sensitive=False),
    help="Print tables, or a line of JSON for each row.",
)
@click.option("--json", "as_json", is_flag=True, help="The same as --output JSON.")
@click.option("--query-row-limit", type=flags.Number(1), help="End each query after N rows.")
@click.option("--query-timeout", type=flags.Number(1), help="End each query after N milliseconds.")
@click.option(
    "--config-file",
    "properties_file",
    type=connecting.FILE,
    help="Properties as SET takes them, and ssl.* settings for an https:// server.",
)
@click.option("-u", "--user", metavar="NAME", help="The login for the server.")
@click.option("-p", "--password", metavar="TEXT", help="With --user. Otherwise it is asked for.")
@connecting.bootstrap_option()
@connecting.config_option()
@schemas.registry_option()
@connect_option.url_option(
    f"A Connect worker. Default: ${connect_option.VARIABLE}, or {connect_option.USUAL_URL}."
)
@click.option(
    "--service-id",
    default="shell_",
    metavar="ID",
    help="The name under which the shell itself keeps streams and queries. Default: shell_.",
)
def main(
    url: str | None,
    texts: tuple[str, ...],
    files: tuple[Path, ...],
    variables: tuple[str, ...],
    output: str | None,
    as_json: bool,
    query_row_limit: int | None,
    query_timeout: int | None,
    properties_file: Path | None,
    user: str | None,
    password: str | None,
    connect_url: str | None,
    service_id: str,
) -> None:
    """Run streaming SQL on the server at URL, or with --bootstrap-server in the shell itself.

    With neither, it uses $KL_SQL_SERVER, or else a server at localhost:8088, or else the shell
    itself.
    """
    if click.get_current_context().invoked_subcommand:
        return
    from kafkalite.sql._remote.script import Session
    from kafkalite_cli.sql import running
    from kafkalite_cli.sql.display import Display
    from kafkalite_cli.sql.shell import Shell
    from kafkalite_cli.sql.source import Source

    flags.at_most_one("--execute", "--file")
    flags.at_most_one("--output", "--json")
    flags.needs("--password", "--user")
    signals.treat_termination_as_ctrl_c()

    sources = [*map(Source, texts), *(Source(entries.read_text(f), str(f)) for f in files)]
    if not (sources or sys.stdin.isatty()):
        sources = [Source(entries.as_text(sys.stdin.buffer.read(), "The input"))]
    properties = {key: each.value for key, each in entries.from_file(properties_file).items()}
    tls = {key: properties.pop(key) for key in list(properties) if key.startswith("ssl.")}
    session = Session(properties)
    session.variables |= {k: v.value for k, v in entries.from_flag("--define", variables).items()}

    for_engine = flags.given(*_ENGINE_FLAGS)
    if for_engine and (for_server := ["a URL"] if url else flags.given(*_SERVER_FLAGS)):
        problem = f"{for_engine[0]} is for running without a server, and {for_server[0]} needs one."
        raise click.UsageError(problem)
    if not for_engine:
        url = url or os.environ.get(_VARIABLE) or running.usual_server(is_needed=bool(user))
    if user and password is None:
        password = click.prompt("Password", hide_input=True, err=True)
    login = (user, password or "") if user else None
    worker = connect_url or connect_option.USUAL_URL
    engine = running.remote(url, login, tls) if url else running.own_engine(service_id, worker)
    with engine as (connect, where):
        display = Display(as_json or output == "JSON")
        limits = query_row_limit or math.inf, (query_timeout or math.inf) / 1000
        running.run(Shell(connect, session, display, *limits), sources, where)


main.add_command(test)
