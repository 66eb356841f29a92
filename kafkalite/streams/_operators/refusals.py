"""What a broker would refuse. In a commit that would stop the application, whatever its policy."""

from dataclasses import dataclass

from kafkalite.streams._operators.base import Output

_LEAST_OVERHEAD = 68  # of a batch with one record


@dataclass(frozen=True)
class TopicRules:
    max_message_bytes: int
    is_compacted: bool

    def check(self, output: Output) -> None:
        if self.is_compacted and None in output.keys:
            raise ValueError(f"topic {output.topic} is compacted, so each record needs a key")
        if 2 * max(map(len, filter(None, output.values)), default=0) < self.max_message_bytes:
            return
        for at, (key, value) in enumerate(zip(output.keys, output.values, strict=True)):
            size = _LEAST_OVERHEAD + len(key or b"") + len(value or b"")
            for name, data in output.headers[at] if output.headers else ():
                size += len(name) + len(data or b"")
            if size > self.max_message_bytes:
                raise ValueError(
                    f"the result takes {size} bytes, and topic {output.topic} has "
                    f"max.message.bytes={self.max_message_bytes}"
                )
