"""Running the installed kl-* commands as a user would."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path


def command_path(name):
    return Path(sys.executable).with_name(name)


def run(name, *args, input="", check=True, env=None, cwd=None, timeout_s=120):
    """Run a command to its end. Output is text, or bytes if `input` is. `env` adds to ours."""
    result = subprocess.run(
        [command_path(name), *map(str, args)],
        input=input,
        capture_output=True,
        encoding=None if isinstance(input, bytes) else "utf-8",
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout_s,
    )
    if check:
        assert result.returncode == 0, f"{name} exited {result.returncode}: {result.stderr}"
    return result


def refusal(name, *args, **options):
    """Run a command that must fail with one line on stderr, and return that line."""
    result = run(name, *args, check=False, **options)
    assert result.returncode > 0, f"{name} exited {result.returncode}: {result.stdout}"
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr.strip()


@contextlib.contextmanager
def running(name, *args, **popen_options):
    """Run a command beside the test, and kill it afterwards if it has not ended."""
    # A shell makes its background jobs ignore SIGINT, and their children inherit that. A handler
    # is not inherited, so with one here, a test's Ctrl-C works however pytest was started.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([command_path(name), *map(str, args)], **popen_options) as process:
        try:
            yield process
        finally:
            process.kill()
