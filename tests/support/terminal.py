"""A command on a pseudo-terminal, with a test at its keyboard."""

import contextlib
import os
import pty
import re
import select
import subprocess
import sys
import termios
import time

from tests.support.commands import command_path

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|\r")
# The terminal must be the command's own, or Ctrl-C would signal nobody.
_LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, process, keyboard):
        self.process, self._keyboard = process, keyboard
        self.raw = b""
        self._seen = 0

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def expect(self, text, timeout_s=60):
        """Return what was printed up to this text, since the last that was expected."""
        deadline = time.monotonic() + timeout_s
        while text not in (new := _CONTROL.sub("", self.raw.decode(errors="ignore"))[self._seen :]):
            assert self._read(deadline), f"{text!r} is not in:\n{new}"
        shown = new[: new.index(text) + len(text)]
        self._seen += len(shown)
        return shown

    def status(self, timeout_s=60):
        deadline = time.monotonic() + timeout_s
        while self._read(deadline):
            pass
        return self.process.wait(timeout_s)

    def _read(self, deadline):
        with contextlib.suppress(OSError):  # On Linux, that is how the end shows.
            if select.select([self._keyboard], [], [], max(deadline - time.monotonic(), 0))[0]:
                self.raw += (more := os.read(self._keyboard, 65536))
                return bool(more)
        return False


@contextlib.contextmanager
def on_terminal(name, *args, columns=100):
    keyboard, screen = pty.openpty()
    termios.tcsetwinsize(screen, (40, columns))
    env = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "COLUMNS": ""}
    command = [sys.executable, "-Ic", _LOGIN, command_path(name), *map(str, args)]
    with subprocess.Popen(command, stdin=screen, env=env) as process:
        os.close(screen)
        try:
            yield Terminal(process, keyboard)
        finally:
            process.kill()
            os.close(keyboard)
