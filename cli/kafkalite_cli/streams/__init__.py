"""kl-streams: run, describe and reset applications of `kafkalite.streams`."""

from pathlib import Path

import click

from kafkalite_cli.shared import connecting, entries, flags
from kafkalite_cli.shared.command import group
from kafkalite_cli.shared.connecting import setting_option
from kafkalite_cli.shared.flags import Number

_MOST_WORKERS = 256

_program = click.argument("program", metavar="[MODULE:APP]", required=False)
_application_id = click.option(
    "--application-id", "app_id", metavar="ID", help="Instead of MODULE:APP, one on the cluster."
)
_state_dir = setting_option(
    "state.dir", "--state-dir", metavar="DIRECTORY", help="Default: streams in $KL_STATE_DIR."
)


@group(example="kl-streams run revenue:app --workers 2")
def main() -> None:
    """Run and look after stream processing applications.

    MODULE:APP names an App, or a function that returns one, as in shop.revenue:app or
    revenue.py:app. If the module has one App, :APP may be left out.
    """


@main.command(example="kl-streams run revenue:app --workers 2 --standbys 1 --port 7080")
@click.argument("program", metavar="MODULE:APP")
@connecting.bootstrap_option()
@click.option(
    "--workers", type=Number(1, _MOST_WORKERS), default=1, help="How many processes. Default: 1."
)
@setting_option(
    "num.standby.replicas",
    "--standbys",
    type=Number(),
    help="Copies of each store that other workers keep ready. Default: 0.",
)
@_state_dir
@click.option(
    "--port",
    type=Number(0, 65535),
    metavar="PORT",
    help="Serve queries, health and metrics on 127.0.0.1. Further workers take the next ports. "
    "0 picks free ones.",
)
@click.option(
    "--http-config",
    type=connecting.FILE,
    help="Serve them as this file says instead: listeners, a login and TLS.",
)
@connecting.config_option()
def run(program: str, workers: int, port: int | None, http_config: Path | None) -> None:
    """Run an application until Ctrl-C.

    Ctrl-C or SIGTERM lets the workers commit and leave, and the exit status is then 0. A second
    signal ends them at once. If a worker fails, all stop, and the status is 1. One of several
    that is killed is started again.
    """
    from kafkalite_cli.streams import launch

    flags.at_most_one("--port", "--http-config")
    http = None
    if port is not None:
        http = {"listeners": entries.Entry("listeners", f"http://127.0.0.1:{port}", "--port")}
    elif http_config:
        http = entries.from_file(http_config)
    plan = launch.plan(program, connecting.file_settings() | connecting.flag_settings(), http)
    options = plan.options()
    if workers == 1:
        from kafkalite_cli.streams.worker import work

        work(plan, options)
    else:
        from kafkalite_cli.streams.supervisor import supervise

        launches = [plan.for_worker(index) for index in range(workers)]
        launches[-1].http_settings()  # What is wrong with them is said before any worker starts.
        supervise(launches)


@main.command(example="kl-streams describe revenue:app")
@_program
@_application_id
@click.option("--mermaid", is_flag=True, help="Print a Mermaid flowchart, as for a README.")
@flags.json_option
@connecting.bootstrap_option()
@connecting.config_option()
def describe(program: str | None, app_id: str | None, mermaid: bool, as_json: bool) -> None:
    """Draw an application's topology.

    MODULE:APP needs no cluster. --application-id shows what is deployed, with its workers and
    their lag.
    """
    from kafkalite_cli.streams import deployed, loading

    _require_one(program, app_id)
    form = flags.at_most_one("--mermaid", "--json")
    if program:
        for flag in "--bootstrap-server", "--command-config":
            flags.needs(flag, "--application-id")
        deployed.show_topology(loading.load_app(program).topology().describe(), form)
    else:
        deployed.describe(app_id or "", form)


@main.command("list", example="kl-streams list")
@flags.json_option
@connecting.bootstrap_option()
@connecting.config_option()
def list_command(as_json: bool) -> None:
    """List the applications that have run on a cluster."""
    from kafkalite_cli.streams import deployed

    deployed.list_all(as_json=as_json)


@main.command(example="kl-streams reset revenue:app --dry-run")
@_program
@_application_id
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@_state_dir
@connecting.bootstrap_option()
@connecting.config_option()
def reset(program: str | None, app_id: str | None, dry_run: bool) -> None:
    """Make a stopped application start again from the beginning of its input.

    This deletes its internal topics, its offsets and its state on this machine. Its input and
    output topics stay as they are.
    """
    from kafkalite_cli.streams import deployed, loading

    _require_one(program, app_id)
    deployed.reset(loading.load_app(program).id if program else app_id or "", dry_run=dry_run)


def _require_one(program: str | None, app_id: str | None) -> None:
    if bool(program) == bool(app_id):
        raise click.UsageError("Give either MODULE:APP or --application-id.")
