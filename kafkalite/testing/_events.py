"""One timeline of what a test did to the cluster, and of what the brokers logged."""

import re
from datetime import datetime
from pathlib import Path

_RECENT = 60
_LOG_LINE = re.compile(r"^\[(\d{4}-\d\d-\d\d [\d:,]{12})\] (?:INFO )?(.*)$", re.MULTILINE)


class Timeline:
    def __init__(self, cluster_directory: Path) -> None:
        self._directory = cluster_directory
        self._actions: list[tuple[str, str, str]] = []

    def note(self, action: str) -> None:
        self._actions.append((f"{datetime.now():%Y-%m-%d %H:%M:%S,%f}"[:-3], "test", action))

    def lines(self) -> list[str]:
        events = list(self._actions)
        for log in sorted(self._directory.glob("broker-*/server.log")):
            text = log.read_bytes().decode(errors="replace")
            source = log.parent.name.replace("-", " ")
            events += [(time, source, message) for time, message in _LOG_LINE.findall(text)]
        events.sort(key=lambda event: event[0])
        return [f"{time[11:]}  {source:<9} {message}" for time, source, message in events]

    def report(self) -> str:
        return "\n".join(["Recent events in the Kafka cluster:", *self.lines()[-_RECENT:]])
