"""kl-cluster: a whole cluster on this machine, to use and to break."""

import contextlib
import dataclasses
import json
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kafkalite.local.errors import NotRetiredError
from kafkalite.local.services import SERVICES
from kafkalite.net.security_settings import is_secret
from kafkalite_cli.shared import client_warnings, entries, flags, output
from kafkalite_cli.shared.command import group
from kafkalite_cli.shared.private_output import make_output_private
from kafkalite_cli.shared.signals import treat_termination_as_ctrl_c

if TYPE_CHECKING:
    from kafkalite.local.cluster import LocalCluster

_KAFKA_PORT, _DASHBOARD_PORT = 9092, 8080
_FOLLOW_INTERVAL_S = 0.2
_STATE_COLOURS = {"running": "green", "paused": "yellow", "stopped": "red"}

_directory = click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="KL_CLUSTER_DIR",
    metavar="DIR",
    help="The cluster's data and logs. Default: $KL_CLUSTER_DIR, else in your state directory.",
)


@group(
    example="""
        kl-cluster up --detach
        kl-cluster kill 1
        kl-cluster status
        kl-cluster start 1
        kl-cluster down
    """
)
def main() -> None:
    """Run ZooKeeper and several brokers on this machine, and break them on purpose."""
    click.get_current_context().with_resource(client_warnings.hidden())


def _broker_command(*, example: str) -> Callable[[Callable[..., None]], click.Command]:
    """A subcommand that takes a broker's id and --dir."""
    broker_id = click.argument("broker_id", metavar="ID", type=int)
    return lambda function: main.command(example=example)(broker_id(_directory(function)))


@main.command(example="kl-cluster up --brokers 5 --set num.partitions=3 --detach")
@click.option("--brokers", type=click.IntRange(1, 100), metavar="N", help="How many. Default: 3.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Broker 1's port; the others follow it. 0 picks free ports. Default: 9092.",
)
@click.option("--zookeeper", metavar="HOST:PORT", help="Use this ZooKeeper; do not start one.")
@click.option("--embedded", is_flag=True, help="Run it all in one process, with no Java.")
@click.option(
    "--kraft", is_flag=True, help="Use a Raft quorum in place of ZooKeeper, with no Java."
)
@click.option("--secure", is_flag=True, help="Turn on TLS, logins and ACLs, and make a user.")
@click.option(
    "--with",
    "services",
    multiple=True,
    metavar="NAME,...",
    help=f"Also start these: {', '.join(SERVICES)}, or none. Default: as last time.",
)
@flags.pairs("--set", "assignments", "A setting for every broker. May be repeated.")
@click.option("--detach", is_flag=True, help="Return when ready, and leave the cluster running.")
@_directory
def up(
    brokers: int | None,
    port: int | None,
    zookeeper: str | None,
    embedded: bool,
    kraft: bool,
    secure: bool,
    services: tuple[str, ...],
    assignments: tuple[str, ...],
    detach: bool,
    directory: Path | None,
) -> None:
    """Start a cluster, or bring back the one in the directory."""
    given = entries.from_flag("--set", assignments)
    settings = {name: entry.value.strip() for name, entry in given.items()}
    for name in filter(is_secret, settings):
        _note(f"Every user of this machine can see {name} on a command line.")

    treat_termination_as_ctrl_c()
    began = time.monotonic()
    with _open(directory, detach=detach) as cluster:
        cluster.up(
            brokers=brokers,
            port=port,
            zookeeper=zookeeper,
            embedded=embedded or None,
            kraft=kraft,
            secure=secure,
            metrics=True,
            services=services or None,
            settings=settings,
            notify=_note,
        )
        # A cluster on other ports is likely to be one of several, so it leaves the usual one free.
        is_usual = cluster.first_port == _KAFKA_PORT
        cluster.dashboard.start(port=_DASHBOARD_PORT if is_usual else 0, detach=detach)
        if detach:
            cluster.disown()  # before any output, which a closed pipe would cut short
        if losses := cluster.losses():  # It stays up, or they could not be accepted.
            for loss in losses:
                _note(loss)
            news = f"The cluster is up, but partitions are offline: {len(losses)}."
        else:
            news = f"The cluster is ready, after {time.monotonic() - began:.1f} s."
        click.secho(f"{news}\n", bold=True)
        _show(cluster)
        if cluster.is_secure:
            _show_login(cluster)
        if detach:
            click.echo(f"\nTo stop it: {_command_line('down', directory)}")
            raise click.exceptions.Exit(1 if losses else 0)
        with contextlib.suppress(KeyboardInterrupt):
            kill = _command_line(f"kill {cluster.broker_ids[0]}", directory)
            click.echo(f"\nIn another terminal, try: {kill}")
            click.echo("Ctrl-C stops the cluster, and keeps its data.")
            cluster.wait_down()
    _report_down(cluster)


