"""Running a kl-* command inside the test's process, where a real one would only be slower."""

import json
import shlex
from importlib import import_module

from click.testing import CliRunner


class Shell:
    """Takes command lines as a user would type them. With no address, none may try to connect."""

    def __init__(self, bootstrap="no address"):
        self.bootstrap = bootstrap

    def attempt(self, line, input=None):
        name, *args = shlex.split(line)
        module = import_module(f"kafkalite_cli.{name.removeprefix('kl-').replace('-', '_')}")
        runner = CliRunner(env={"KL_BOOTSTRAP_SERVER": self.bootstrap})
        return runner.invoke(module.main, args, input, catch_exceptions=False, prog_name=name)

    def run(self, line, input=None):
        result = self.attempt(line, input)
        assert result.exit_code == 0, f"{line} exited {result.exit_code}: {result.stderr}"
        return result

    def lines(self, line, input=None):
        return self.run(line, input).stdout.splitlines()

    def json(self, line):
        return json.loads(self.run(f"{line} --json").stdout)

    def refusal(self, line, input=None):
        """The command must fail with one line on stderr, which is returned."""
        result = self.attempt(line, input)
        assert result.exit_code > 0, f"{line} succeeded: {result.stdout}"
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr.strip()
