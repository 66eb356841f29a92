"""kcat is a command, not a library, so each producer and consumer here is a run of it."""

import json
import queue
import re
import subprocess
import sys
import threading
import time

from contract import serve

# kcat reads its input in blocks, and looks for acknowledgements only after a line. It skips lines
# that are empty.
NUDGE = "\n" * 2048


class Run:
    """The lines of one of its outputs arrive in `lines`, and then None."""

    def __init__(self, command, output):
        pipes = {"stdin": subprocess.PIPE, output: subprocess.PIPE}
        self.process = subprocess.Popen(command, text=True, **pipes)
        self.lines = queue.SimpleQueue()
        threading.Thread(target=self._read, args=[getattr(self.process, output)]).start()

    def _read(self, stream):
        for line in stream:
            self.lines.put(line)
        self.lines.put(None)

    def write(self, text):
        self.process.stdin.write(text)
        self.process.stdin.flush()

    def finish(self):
        self.process.stdin.close()
        output = "".join(iter(self.lines.get, None))
        print(output, file=sys.stderr)
        if self.process.wait():
            raise RuntimeError(output)
        return output


class Client:
    def __init__(self, bootstrap):
        # -m also limits a commit, and its default of 5 s is too short for a failover.
        self._kcat = ["kcat", "-b", bootstrap, "-m", "50"]
        self._options = self._transaction = self._consumer = None
        self._is_transactional = False

    def version(self):
        text = subprocess.check_output(["kcat", "-V"], text=True)
        own, library = re.search(r"Version (\S+).*librdkafka (\S+)", text).groups()
        return [own, f"(librdkafka {library})"]

    def producer(self, codec, transactional_id=None):
        self._options = ["-z", codec, "-X", "enable.idempotence=true"]
        self._is_transactional = bool(transactional_id)
        if transactional_id:
            self._options += ["-X", f"transactional.id={transactional_id}"]

    def send(self, topic, partition, *pairs):
        # Without -E it gives up as soon as it has no open connection.
        options = ["-P", "-E", "-vvv", "-K:", "-H", "from=test", "-t", topic, "-p", str(partition)]
        run = self._transaction or Run([*self._kcat, *options, *self._options], "stderr")
        run.write("".join(f"{pair}\n" for pair in pairs))
        if self._is_transactional:
            # A transaction lasts as long as the run, so there are no offsets to give yet.
            self._transaction = run
            run.write(NUDGE)
            return None
        return re.findall(r"Message delivered .*\(offset (-?\d+)\)", run.finish())

    def begin(self):
        """It begins one when it starts."""

    def commit(self):
        run, self._transaction = self._transaction, None
        run.finish()

    def abort(self):
        self._transaction.process.terminate()
        self.commit()  # After a signal, the end of the input aborts.

    def consumer(self, topic, group, isolation):
        settings = {
            "isolation.level": isolation,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 100,
            "check.crcs": "true",
            "heartbeat.interval.ms": 200,
            "fetch.wait.max.ms": 100,
        }
        options = ["-E", "-u", "-f", "%p:%o:%k:%s\n", *(f"-X{k}={v}" for k, v in settings.items())]
        self._consumer = Run([*self._kcat, *options, "-G", group, topic], "stdout")

    def poll(self):
        time.sleep(0.05)
        lines = [self._consumer.lines.get() for _ in range(self._consumer.lines.qsize())]
        if None in lines:
            raise RuntimeError("kcat has exited")
        return [line.strip() for line in lines]

    def commit_offset(self, _topic, _partition, _offset):
        """It commits what it has printed."""

    def close(self):
        runs, self._transaction, self._consumer = (self._transaction, self._consumer), None, None
        for run in filter(None, runs):
            run.process.terminate()
            run.process.stdin.close()
            run.process.wait()

    def describe_topic(self, topic):
        listed = json.loads(subprocess.check_output([*self._kcat, "-L", "-J", "-t", topic]))
        return [f"{p['partition']}:{p['leader']}" for p in listed["topics"][0]["partitions"]]


serve(Client)
