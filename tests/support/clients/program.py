"""Drives one program of tests/support/clients, whose README has the commands."""

import os
import queue
import signal
import subprocess
import threading

PATIENCE_S = 60


class RefusedError(Exception):
    """The client raised an error."""


class Program:
    def __init__(self, command, bootstrap, log):
        with log.open("w") as errors:
            self._process = subprocess.Popen(
                [*command, bootstrap],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                process_group=0,  # so that `kill` reaches the runs of kcat too
            )
        self._answers = queue.SimpleQueue()
        self.reader = None
        self.is_alive = True
        threading.Thread(target=self._read, daemon=True).start()

    def __call__(self, *words):
        """Run a command, and return the words of its result."""
        print(*words, file=self._process.stdin, flush=True)
        try:
            status, *result = self._answers.get(timeout=PATIENCE_S).split()
        except queue.Empty:
            status, result = f"silent for {PATIENCE_S} s", []
        if status == "error":
            raise RefusedError(" ".join(result))
        if status != "ok":
            self.kill()
            raise AssertionError(f"on {words[0]}, the program was {status} {' '.join(result)}")
        return result

    def send(self, topic, partition, pairs):
        words = (f"{key}:{value}" for key, value in pairs)
        return [int(offset) for offset in self("send", topic, partition, *words)]

    def poll(self):
        fields = (word.split(":") for word in self("poll"))
        return [(int(index), int(offset), key, value) for index, offset, key, value in fields]

    def reset(self):
        """Leave nothing of one test for the next."""
        try:
            if self.reader:
                self.reader.stop()
            if self.is_alive:
                self("close")
        except RefusedError:  # A fenced producer may refuse even this.
            self.kill()

    def kill(self):
        if self.is_alive:
            self.is_alive = False
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _read(self):
        with self._process.stdout as lines:
            for line in lines:
                self._answers.put(line)
        self._answers.put("gone")


class Reader(threading.Thread):
    """A program's consumer, polled all the time, as some clients need to take part in a group."""

    def __init__(self, program, topic, group, isolation="read_uncommitted", *protocol):
        super().__init__(daemon=True)
        self.program = program
        self._records, self._error = [], None
        self._stopping = threading.Event()
        program("consumer", topic, group, isolation, *protocol)
        program.reader = self
        self.start()

    def run(self):
        try:
            while not self._stopping.is_set():
                self._records += self.program.poll()
        except Exception as error:
            self._error = error

    @property
    def records(self):
        if self._error:
            raise self._error
        return list(self._records)

    def stop(self):
        """Stop polling, which frees the program for other commands."""
        self._stopping.set()
        self.join()
        self.program.reader = None
        return self.records
