"""The names of files and folders."""

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple

from kafkalite.connect import DataError

# HDFS takes 255 bytes in one step of a path, and S3 takes 1,024 in the whole.
MAX_STEP_BYTES = 255
MAX_PATH_BYTES = 1024
_ORIGIN_BYTES = 6
_LAST_OFFSET = 10**12


class Name(NamedTuple):
    """A file. Its `origin` tells a topic from an earlier one of the same name."""

    topic: str
    folder: str  # the whole path, from `topics.dir` on
    partition: int
    first: int
    last: int | None
    origin: str = ""


def digest(text: str, size: int = _ORIGIN_BYTES) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[: 2 * size]


def check_steps(path: str, forbidden: str) -> None:
    """For paths that settings give. Raises `ValueError`."""
    for step in path.split("/"):
        if step in ("", ".", ".."):
            raise ValueError(f"A folder cannot be called {step!r}.")
        if found := re.search(f"[\0-\x1f\x7f{forbidden}]", step):
            raise ValueError(f"A name in this store cannot contain {found[0]!r}.")


@dataclass(frozen=True)
class Names:
    root: str
    delimiter: str
    width: int
    has_last: bool  # HDFS's names end with the last offset.
    forbidden: str  # characters that the store does not take

    def escape(self, text: str) -> str:
        """One step of a path, whatever `text` is. Hive and Spark undo this."""
        if text in (".", ".."):
            return "%2E" * len(text)
        unsafe = f"[\0-\x1f\x7f/\\\\%{self.forbidden}]"
        return re.sub(unsafe, lambda found: f"%{ord(found[0]):02X}", text)

    def of_topic(self, topic: str) -> str:
        return f"{self.root}/{self.escape(topic)}".removeprefix("/")

    def folder(self, topic: str, steps: str) -> str:
        """Raises `DataError` if no file could be stored there."""
        folder = f"{self.of_topic(topic)}/{steps}"
        longest = Name(topic, folder, 99_999, _LAST_OFFSET, _LAST_OFFSET, digest(""))
        path = self.path(longest, ".headers.snappy.parquet").encode()
        if not topic:
            raise DataError("its topic has no name")
        if len(path) > MAX_PATH_BYTES or max(map(len, path.split(b"/"))) > MAX_STEP_BYTES:
            raise DataError(
                f"its file's name would be too long: a path may have {MAX_PATH_BYTES:,} bytes, "
                f"and each step of it {MAX_STEP_BYTES}"
            )
        return folder

    def path(self, name: Name, extension: str) -> str:
        offsets = [f"{at:0{self.width}}" for at in (name.first, name.last)[: 1 + self.has_last]]
        stem = self.delimiter.join([self.escape(name.topic), str(name.partition), *offsets])
        return f"{name.folder}/{stem}{name.origin and '.'}{name.origin}{extension}"

    def pattern(self, topic: str) -> re.Pattern[str]:
        """Its groups are those of `path`."""
        delimiter = re.escape(self.delimiter)
        last = f"{delimiter}(?P<last>[0-9]+)" if self.has_last else "(?P<last>)"
        return re.compile(
            f"(?P<folder>.*)/{re.escape(self.escape(topic))}{delimiter}(?P<partition>[0-9]+)"
            f"{delimiter}(?P<first>[0-9]+){last}"
            rf"(?:\.(?P<origin>[0-9a-f]{{{2 * _ORIGIN_BYTES}}}))?(?P<extension>\..*)?"
        )
