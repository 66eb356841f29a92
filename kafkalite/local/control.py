"""Commands to a server on this machine, apart from its Kafka port: a line of JSON each way.

The server listens on loopback, and writes its port and a secret to a file that only its user can
read. A Unix socket would need no secret, but its path may have only about 100 characters.
"""

import json
import socket
from pathlib import Path
from typing import Any

from kafkalite.local.errors import ClusterError
from kafkalite.local.ports import HOST


class NoAnswer(ClusterError):
    pass


def send_command(control_file: Path, *command: object, timeout_s: float = 90) -> Any:
    try:
        port, secret = json.loads(control_file.read_text())
        with socket.create_connection((HOST, port), timeout_s) as connection:
            connection.sendall(json.dumps([secret, *command]).encode() + b"\n")
            with connection.makefile("rb") as replies:
                error, result = json.loads(replies.readline())
    except (OSError, ValueError):
        raise NoAnswer(f"The server in {control_file.parent} does not answer.") from None
    if error:
        raise ClusterError(error)
    return result
