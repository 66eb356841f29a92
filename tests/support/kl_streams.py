"""`kl-streams run` beside a test."""

import contextlib
import re
import signal
import subprocess
import uuid

import psutil

from tests.support.commands import running
from tests.support.wait import wait_until

PATIENCE_S = 90


class Run:
    def __init__(self, process, out, err):
        self.process = process
        self._out, self._err = out, err

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def wait_until(self, condition, what):
        def holds():
            assert self.process.poll() is None, self.stderr
            return condition()

        return wait_until(holds, what, PATIENCE_S)

    def urls(self, count):
        """In the workers' order."""

        def announced():
            found = dict(re.findall(r"Worker ?(\d*) serves HTTP at (\S+)", self.stdout))
            return len(found) == count and [url for _, url in sorted(found.items())]

        return self.wait_until(announced, "the workers to listen")

    def workers(self):
        return psutil.Process(self.process.pid).children()

    def wait(self):
        return self.process.wait(PATIENCE_S)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait()


@contextlib.contextmanager
def kl_streams_run(directory, bootstrap, *args):
    name = uuid.uuid4().hex[:8]
    out, err = directory / f"{name}.out", directory / f"{name}.err"
    command = "kl-streams", "run", "--bootstrap-server", bootstrap, *args
    with (
        out.open("w") as stdout,
        err.open("w") as stderr,
        running(
            *command, cwd=directory, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        ) as process,
    ):
        run = Run(process, out, err)
        try:
            yield run
        finally:
            for worker in run.workers() if process.poll() is None else ():
                with contextlib.suppress(psutil.NoSuchProcess):
                    worker.kill()
