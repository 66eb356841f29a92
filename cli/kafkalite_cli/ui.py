"""kl-ui: the dashboard, for any cluster."""

from typing import TYPE_CHECKING

import click

from kafkalite_cli.shared import client_keys, connect_option, connecting, flags, schemas
from kafkalite_cli.shared.command import command
from kafkalite_cli.shared.private_output import make_output_private
from kafkalite_cli.shared.signals import run_until_signalled

if TYPE_CHECKING:
    from kafkalite.sql._remote.server import SqlServer

# The dashboard has a client id and timeouts of its own.
_KEYS = {"bootstrap.servers": client_keys.ADMIN["bootstrap.servers"]}


@command(example="kl-ui --bootstrap-server localhost:9092")
@connecting.bootstrap_option()
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. Default: 127.0.0.1. Elsewhere it is read-only without a token.",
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
    help="Allow changes to those who give this. Default: $KL_UI_TOKEN, the only way with a login.",
)
@click.option(
    "--public",
    "is_public",
    is_flag=True,
    help="With a login, let anyone look with its rights. Changes still need the token.",
)
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    help="Another name by which browsers reach the dashboard. May be repeated.",
)
@schemas.registry_option()
@click.option(
    "--sql-server",
    "sql_url",
    envvar="KL_SQL_SERVER",
    metavar="URL",
    help="Its address, for the SQL page. Default: $KL_SQL_SERVER, which may hold NAME:PASSWORD@.",
)
@connect_option.url_option(
    f"A worker's address, for the Connect page. Default: ${connect_option.VARIABLE}, likewise."
)
@connecting.config_option()
def main(
    host: str,
    port: int,
    token: str | None,
    is_public: bool,
    names: tuple[str, ...],
    sql_url: str | None,
    connect_url: str | None,
) -> None:
    """Serve a live dashboard of a cluster, until Ctrl-C.

    With a login, the page needs a token: $KL_UI_TOKEN, or else a new one in the printed address.
    """
    from kafkalite.broker.metadata.zookeeper_access import access_file
    from kafkalite.dashboard.guard import Guard
    from kafkalite.dashboard.server import serve
    from kafkalite.dashboard.subjects import REGISTRY_TIMEOUT
    from kafkalite.dashboard.tokens import BEFORE_TOKEN, new_token
    from kafkalite.web.server import listen, url

    client = connecting.arguments(_KEYS)
    security = client.get("security")
    registry = schemas.open_registry({}, is_needed=False, timeout=REGISTRY_TIMEOUT)
    sql = _sql_server(sql_url) if sql_url else None
    connect = connect_option.from_option(connect_url) if connect_url else None
    has_login = bool(security or access_file(None))
    has_login |= any(server.has_login for server in (registry, sql, connect) if server)
    _check_flags(token, is_public, has_login)
    fragment = ""
    if has_login and not token:
        make_output_private()
        token = new_token()
        fragment = BEFORE_TOKEN + token
    is_private = has_login and not is_public
    guard = Guard(host, token, names, is_private=is_private)
    with listen(host, port) as listener:
        click.echo(f"The dashboard is at {url(listener)}{fragment}")
        if has_login:
            which = "The token in that address" if fragment else "The token in KL_UI_TOKEN"
            click.echo(f"{which} has the rights of this login. Keep it to yourself.")
        if is_private and not guard.is_local:
            click.echo("It crosses the network unencrypted, unless a proxy or a tunnel adds TLS.")
        elif is_public or not guard.is_local:
            changes = "Changes need the token." if token else "Without a token it is read-only."
            click.echo(f"Anyone who can reach the dashboard can read every record. {changes}")
        run_until_signalled(
            lambda: serve(
                client["bootstrap"],
                listener,
                guard,
                security=security,
                registry=registry,
                sql=sql,
                connect=connect,
            )
        )


def _sql_server(url: str) -> "SqlServer":
    from kafkalite.sql._remote.server import SqlServer

    try:
        server = SqlServer(url)
    except ValueError as error:  # The value is not shown, since it may hold a password.
        raise click.UsageError(f"The SQL server's address is wrong: {error}.") from None
    if server.has_login and flags.given("--sql-server"):
        raise click.UsageError("Every user can see a command line. Put a login in KL_SQL_SERVER.")
    return server


def _check_flags(token: str | None, is_public: bool, has_login: bool) -> None:
    if token is not None and not (token and all("!" <= each <= "~" for each in token)):
        raise click.UsageError("The token must be printable ASCII, without spaces.")
    if has_login and flags.given("--token"):
        raise click.UsageError(
            "Every user can see a command line, and this token has the rights of a login. "
            "Leave out --token, and one is made, or put it in KL_UI_TOKEN."
        )
    if is_public and not has_login:
        raise click.UsageError("Without a login, looking needs no token. Leave out --public.")
