"""kl-ui: the dashboard, for any cluster."""

from pathlib import Path

import click

from kafkalite_cli.command import command
from kafkalite_cli.shared import client_keys, connecting, entries

# The dashboard has a client id and timeouts of its own.
_KEYS = {"bootstrap.servers": client_keys.ADMIN["bootstrap.servers"]}


@command(example="kl-ui --bootstrap-server localhost:9092")
@connecting.bootstrap_option()
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. Default: 127.0.0.1. Elsewhere it is read-only without --token.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    metavar="PORT",
    help="Default: 8080. 0 picks a free one.",
)
@click.option(
    "--token",
    envvar="KL_UI_TOKEN",
    metavar="SECRET",
    help="Allow changes to those who give this. Default: $KL_UI_TOKEN.",
)
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="Another name by which browsers reach the dashboard. May be repeated.",
)
@connecting.config_option()
def main(
    bootstrap: str | None,
    config_file: Path | None,
    host: str,
    port: int,
    token: str | None,
    names: tuple[str, ...],
) -> None:
    """Serve a live dashboard of a cluster, until Ctrl-C."""
    from kafkalite.dashboard.guard import Guard
    from kafkalite.dashboard.server import listen, serve, url

    if token is not None and not (token and all("!" <= each <= "~" for each in token)):
        raise click.UsageError("--token must be printable ASCII, without spaces.")
    client = connecting.client_arguments(bootstrap, entries.from_file(config_file), _KEYS)
    security = client.get("security")
    guard = Guard(host, token, names)
    with listen(host, port) as listener:
        click.echo(f"The dashboard is at {url(listener)}")
        if not guard.is_local:
            changes = "Changes need the token." if token else "Without --token it is read-only."
            click.echo(f"Anyone who can reach it can read every record. {changes}")
        if security:
            click.echo("Whoever reaches it needs no login, and has the rights of this one.")
        connecting.run_until_signalled(
            lambda: serve(client["bootstrap"], listener, guard, security=security)
        )
