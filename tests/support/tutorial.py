"""A reader of docs/learn/tutorial.md, who types its commands in order and makes its edits."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections import deque
from pathlib import Path

from tests.support.commands import command_path
from tests.support.wait import wait_until

PAGE = Path(__file__).parents[2] / "docs/learn/tutorial.md"
PORTS = (2181, 9092, 9093, 9094)


class Terminal:
    """A command that is left running."""

    def __init__(self, script, env, directory):
        descriptor, name = tempfile.mkstemp(".out", "terminal-", directory)
        self._output = Path(name)
        with open(descriptor, "wb") as out, self._output.with_suffix(".err").open("wb") as err:
            self.process = subprocess.Popen(
                ["sh", "-ec", script], env=env, stdin=subprocess.PIPE, stdout=out, stderr=err
            )

    @property
    def lines(self):
        return self._output.read_text().split("\n")[:-1]

    @property
    def errors(self):
        return self._output.with_suffix(".err").read_text()

    def type(self, lines):
        for line in lines:
            self.process.stdin.write(f"{line}\n".encode())
            self.process.stdin.flush()

    def wait_for(self, lines):
        wait_until(lambda: set(lines) <= set(self.lines), f"{lines} in {self._output}")

    def ctrl_c(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(30) == 130, self.errors

    def crash(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()


class Reader:
    """Each call takes the page's next item, and says what it expects to find in it."""

    def __init__(self, directory, ports):
        self.directory = directory
        self.ports = dict(zip(PORTS, ports, strict=True))
        self.unread = deque(_items(self.localise(PAGE.read_text())))
        self._terminals = []
        self._prelude = ""
        kept = ("HOME", "JAVA_HOME", "ZOOKEEPER_HOME", "XDG_CACHE_HOME")
        kept += ("KL_STATE_DIR", "KL_CACHE_DIR", "KL_ZOOKEEPER_HOME")
        java = shutil.which("java")
        self._env = {name: os.environ[name] for name in kept if name in os.environ}
        self._env["PATH"] = os.defpath + (f":{Path(java).parent}" if java else "")

    def localise(self, text):
        text = re.sub(
            rf"\b({'|'.join(map(str, PORTS))})\b", lambda port: str(self.ports[int(port[0])]), text
        )
        return text.replace("~/kafka", f"{self.directory}/kafka")

    def install(self):
        """Only kl-init itself comes from the virtual environment."""
        self.run(f"{command_path('kl-init').parent}/{self.take('kl-init')}")
        self._prelude = "".join(f"{self.take(word)}\n" for word in ("KAFKA_HOME=", "PATH=", "cd"))
        for path in self.directory.glob("kafka/config/*.properties"):
            # The sample leaves the first broker's port to the default, which is not ours to take.
            path.write_text(self.localise(path.read_text()).replace("#listeners=", "listeners="))

    def take(self, expected, kind="sh"):
        found, text = self.unread.popleft()
        assert (found, expected in text) == (kind, True), f"expected {expected!r}, not {text!r}"
        return text

    def edit(self, name):
        heading, *settings = self.take(f"# config/{name}\n", "properties").splitlines()
        path = self.directory / "kafka" / heading.removeprefix("# ")
        text = path.read_text()
        for setting in settings:
            key = re.escape(setting.partition("=")[0])
            text, count = re.subn(f"^#?{key}=.*", setting, text, flags=re.MULTILINE)
            assert count == 1, f"{name} has no line to change for {setting}"
        path.write_text(text)

    def run(self, command, *, fails=False, input=""):
        """Returns the output, or the error of a command that must fail."""
        script = ["sh", "-ec", self._prelude + command]
        result = subprocess.run(
            script, env=self._env, input=input, capture_output=True, text=True, timeout=90
        )
        assert bool(result.returncode) == fails, f"{command}\n{result.stdout}{result.stderr}"
        return result.stderr if fails else result.stdout

    def do(self, expected):
        return self.run(self.take(expected))

    def start(self, command):
        # A background job ignores SIGINT and would pass that on. A handler is not inherited.
        if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        self._terminals.append(
            Terminal(f"{self._prelude}exec {command}", self._env, self.directory)
        )
        return self._terminals[-1]

    def sees(self, output):
        """The page shows this output, but for spacing, brokers' ids and what `...` hides."""
        shown = self.take("", "text")
        pattern = re.escape(_outline(shown)).replace(re.escape("..."), ".*")
        assert re.fullmatch(pattern, _outline(output)), f"{output}\nis not like\n{shown}"

    def close(self):
        for terminal in self._terminals:
            terminal.crash()


def _items(page):
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        for text in re.split(r"(?<!\\)\n", block.strip()) if kind == "sh" else [block]:
            yield kind, text


def _outline(text):
    text = re.sub(r"(?:Leader|Replicas|Isr): \S+", lambda ids: re.sub(r"\d", "N", ids[0]), text)
    return "\n".join(" ".join(line.split()) for line in text.splitlines())
