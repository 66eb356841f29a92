"""What the commands that run an HTTP server share: their flags, the daemon, and stopping."""

import logging
import os
import re
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

from kafkalite.net.security_settings import BadSetting, is_secret
from kafkalite.system.extras import require_extra
from kafkalite_cli.shared import connecting, entries, flags
from kafkalite_cli.shared.command import TYPED_ARGUMENTS, warn
from kafkalite_cli.shared.entries import Entry
from kafkalite_cli.shared.flags import F
from kafkalite_cli.shared.signals import run_until_signalled
from kafkalite_cli.shared.stopping import stop_recorded

_START_TIMEOUT_S = 600
_REPEAT_S = 10

Serve = Callable[[Callable[[list[str]], None]], Awaitable[None]]  # It tells its URLs when ready.


def server_options(function: F) -> F:
    for option in (
        click.option(
            "--stop", is_flag=True, help="Stop the one started from FILE, or else all of yours."
        ),
        click.option(
            "-daemon", "--daemon", is_flag=True, help="Run in the background; return when ready."
        ),
        flags.pairs(
            "--override", "overrides", "Use this setting instead of the file's. May be repeated."
        ),
        connecting.bootstrap_option(),
        click.argument("file", required=False, type=click.Path(path_type=Path)),
    ):
        function = option(function)
    return function


class ServerCommand(NamedTuple):
    command: str
    extra: str  # also the kind under which its processes are recorded
    noun: str
    prefix: str  # of the client's security settings

    def run(
        self,
        prepare: Callable[[dict[str, Entry]], Serve],
        file: Path | None,
        overrides: tuple[str, ...],
        daemon: bool,
        stop: bool,
    ) -> None:
        """`prepare` checks the settings. The rest are what `server_options` give."""
        if stop:
            if others := flags.given("--override", "--bootstrap-server", "--daemon"):
                raise click.UsageError(
                    f"--stop starts nothing, so it does not go with {others[0]}."
                )
            return stop_recorded(self.extra, self.noun, file)
        require_extra(self.extra, f"The {self.noun}")
        given_here = entries.from_flag("--override", overrides)
        for key in given_here:
            if is_secret(key.removeprefix(self.prefix)) or key.endswith(".user.info"):
                message = f"Put {key} in the file: every user can see a command line."
                raise click.ClickException(message)
        given = entries.from_file(file) | given_here
        with _with_origin(given):
            serve = prepare(given)
        name = file or Path(self.command.removeprefix("kl-"))
        return self._start_daemon(name, overrides) if daemon else self._serve(name, serve)

    @property
    def _ready(self) -> str:
        return f"The {self.noun} is at "

    def _serve(self, file: Path, serve: Serve) -> None:
        from kafkalite.broker.process.log_format import log_to_stderr
        from kafkalite.system.processes import Process, records

        log_to_stderr()
        for handler in logging.root.handlers:
            handler.addFilter(_NoRepeats())
        records.remember(self.extra, file, Process.of(os.getpid()))
        work = partial(serve, lambda urls: click.echo(self._ready + ", ".join(urls)))
        run_until_signalled(work, has_log=True)

    def _start_daemon(self, file: Path, overrides: tuple[str, ...]) -> None:
        from kafkalite.system.processes import records, spawn

        typed = click.get_current_context().meta[TYPED_ARGUMENTS]
        arguments = [each for each in typed if each not in ("-daemon", "--daemon")]
        program = [sys.executable, "-P", "-m", "kafkalite_cli", self.command]
        log = records.log_path(self.extra, file, *overrides)
        child = spawn([*program, *arguments], log=log, detach=True)
        try:
            if not child.wait_until(lambda: self._ready in child.output(), _START_TIMEOUT_S):
                errors = re.findall("(?m)^Error: (.*)", child.output())
                raise click.ClickException(errors[-1] if errors else f"It did not start. See {log}")
        except BaseException:
            child.kill()
            raise
        click.echo(
            f"{re.findall(f'{self._ready}.*', child.output())[0]} (pid {child.process.pid})."
        )
        click.echo(f"Log: {log}")


class _NoRepeats(logging.Filter):
    """A server has many clients, and each of them warns of the same lost broker."""

    def __init__(self) -> None:
        self._period, self._seen = 0.0, set[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if (period := record.created // _REPEAT_S) != self._period:
            self._period, self._seen = period, set()
        message, is_warning = record.getMessage(), record.levelno == logging.WARNING
        is_repeat = is_warning and message in self._seen
        self._seen.add(message)
        return not is_repeat


@contextmanager
def _with_origin(given: Mapping[str, Entry]) -> Iterator[None]:
    try:
        yield
    except BadSetting as error:
        origin = f"{given[error.name].origin}: " if error.name in given else ""
        raise click.ClickException(f"{origin}{error}") from None


def on_loopback(http: dict[str, str]) -> dict[str, str]:
    """Confluent's own files listen on every address with no login. They should still start."""
    listeners = http.get("listeners", "")
    if re.fullmatch(r"http://0\.0\.0\.0:\d+/?", listeners) and not (
        http.keys() - {"listeners", "host.name"}
    ):
        warn("Listening on 127.0.0.1 only. Other addresses need authentication.users.file.")
        return http | {"listeners": listeners.replace("0.0.0.0", "127.0.0.1")}
    return http
