"""The faults in force, kept in files so that they are the same for every broker at every moment.

A broker reads them whenever a fault could apply, so one that was paused or down has missed nothing.
"""

import os
import time
from pathlib import Path
from typing import Literal

import msgspec


class Rule(msgspec.Struct, frozen=True):
    """What to do to the next requests of an API."""

    id: int
    action: Literal["fail", "delay", "drop"]
    api_key: int
    times: int | None
    topic: str | None
    partition: int | None
    broker_id: int | None
    error_code: int = 0
    seconds: float = 0

    def covers(self, topic: str | None, partition: int | None = None) -> bool:
        return self.topic in (None, topic) and self.partition in (None, partition)

    def verdict(self, topic: str | None, partition: int | None) -> int:
        return self.error_code if self.covers(topic, partition) else 0


class Faults(msgspec.Struct):
    rules: list[Rule] = []
    cuts: set[tuple[int, int]] = set()  # a broker, and a port that it cannot reach
    # Ports that no broker hears from until a time on the machine's monotonic clock.
    silent_until: dict[int, float] = {}

    def blocks(self, broker_id: int, port: int) -> bool:
        return (broker_id, port) in self.cuts or time.monotonic() < self.silent_until.get(port, 0)


class FaultBoard:
    """One file with a line for each state so far, and one for each rule with a byte per hit."""

    def __init__(self, cluster_directory: Path) -> None:
        self._directory = cluster_directory / "faults"
        self._directory.mkdir(exist_ok=True)
        self._file = (self._directory / "history").open("a+b", buffering=0)
        self._position = 0
        self._faults = Faults()
        self._final_claims: dict[str, int] = {}

    def close(self) -> None:
        self._file.close()

    def keep_hit_counts(self) -> None:
        """Let `hits` outlive the cluster's directory."""
        self._final_claims = {each.name: each.stat().st_size for each in self._directory.glob("*")}

    def post(self, faults: Faults) -> None:
        self._file.write(msgspec.json.encode(faults) + b"\n")

    def read(self) -> Faults:
        descriptor = self._file.fileno()
        if unread := os.fstat(descriptor).st_size - self._position:
            lines, newline, _ = os.pread(descriptor, unread, self._position).rpartition(b"\n")
            if newline:
                self._position += len(lines) + 1
                self._faults = msgspec.json.decode(lines.rpartition(b"\n")[2], type=Faults)
        return self._faults

    def claim(self, rule: Rule) -> bool:
        """Count a hit, unless `times` is used up. Appends are atomic, so all brokers can count."""
        with (self._directory / str(rule.id)).open("ab", buffering=0) as file:
            file.write(b".")
            return rule.times is None or file.tell() <= rule.times

    def hits(self, rule: Rule) -> int:
        file = self._directory / str(rule.id)
        claims = file.stat().st_size if file.exists() else self._final_claims.get(file.name, 0)
        return claims if rule.times is None else min(claims, rule.times)
