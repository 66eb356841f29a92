"""The shell at a terminal. Neither a mistake nor Ctrl-C ends it."""

import signal

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout

from kafkalite.sql._syntax.secrets import masked
from kafkalite.system.processes.records import state_directory
from kafkalite_cli.sql.completion import SqlCompleter
from kafkalite_cli.sql.shell import PROMPT, Failure, Shell
from kafkalite_cli.sql.source import Source

_HISTORY_SHOWN = 100


class _History(FileHistory):
    """Only this session can bring back a statement with its passwords, to correct it."""

    def store_string(self, string: str) -> None:
        super().store_string(masked(string))


def converse(shell: Shell) -> None:
    """Until Ctrl-D, `Exit` or a signal other than Ctrl-C's."""
    completer = SqlCompleter(shell.connect)
    session = _session(completer)
    shell.history = lambda: session.history.get_strings()[-_HISTORY_SHOWN:]
    endings: list[int] = []

    def end(number: int, _: object) -> None:
        endings.append(number)
        signal.raise_signal(signal.SIGINT)  # which both trio and the prompt take at a safe moment

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, end)
    while not endings:
        completer.forget()
        try:
            with patch_stdout():  # The engine's warnings go above what is being typed.
                text = session.prompt()
            shell.run(Source(text))
        except Failure as failure:
            click.echo(f"Error: {failure}", err=True)
        except KeyboardInterrupt:
            pass
        except EOFError:
            return
    raise click.exceptions.Exit(128 + endings[0])


def _session(completer: SqlCompleter) -> PromptSession[str]:
    history = state_directory() / "sql-history"
    history.parent.mkdir(parents=True, exist_ok=True)
    history.touch(0o600)  # Statements hold users' data.
    keys = KeyBindings()

    @keys.add(
        "enter", filter=Condition(lambda: session.app.current_buffer is session.default_buffer)
    )
    def run_or_go_on(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        if Source(buffer.text).is_complete():
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    session: PromptSession[str] = PromptSession(
        PROMPT,
        multiline=True,
        prompt_continuation="> ".rjust(len(PROMPT)),
        history=_History(history),
        completer=completer,
        complete_while_typing=False,
        complete_in_thread=True,
        key_bindings=keys,
    )
    return session
