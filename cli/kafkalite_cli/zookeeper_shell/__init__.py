"""kl-zookeeper-shell, the reading half of zookeeper-shell.sh."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from kafkalite_cli.shared import flags
from kafkalite_cli.shared.command import command

if TYPE_CHECKING:
    from kafkalite_cli.zookeeper_shell.znodes import Browser


@command(
    example="""
    kl-zookeeper-shell localhost:2181 ls /brokers/ids
    kl-zookeeper-shell localhost:2181 get /controller
    """,
    context_settings={"ignore_unknown_options": True},
)
@click.argument("address", metavar="HOST:PORT[/CHROOT]")
@click.argument("words", nargs=-1, metavar="[COMMAND]")
@click.option(
    "-zk-tls-config-file",
    "--zk-tls-config-file",
    "config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="TLS settings and the login, as in a broker's file. Default: $KL_ZOOKEEPER_CONFIG.",
)
@flags.json_option
def main(address: str, words: tuple[str, ...], config: Path | None, as_json: bool) -> None:
    """Look at znodes. Without COMMAND, read commands from standard input.

    \b
    ls [-s] [-R] PATH  the children; -s adds the stat, -R lists every descendant
    get [-s] PATH      the data
    stat PATH          versions, times and the owning session
    """
    from kafkalite.broker.metadata.zookeeper_access import read_access
    from kafkalite_cli.zookeeper_shell.znodes import Browser

    browser = Browser(address, as_json, read_access(config))
    if words:
        browser.run(words)
    else:
        _run_lines(browser)


def _run_lines(browser: "Browser") -> None:
    browser.read("/")  # A wrong address is reported before the first prompt.
    succeeded = True
    for line in _typed_lines(browser) if sys.stdin.isatty() else sys.stdin:
        try:
            words = _split(line)
            if words in (["quit"], ["exit"]):
                break
            if words:
                browser.run(words)
        except click.ClickException as error:
            error.show()
            succeeded = False
    if not (succeeded or sys.stdin.isatty()):
        raise click.exceptions.Exit(1)


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise click.ClickException(f"{error}.") from None


def _typed_lines(browser: "Browser") -> Iterator[str]:
    with suppress(ImportError):
        import readline

        readline.set_completer_delims(" ")
        readline.set_completer(lambda text, n: [*browser.completions(text), None][n])
        is_libedit = "libedit" in (readline.__doc__ or "")  # as on macOS
        readline.parse_and_bind("bind ^I rl_complete" if is_libedit else "tab: complete")
    click.echo("Type ls PATH, get PATH, stat PATH or quit. Tab completes paths.")
    with suppress(EOFError):
        while True:
            yield input("zk> ")
