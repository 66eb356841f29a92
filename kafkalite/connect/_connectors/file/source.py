"""Follows a file, and sends each line once it is whole."""

import codecs
import os
from collections.abc import Generator, Iterator
from itertools import repeat

from kafkalite.connect import (
    ConnectError,
    Position,
    Problem,
    Schema,
    Settings,
    Source,
    SourceBatch,
    SourceRecord,
    setting,
)
from kafkalite.connect._connectors.file.following import Cursor, Finder
from kafkalite.connect._connectors.file.opening import check_file, open_allowed
from kafkalite.connect._connectors.file.takeover import after_characters, is_last_sent
from kafkalite.connect._task.settings import topic_name

MAX_LINE = 16 * 1024 * 1024
_CHUNK = 256 * 1024
_PAUSE = 0.1
_STRING = Schema("string")


def _encoding(name: str) -> str:
    try:
        if b"a\r\n".decode(name) == "a\r\n":
            return codecs.lookup(name).name
    except (LookupError, UnicodeError):
        pass
    raise ValueError(f"{name[:50]!r} is not allowed. Use one that extends ASCII, such as cp1252.")


class FileSourceSettings(Settings):
    file: str | None = setting(default=None, doc="The file to read, or else standard input.")
    topic: str = setting(parse=topic_name, doc="The topic to write to.")
    batch_size: int = setting(
        default=2000, at_least=1, at_most=2**31 - 1, doc="The most lines in one batch."
    )
    file_encoding: str = setting(default="utf-8", parse=_encoding, doc="The file's encoding.")


class FileSource(Source[FileSourceSettings]):
    def check(self) -> Iterator[Problem]:
        file = self.settings.file
        yield from (problems := list(check_file(self.context, file, os.R_OK)))
        if file and not problems:
            with open(open_allowed(self.context, file, os.O_RDONLY), "rb") as opened:
                opened.seek(max(0, opened.seek(0, os.SEEK_END) - 1))
                if opened.read(1) not in (b"", b"\n"):
                    message = "Its last line has no line feed, and is not sent until it gets one."
                    yield Problem("file", message, is_warning=True)

    def can_resume(self) -> bool:
        return bool(self.settings.file)

    def check_offset(self, partition: Position, offset: Position | None) -> None:
        if not self.settings.file:
            raise ValueError("Standard input has no offsets.")
        if offset is None:
            return
        if "filename" not in partition:
            raise ValueError("A file's partition has the key 'filename'.")
        if type(position := offset.get("position")) is not int or position < 0:
            raise ValueError("A file's offset has a 'position', in bytes from 0.")
        if "checksum" in offset:
            if cursor := Finder(self.context, self.settings.file).resume(offset):
                cursor.close()
            if not cursor or cursor.position != position:
                raise ValueError("The checksum does not fit that place. Give only a 'position'.")

    def read(self) -> Iterator[SourceBatch]:
        for problem in check_file(self.context, self.settings.file, os.R_OK):
            if not problem.is_warning:
                raise ConnectError(str(problem))
        return self._follow(self.settings.file) if self.settings.file else self._read_input()

    def _follow(self, file: str) -> Iterator[SourceBatch]:
        finder, partition = Finder(self.context, file), {"filename": file}
        offset = self.context.offset(partition)
        if offset and "checksum" not in offset and (ours := self._from_java(file, offset)):
            yield SourceBatch((), partition, offset := ours)
        while True:
            while not (cursor := finder.resume(offset)):
                self.context.figures["waiting_for"] = file
                self.context.wait(5 * _PAUSE)
            self.context.figures.pop("waiting_for", None)
            try:
                if offset and cursor.position != offset.get("position"):
                    yield SourceBatch((), partition, cursor.offset)
                while (yield from self._drain(cursor, partition, is_final=False)):
                    if not (following := finder.successor(cursor)):
                        self.context.wait(_PAUSE)
                        continue
                    try:
                        if not following.position:
                            yield from self._drain(cursor, partition, is_final=True)
                    finally:
                        cursor.close()
                        cursor = following
                offset = cursor.offset
            finally:
                cursor.close()

    def _from_java(self, file: str, offset: Position) -> Position | None:
        """Our offset for it, if its position counts characters and those are not its bytes."""
        position = int(offset.get("position", 0))
        try:
            descriptor = open_allowed(self.context, file, os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            place, line = after_characters(descriptor, position) or (position, "")
            if place == position or not is_last_sent(self.context, self.settings.topic, line):
                return None
            return Cursor(descriptor, place).offset
        finally:
            os.close(descriptor)

    def _drain(
        self, cursor: Cursor, partition: Position, *, is_final: bool
    ) -> Generator[SourceBatch, None, bool]:
        """To the end of the file. Returns False if it has been truncated or rewritten."""
        size = _CHUNK
        while (data := cursor.peek(size)) is not None:
            is_at_end = len(data) < size
            whole = data if is_final and is_at_end else data[: _end_of_lines(data)]
            for lines in self._pieces(whole):
                records = self._records(lines, cursor.position)
                cursor.advance(lines)
                yield SourceBatch(records, partition, cursor.offset)
            if is_at_end:
                if len(data) > len(whole):
                    self.context.figures["unfinished_line_bytes"] = len(data) - len(whole)
                else:
                    self.context.figures.pop("unfinished_line_bytes", None)
                return True
            size = _CHUNK if whole else self._grown(size, cursor.position)
        return False

    def _grown(self, size: int, position: int) -> int:
        if size >= MAX_LINE:
            raise ConnectError(
                f"The line at byte {position} of {self.settings.file or 'standard input'} "
                f"is over {MAX_LINE // 2**20} MiB long."
            )
        return 2 * size

    def _read_input(self) -> Iterator[SourceBatch]:
        data, position, is_over = b"", 0, False
        while not is_over:
            if self.context.wait(60, readable=0):
                data += (more := os.read(0, _CHUNK))
                is_over = not more
                end = len(data) if is_over else _end_of_lines(data)
                for lines in self._pieces(data[:end]):
                    yield SourceBatch(self._records(lines, position))
                    position += len(lines)
                data = data[end:]
                self._grown(len(data), position)

    def _pieces(self, data: bytes) -> Iterator[bytes]:
        """Whole lines, `batch.size` at a time. Beside one that is not text, each comes alone."""
        lines, size = data.splitlines(keepends=True), self.settings.batch_size
        for start in range(0, len(lines), size):
            piece = b"".join(lines[start : start + size])
            try:
                piece.isascii() or piece.decode(self.settings.file_encoding)
            except UnicodeError:
                yield from lines[start : start + size]
            else:
                yield piece

    def _records(self, lines: bytes, position: int) -> list[SourceRecord]:
        name, encoding = self.settings.file or "standard input", self.settings.file_encoding
        if not position:
            if lines.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise ConnectError(f"{name} is in UTF-16. Save it as UTF-8.")
            lines = lines.removeprefix(codecs.BOM_UTF8)
        try:
            text = lines.decode(encoding)
        except UnicodeError:
            cause = f"it is not {encoding} text, so file.encoding may be wrong"
            self.context.reject(f"The line at byte {position} of {name}", cause)
            return []
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        values = text.removesuffix("\n").split("\n")
        return list(map(SourceRecord, repeat(self.settings.topic), values, repeat(_STRING)))


def _end_of_lines(data: bytes) -> int:
    """A carriage return at the very end may be the first half of a line's ending."""
    return max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
