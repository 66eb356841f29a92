"""Kafka's tools and our commands behind one interface, which takes our command lines."""

import contextlib
import re
import shlex
import subprocess
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple

from tests.support.apache_kafka import jvm
from tests.support.in_process import Shell

MAIN_CLASSES = {
    "kl-acls": "kafka.admin.AclCommand",
    "kl-configs": "kafka.admin.ConfigCommand",
    "kl-console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "kl-console-producer": "kafka.tools.ConsoleProducer",
    "kl-consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "kl-consumer-perf-test": "org.apache.kafka.tools.ConsumerPerformance",
    "kl-delete-records": "org.apache.kafka.tools.DeleteRecordsCommand",
    "kl-dump-log": "kafka.tools.DumpLogSegments",
    "kl-get-offsets": "org.apache.kafka.tools.GetOffsetShell",
    "kl-leader-election": "org.apache.kafka.tools.LeaderElectionCommand",
    "kl-log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "kl-producer-perf-test": "org.apache.kafka.tools.ProducerPerformance",
    "kl-reassign-partitions": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    "kl-topics": "org.apache.kafka.tools.TopicCommand",
}

_LOG_LINE = re.compile(r"^\[\d{4}-[^]]*\] WARN .*\n", re.MULTILINE)


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str


def our_command(line, input):
    result = Shell().attempt(line, input)
    return Outcome(result.exit_code, _text(result.stdout_bytes), _text(result.stderr_bytes))


class KafkaTools:
    def __init__(self):
        self._process = None

    def __call__(self, line, input):
        name, *arguments = shlex.split(line)
        fields = [input, MAIN_CLASSES[name].encode(), *(each.encode() for each in arguments)]
        if not self._process:
            command = jvm.tool_command(str(Path(__file__).with_name("ToolRunner.java")))
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            self._process.stdin.write(b" ".join(map(b64encode, fields)) + b"\n")
            self._process.stdin.flush()
            status, stdout, stderr = self._process.stdout.readline().split(b" ")
        except BaseException:
            self.close()  # After a timeout, the late answer must not go to the next test.
            raise
        stderr = _LOG_LINE.sub("", _text(b64decode(stderr)))
        return Outcome(int(status), _text(b64decode(stdout)), stderr)

    def close(self):
        if process := self._process:
            self._process = None
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()


def _text(data):
    return data.decode(errors="surrogateescape")
