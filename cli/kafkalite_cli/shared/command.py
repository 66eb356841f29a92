"""What every kl-* command shares: help, version, completion, and the way it fails.

    @command(example="kl-greet --name Ada")
    @click.option("--name", required=True)
    def main(name: str) -> None: ...

To fail, raise `click.ClickException`, or let through an `OSError`, any exception class that
kafkalite defines, or the `ValueError` with which the client refuses an argument: its message is
printed as one line. Anything else is a bug, and keeps its traceback.
"""

import atexit
import gc
import os
import signal
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import click

from kafkalite import __version__
from kafkalite_cli.shared.typos import explain_misread_flag, explain_typo

TYPED_ARGUMENTS = "kafkalite.typed_arguments"  # the key of the command line in `Context.meta`

_OUR_PACKAGES = {"kafkalite", "kafkalite_cli", "kafkalite_zk"}
_ARGUMENT_CHECKERS = ("kafkalite.client.", "kafkalite.protocol.codec")


class DetailedError(click.ClickException):
    """Its details, such as a traceback of the user's own code, are printed above the one line."""

    details = ""


class Command(click.Command):
    def __init__(self, *args: Any, example: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.setdefault("help_option_names", ["-h", "--help"])
        self.example = textwrap.dedent(example).strip()
        click.version_option(__version__, message="kafkalite %(version)s")(self)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_epilog(ctx, formatter)
        with formatter.section("Example"):
            formatter.write(textwrap.indent(self.example, "  ") + "\n")  # Unwrapped, for pasting.

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta.setdefault(TYPED_ARGUMENTS, list(args))
        try:
            rest = super().parse_args(ctx, list(args))
        except click.UsageError as error:
            if typo := explain_typo(args, self.get_params(ctx)):
                raise click.UsageError(typo, ctx) from None
            error.ctx = error.ctx or ctx
            raise
        own = args[: len(args) - len(rest)]  # The rest are a subcommand's.
        if not ctx.resilient_parsing and (typo := explain_misread_flag(own, self.get_params(ctx))):
            raise click.UsageError(typo, ctx)
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, BrokenPipeError) as error:
            ctx.exit(_report(error))  # Left to click, these would never reach main() as they are.

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        if not (args or kwargs):  # it is the program, and not called from another
            _reduce_garbage_collection()
        try:
            try:
                # In this mode click returns the code of ctx.exit(), and raises everything else.
                status = super().main(*args, **{**kwargs, "standalone_mode": False})
            finally:
                sys.stdout.flush()  # A closed pipe must show here, not as the interpreter exits.
        except (Exception, KeyboardInterrupt, BaseExceptionGroup) as error:
            status = _report(error)
        sys.exit(status if isinstance(status, int) else 0)


class Group(Command, click.Group):
    """Its subcommands are declared with `@main.command(example=...)`."""

    command_class = Command


def command(*, example: str, **settings: Any) -> Callable[[Callable[..., None]], Command]:
    return click.command(cls=Command, example=example, **settings)


def group(*, example: str, **settings: Any) -> Callable[[Callable[..., None]], Group]:
    return click.group(cls=Group, example=example, **settings)


def warn(message: str) -> None:
    click.echo(f"Warning: {message}", err=True)


def fail_if_any(problems: Sequence[str]) -> None:
    """For a command that goes on after a failure: print a line for each, and exit 1."""
    for problem in problems:
        _print_error(problem)
    if problems:
        raise click.exceptions.Exit(1)


def _print_error(message: str) -> None:
    click.echo(message if message.startswith("Error") else f"Error: {message}", err=True)


def _reduce_garbage_collection() -> None:
    """A command mostly imports and exits, and neither leaves garbage worth looking for."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _report(error: BaseException) -> int:
    """Print what the user needs to know, and return the exit status. Bugs are raised again."""
    causes = list(_leaves(error))
    if any(isinstance(cause, KeyboardInterrupt | click.Abort) for cause in causes):
        return 128 + signal.SIGINT
    if any(isinstance(cause, BrokenPipeError) for cause in causes):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Drops what is buffered.
        return 128 + signal.SIGPIPE
    if not all(map(_is_expected, causes)):
        raise error

    match cause := causes[0]:
        case click.exceptions.Exit():
            return cause.exit_code
        case SystemExit():
            raise cause
        case click.exceptions.NoArgsIsHelpError():
            cause.show()
        case _:
            if isinstance(cause, DetailedError):
                click.echo(cause.details, err=True, nl=False)
            _print_error(" ".join(line.strip() for line in _describe(cause).splitlines()))
    return cause.exit_code if isinstance(cause, click.ClickException) else 1


def _leaves(error: BaseException) -> Iterator[BaseException]:
    """trio wraps whatever a task raises in one group per nursery."""
    if isinstance(error, BaseExceptionGroup):
        for inner in error.exceptions:
            yield from _leaves(inner)
    else:
        yield error


def _is_expected(error: BaseException) -> bool:
    return (
        isinstance(error, click.ClickException | click.exceptions.Exit | SystemExit | OSError)
        or type(error).__module__.partition(".")[0] in _OUR_PACKAGES
        or isinstance(error, UnicodeEncodeError)
        or (isinstance(error, ValueError) and _raising_module(error).startswith(_ARGUMENT_CHECKERS))
    )


def _raising_module(error: BaseException) -> str:
    from traceback import walk_tb

    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    return modules[-1] if modules else ""


def _describe(error: BaseException) -> str:
    if isinstance(error, click.UsageError) and error.ctx:
        return f"{error.format_message()} (See {error.ctx.command_path} --help.)"
    if isinstance(error, click.ClickException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, UnicodeEncodeError):  # The text is not shown, since it may be a password.
        return f"A name or value is not text in {error.encoding.upper()}."
    return str(error) or type(error).__name__
