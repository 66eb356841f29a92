"""Porcupine and etcd's Raft, as programs that answer a line of JSON with a line."""

import json
import subprocess
from pathlib import Path

from tests.support import go


def ask(program, questions):
    directory = go.programs("raft-judges", Path(__file__).with_name("go"))
    text = "".join(f"{json.dumps(each)}\n" for each in questions)
    answers = subprocess.check_output([directory / program], input=text, text=True, timeout=150)
    return [json.loads(line) for line in answers.splitlines()]