@main.command(example="kl-cluster status --json")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--watch", is_flag=True, help="Keep a live overview on the screen, until Ctrl-C.")
@_directory
def status(as_json: bool, watch: bool, directory: Path | None) -> None:
    """Show the addresses, the brokers and the controller."""
    if watch and as_json:
        raise click.UsageError("Give --watch or --json, not both.")
    cluster = _open(directory)
    if watch:
        from kafkalite.dashboard import terminal
        from kafkalite.local.dashboard_controls import LocalProcesses

        treat_termination_as_ctrl_c()
        terminal.watch(cluster.bootstrap, LocalProcesses(cluster), cluster.security)
        return
    if as_json:
        fields = dataclasses.asdict(cluster.status())
        urls = fields.pop("services")
        click.echo(json.dumps(fields | urls))
        return
    _show(cluster)
    if not cluster.has_processes():
        click.echo(f"\nThe cluster is down. To bring it back: {_command_line('up', directory)}")


@main.command(example="kl-cluster logs 1 zookeeper --follow")
@click.argument("servers", metavar="[ID|zookeeper|dashboard|registry]...", nargs=-1)
@click.option("-n", "--lines", type=flags.Number(), help="Only the last N.")
@click.option("-f", "--follow", is_flag=True, help="Go on with new lines, until Ctrl-C.")
@_directory
def logs(servers: tuple[str, ...], lines: int | None, follow: bool, directory: Path | None) -> None:
    """Print the logs of these servers, or of all brokers, in order of time."""
    from kafkalite.local.logs import Logs, log_paths
    from kafkalite.records.escapes import visible

    paths = log_paths(_open(directory).directory)
    names = [f"broker-{name}" if name.isdigit() else name for name in servers]
    if unknown := [name for name in names if name not in paths]:
        raise click.UsageError(f"{unknown[0]} has no log here. Choose from {', '.join(paths)}.")
    names = names or [name for name in paths if name.startswith("broker-")]
    source, width = Logs({name: paths[name] for name in names}), max(map(len, names), default=0)
    new = source.read()
    if lines is not None:
        new = new[max(len(new) - lines, 0) :]
    while True:
        text = "".join(f"{line.server:<{width}}  {line.text}\n" for line in new)
        click.echo(visible(text), nl=False)  # Clients choose some of it, such as their ids.
        if not follow:
            return
        time.sleep(_FOLLOW_INTERVAL_S)
        new = source.read()


@main.command(example="kl-cluster down")
@_directory
def down(directory: Path | None) -> None:
    """Stop every server, and keep the data."""
    treat_termination_as_ctrl_c()
    cluster = _open(directory)
    cluster.down()
    _report_down(cluster)


@_broker_command(example="kl-cluster kill 1")
def kill(broker_id: int, directory: Path | None) -> None:
    """Crash a broker: no handover, no flush."""
    _open(directory).kill(broker_id)
    again = _command_line(f"start {broker_id}", directory)
    click.echo(f"Killed broker {broker_id}. To bring it back: {again}")


@_broker_command(example="kl-cluster stop 1")
def stop(broker_id: int, directory: Path | None) -> None:
    """Have a broker hand over its leadership and exit."""
    _open(directory).stop(broker_id)
    again = _command_line(f"start {broker_id}", directory)
    click.echo(f"Stopped broker {broker_id}. To bring it back: {again}")


@_broker_command(example="kl-cluster start 1")
def start(broker_id: int, directory: Path | None) -> None:
    """Restart a broker, and wait until it has rejoined."""
    treat_termination_as_ctrl_c()
    cluster = _open(directory, detach=True)
    cluster.start(broker_id)
    if cluster.lacks_majority():
        click.echo(f"Broker {broker_id} will rejoin once most of the voters are running.")
    else:
        click.echo(f"Broker {broker_id} has rejoined, on {cluster.address(broker_id)}.")


@main.command(example="kl-cluster add")
@_directory
def add(directory: Path | None) -> None:
    """Start one more broker."""
    treat_termination_as_ctrl_c()
    with _open(directory, detach=True) as cluster:
        broker_id = cluster.add_broker()
    joined = f"Broker {broker_id} has joined, on {cluster.address(broker_id)}."
    click.echo(f"{joined} To give it a share of the partitions:")
    click.echo(f"kl-reassign-partitions {_client_flags(cluster, broker_id)} --rebalance")


