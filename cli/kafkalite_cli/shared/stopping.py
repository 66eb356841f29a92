"""What the two stop commands share."""

from pathlib import Path

import click

from kafkalite_cli.shared.command import fail_if_any


def stop_recorded(kind: str, noun: str, file: Path | None) -> None:
    """Stop the servers that were started from `file`, or all of them, and wait until they end."""
    from kafkalite.system.processes import records

    running = records.running(kind)
    chosen = [record for record in running if file is None or record.config == file.resolve()]
    if not running:
        raise click.ClickException(f"No {noun} to stop: none that you started is running.")
    if not chosen:
        files = ", ".join(sorted({str(record.config) for record in running}))
        raise click.ClickException(f"No {noun} was started from {file}. Give one of: {files}")

    # One at a time, so that each has a peer left to hand over to. The oldest is most likely the
    # controller, and goes last. Reports wait, because a closed pipe must not cut the work short.
    outcomes = [(record, record.process.stop()) for record in reversed(chosen)]
    killed = []
    for record, ended_itself in outcomes:
        server = f"the {noun} from {record.config} (pid {record.process.pid})"
        if ended_itself:
            click.echo(f"Stopped {server}.")
        else:
            killed.append(f"Gave up waiting and killed {server}.")
    fail_if_any(killed)
