"""For commands that put a question to any one broker or controller."""

from typing import Any

import click

from kafkalite.protocol.api import Api, Request, Response
from kafkalite_cli.shared import connecting
from kafkalite_cli.shared.flags import F

_TIMEOUT_S = 45.0


def server_options(function: F) -> F:
    controller = connecting.setting_option(
        *("bootstrap.servers", "--bootstrap-controller"),
        metavar="HOST:PORT",
        help="A controller listener, in place of a broker.",
    )
    return connecting.bootstrap_option()(controller(connecting.config_option()(function)))


def ask(arguments: dict[str, Any], api: Api[Request, Response], request: Request) -> Response:
    """`arguments` are an `Admin`'s. The first server that can be reached answers."""
    import trio

    from kafkalite.client import Brokers, UnavailableError
    from kafkalite.client._options import parse_bootstrap
    from kafkalite.protocol.messages.api_versions import API_VERSIONS, ApiVersionsRequest

    bootstrap, timeout = arguments["bootstrap"], arguments.get("timeout", _TIMEOUT_S)
    name = arguments.get("client_id", "kafkalite")

    async def run() -> Response:
        problems = []
        for address in parse_bootstrap(bootstrap):
            try:
                versions = await servers.call(address, API_VERSIONS, ApiVersionsRequest("kl", "1"))
            except UnavailableError as error:
                problems.append(str(error))
                continue
            if all(each.api_key != api.key for each in versions.api_keys):
                raise click.ClickException(f"The cluster at {address} is not in KRaft mode.")
            with trio.move_on_after(timeout):
                return await servers.call(address, api, request)
            raise click.ClickException(f"{address} did not answer within {timeout:g} s.")
        raise click.ClickException(f"No server can be reached: {'; '.join(problems)}.")

    async def run_and_close() -> Response:
        try:
            return await run()
        finally:
            servers.close()

    servers = Brokers(
        bootstrap, client_id=name, timeout=timeout, security=arguments.get("security")
    )
    return trio.run(run_and_close)