@_broker_command(example="kl-cluster remove 4")
def remove(broker_id: int, directory: Path | None) -> None:
    """Stop a retired broker, and leave it out of the cluster for good."""
    treat_termination_as_ctrl_c()
    cluster = _open(directory)
    files = cluster.broker(broker_id).directory
    try:
        cluster.remove_broker(broker_id)
    except NotRetiredError as error:
        running = [each.id for each in cluster.status().brokers if each.state == "running"]
        where = _client_flags(cluster, min(set(running) - {broker_id}))
        raise click.ClickException(
            f"{error} Retire it first: kl-reassign-partitions {where} --retire {broker_id}"
        ) from None
    click.echo(f"Removed broker {broker_id}. You may delete {files}")


@_broker_command(example="kl-cluster pause 1")
def pause(broker_id: int, directory: Path | None) -> None:
    """Freeze a broker, as if its host had hung."""
    _open(directory).pause(broker_id)
    again = _command_line(f"resume {broker_id}", directory)
    click.echo(f"Paused broker {broker_id}. To let it go on: {again}")


@_broker_command(example="kl-cluster resume 1")
def resume(broker_id: int, directory: Path | None) -> None:
    """Let a paused broker go on."""
    _open(directory).resume(broker_id)
    click.echo(f"Resumed broker {broker_id}.")


def _open(directory: Path | None, *, detach: bool = False) -> "LocalCluster":
    from kafkalite.local.cluster import LocalCluster
    from kafkalite.system.processes.records import state_directory

    return LocalCluster(directory or state_directory() / "cluster", detach=detach)


def _command_line(arguments: str, directory: Path | None) -> str:
    where = f" --dir {shlex.quote(str(directory))}" if directory else ""
    return f"kl-cluster {arguments}{where}"


def _client_flags(cluster: "LocalCluster", broker_id: int) -> str:
    login = ["--command-config", str(cluster.security_files.java_file)] if cluster.is_secure else []
    return shlex.join(["--bootstrap-server", cluster.address(broker_id), *login])


def _show_login(cluster: "LocalCluster") -> None:
    files = cluster.security_files
    click.echo(f"\nClients must log in. To do so as the super user {files.admin.name}:")
    click.echo(f"  kl-topics {_client_flags(cluster, cluster.broker_ids[0])} --list")
    click.echo("Kafka's Java tools take the same file. The same for librdkafka is in:")
    click.echo(f"  {files.librdkafka_file}")
    for name in cluster.service_urls:
        click.echo(f"The {name} server's HTTP login is in {cluster.services[name].directory}/users")
    click.echo("The dashboard's address holds a token with every right. Keep it to yourself.")


def _note(message: str) -> None:
    click.echo(f"Note: {message}", err=True)


def _report_down(cluster: "LocalCluster") -> None:
    click.echo(f"The cluster is down. Its data stays in {cluster.directory}")


def _show(cluster: "LocalCluster") -> None:
    status = cluster.status()
    lost = click.style("  not running", fg="red") if cluster.has_lost_zookeeper() else ""
    click.echo(f"Bootstrap  {click.style(status.bootstrap, bold=True)}")
    if voters := cluster.voter_ids:
        lost = click.style("  no majority", fg="red") if cluster.lacks_majority() else ""
        click.echo(f"Quorum     broker{output.plural(voters)} {output.commas(voters)}{lost}")
    else:
        click.echo(f"ZooKeeper  {status.zookeeper}{lost}")
    if cluster.is_secure:
        click.echo(f"Login      {cluster.security_files.java_file}")
    if url := cluster.dashboard.url:
        if cluster.is_secure:
            make_output_private()  # The address holds the dashboard's token.
        click.echo(f"Dashboard  {url}")
    for name, url in status.services.items():
        state = "" if cluster.services[name].process else click.style("  not running", fg="red")
        click.echo(f"{name.upper() if name == 'sql' else name.title():<11}{url}{state}")
    for index, url in enumerate(status.metrics.values()):
        click.echo(f"{'' if index else 'Metrics':<11}{url}")
    click.echo(f"Directory  {cluster.directory}\n")
    click.secho("BROKER  PORT   PID      STATE", dim=True)
    for broker in status.brokers:
        state = click.style(broker.state, fg=_STATE_COLOURS[broker.state])
        role = ", controller" if broker.id == status.controller else ""
        click.echo(f"{broker.id:<8}{broker.port:<7}{broker.pid or '-':<9}{state}{role}")
