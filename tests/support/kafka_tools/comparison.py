"""Gives one command line to Kafka's tool and to ours, on one cluster, and compares the outcomes.

Every allowance here is listed under "Commands" in docs/reference/differences.md.
"""

import re
import time

from tests.support.kafka_tools.tools import Outcome, our_command

# In a line, NAME is a name that the two sides share. Each has its own TWIN, to change as it likes.
_SIDES = ("java", "ours")
_SPREAD_TIMEOUT_S = 15


def unordered(text):
    return "".join(sorted(text.splitlines(keepends=True)))


def unpadded(text):
    return re.sub(" +$", "", text, flags=re.MULTILINE)


def ended(text):
    """Ours end with exactly one newline, if they print anything."""
    return text.rstrip("\n")


def replacing(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text)


class Comparison:
    def __init__(self, kafka_tools, bootstrap, name):
        self.bootstrap = bootstrap
        self.name = name
        self._kafka_tools = kafka_tools

    def kafkas(self, line, input=b""):
        return self._run(self._kafka_tools, "java", line, input)

    def ours(self, line, input=b""):
        return self._run(our_command, "ours", line, input)

    def both(self, line, input=b""):
        return self.kafkas(line, input), self.ours(line, input)

    def prepare(self, line, input=b""):
        """Run our command, once for each twin. Returns what it printed."""
        sides = _SIDES if "TWIN" in line else _SIDES[:1]
        outcomes = [self._run(our_command, side, line, input) for side in sides]
        assert all(outcome.status == 0 for outcome in outcomes), outcomes
        return [outcome.stdout for outcome in outcomes]

    def same(self, line, *allowances, input=b"", stderr=True):
        """Both succeed, and print the same once `allowances` have been applied to both."""
        kafkas, ours = self.both(line, input)
        assert (kafkas.status, ours.status) == (0, 0), (line, kafkas, ours)
        expected, printed = kafkas.stdout, ours.stdout
        for allowance in allowances:
            expected, printed = allowance(expected), allowance(printed)
        assert printed == expected, line
        if stderr:
            assert ours.stderr == kafkas.stderr, line
        return ours.stdout

    def soon_same(self, line, showing, *allowances):
        """Like `same`, for a change that takes a moment to reach every broker."""
        deadline = time.monotonic() + _SPREAD_TIMEOUT_S
        while True:
            try:
                printed = self.same(line, *allowances)
                assert showing in printed
                return printed
            except AssertionError:
                if time.monotonic() > deadline:
                    raise

    def fail(self, line, cause, our_cause=None, *, input=b"", kafkas_status=1, our_status=1):
        """Both fail for the same reason. Ours says so in one line, on stderr."""
        kafkas, ours = self.both(line, input)
        assert cause in kafkas.stdout + kafkas.stderr, (line, kafkas)
        assert (our_cause or cause) in ours.stderr, (line, ours)
        assert len(ours.stderr.splitlines()) == 1, (line, ours)
        assert (kafkas.status, ours.status) == (kafkas_status, our_status), (line, kafkas, ours)

    def misuse(self, line):
        """Both refuse the flags."""
        kafkas, ours = self.both(line)
        assert (kafkas.status, ours.status, ours.stdout) == (1, 2, ""), (line, kafkas, ours)

    def _run(self, tool, side, line, input):
        twin = f"{self.name}-{side}"
        line = line.replace("TWIN", twin).replace("NAME", self.name)
        if "ADDRESS" not in line and not line.startswith("kl-dump-log"):
            line = line.replace(" ", " --bootstrap-server ADDRESS ", 1)
        status, *streams = tool(line.replace("ADDRESS", self.bootstrap), input)
        # As long as the names themselves, so that tables stay aligned.
        return Outcome(status, *(text.replace(twin, f"{self.name}-twin") for text in streams))
