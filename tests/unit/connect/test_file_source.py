"""The file source, against a script of what happens to its file while it waits or is stopped."""

import os
import random
import shutil
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from kafkalite.connect import BadRecord, ConnectError, SourceContext, TaskStopped
from kafkalite.connect._connectors.file import FileSource
from kafkalite.connect._connectors.file import source as source_module


class Reader(SourceContext):
    """Each `run` is a task's life. Its steps are taken one at a wait, and then it stops."""

    flush = None

    def __init__(self, path, directories=None, **settings):
        super().__init__("test", directories=directories)
        self.config = {"file": str(path), "topic": "t"} | settings
        self.stored, self.lines, self.steps = None, [], []

    def offset(self, partition):
        return self.stored

    def topic_for(self, record):
        return record.topic

    def settled_ends(self, topic):
        return {(topic, 0): len(self.lines)}

    def consumer(self):
        records = [SimpleNamespace(partition=0, value=line.encode()) for line in self.lines]
        return MagicMock(read=lambda topic: records)

    def wait(self, seconds, readable=None):
        if not seconds:
            return
        if not self.steps:
            raise TaskStopped
        self.steps.pop(0)()

    def run(self, *steps, batches=None):
        self.steps = list(steps)
        reading = FileSource(FileSource.settings_class().parse(self.config), self).read()
        try:
            for count, batch in enumerate(reading, 1):
                self.lines += [record.value for record in batch.records]
                self.stored = batch.offset
                if count == batches:
                    reading.close()
        except TaskStopped:
            pass
        return self.lines


def append(path, text):
    with open(path, "ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


def rotate(path, copies=False):
    """As logrotate does it."""
    for number in range(len(list(path.parent.iterdir())) - 1, 0, -1):
        os.rename(f"{path}.{number}", f"{path}.{number + 1}")
    (shutil.copy if copies else os.rename)(path, f"{path}.1")
    path.write_bytes(b"")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "app.log"


@pytest.mark.parametrize(
    "data",
    [
        b"a\n\nb\n",
        b"a\r\n\r\nb\r\n",
        b"\xef\xbb\xbfa\r\n\r\nb\r\n",
        b"a\r\rb\rhalf",
        b"a\n\nb\nhalf",
    ],
)
def test_every_way_of_saving_lines(path, data):
    path.write_bytes(data)
    assert Reader(path).run() == ["a", "", "b"]


def test_only_line_endings_end_a_line(path):
    append(path, line := "a\x0b\x0c\x1c\x85\u2028b")
    assert Reader(path).run(lambda: append(path, "\n")) == [line]


def test_half_a_line_waits_even_inside_a_character_or_its_ending(path):
    steps = [lambda byte=byte: append(path, bytes([byte])) for byte in "é€\r\nb\n".encode()]
    assert Reader(path).run(*steps) == ["é€", "b"]


def test_a_restart_after_text_that_is_not_ascii(path):
    append(path, "żółć\n日本語\nthird\n")
    reader = Reader(path, **{"batch.size": "2"})
    assert reader.run(batches=1) == ["żółć", "日本語"]
    assert reader.stored["position"] == 19
    assert reader.run() == ["żółć", "日本語", "third"]


def test_javas_position_in_characters_repeats_no_line(path):
    append(path, "日本語\r\n😀\nżółć\nnext\n")
    reader = Reader(path)
    reader.lines, reader.stored = ["日本語", "😀", "żółć"], {"position": 5 + 3 + 5}
    assert reader.run() == ["日本語", "😀", "żółć", "next"]


def test_a_position_that_the_topic_does_not_bear_out_skips_nothing(path):
    append(path, "first\nżółć\nthird\n")
    reader = Reader(path)
    reader.lines, reader.stored = ["first"], {"position": len("first\nżółć\n")}
    assert reader.run() == ["first", "żółć", "third"]


def test_a_rotated_file_is_read_until_its_writer_moves_on(path):
    append(path, "1\n")
    steps = lambda: rotate(path), lambda: append(f"{path}.1", "2\n3"), lambda: append(path, "4\n")
    assert Reader(path).run(*steps) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("is_running", [True, False])
def test_a_truncated_file_that_has_grown_past_the_position(path, is_running):
    append(path, "old\n")
    reader = Reader(path)
    if not is_running:
        reader.run()
        path.write_text("new and longer\n")
    assert reader.run(lambda: path.write_text("new and longer\n")) == ["old", "new and longer"]


def test_a_new_file_with_the_same_first_line(path):
    append(path, "header\n")
    reader = Reader(path)
    reader.run()
    rotate(path)
    append(path, "header\nrow\n")
    assert reader.run() == ["header", "header", "row"]


@pytest.mark.parametrize("is_running", [True, False])
def test_a_file_that_an_editor_has_saved_anew_is_not_read_again(path, is_running):
    def save():
        append(draft := path.with_name("draft"), "1\n2\n")
        draft.replace(path)

    append(path, "1\n")
    reader = Reader(path)
    if not is_running:
        reader.run()
        save()
    assert reader.run(save) == ["1", "2"]


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_every_line_once_through_rotations_and_restarts(path, seed, copies):
    chance, written = random.Random(seed), []

    def change():
        for _ in range(chance.randrange(4)):
            if chance.random() < 0.3:
                rotate(path, copies)
            else:
                written.append(f"{len(written)} é" * chance.randrange(1, 4))
                append(path, written[-1] + "\n")

    append(path, "first\n")
    reader = Reader(path, **{"batch.size": "2"})
    reader.run()
    for _ in range(8):
        change()
        reader.run(*[change] * chance.randrange(3), batches=chance.choice([None, 1, 2]))
    assert reader.run() == ["first", *written]


def test_text_in_another_encoding_is_named_and_not_mangled(path):
    path.write_bytes(b"good\ncaf\xe9\n")
    reader = Reader(path)
    with pytest.raises(BadRecord, match=r"line at byte 5 .* file.encoding"):
        reader.run()
    assert reader.lines == ["good"]
    reader.config["file.encoding"] = "cp1252"
    assert reader.run() == ["good", "café"]


def test_utf16_is_named(path):
    path.write_text("a\nb\n", encoding="utf-16")
    with pytest.raises(ConnectError, match="is in UTF-16"):
        Reader(path).run()


def test_a_long_line_and_the_limit(path, monkeypatch):
    monkeypatch.setattr(source_module, "MAX_LINE", 2**20)
    append(path, "x" * 600_000 + "\n" + "y" * 2**21)
    reader = Reader(path)
    with pytest.raises(ConnectError, match=r"byte 600001 .* over 1 MiB"):
        reader.run()
    assert reader.lines == ["x" * 600_000]


def test_a_link_that_appears_later_leads_nowhere(tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    append(tmp_path / "private", "secret\n")
    reader = Reader(allowed / "in", directories=[allowed])
    with pytest.raises(ConnectError, match="outside the directories"):
        reader.run(lambda: (allowed / "in").symlink_to(tmp_path / "private"))
    assert reader.lines == []


def test_an_offset_whose_position_alone_was_edited_is_refused(path):
    append(path, "1\n2\n")
    reader = Reader(path)
    reader.run()
    source = FileSource(FileSource.settings_class().parse(reader.config), reader)
    source.check_offset({"filename": str(path)}, reader.stored)
    with pytest.raises(ValueError, match="Give only a 'position'"):
        source.check_offset({"filename": str(path)}, reader.stored | {"position": 2})


def test_a_last_line_with_no_ending_is_pointed_out(path):
    append(path, "1\nlast")
    reader = Reader(path)
    (warning,) = FileSource(FileSource.settings_class().parse(reader.config), reader).check()
    assert (warning.is_warning, "no line feed" in warning.message) == (True, True)
    assert (reader.run(), reader.figures) == (["1"], {"unfinished_line_bytes": 4})


def test_a_sinks_file_with_the_same_lines_is_not_taken_for_a_rotated_copy(path):
    output = path.with_name("app.sink.log")
    for file in path, output:
        append(file, "1\n")
    steps = lambda: path.write_text(""), lambda: append(output, "x\n"), lambda: append(path, "2\n")
    assert Reader(path).run(*steps) == ["1", "2"]


def test_a_neighbour_with_a_number_is_no_part_of_a_rotation(path):
    def change():
        os.rename(path, f"{path}.1")
        os.utime(f"{path}.1", (0, 0))
        append(path.with_name("app-2.log"), "another program's\n")
        append(path, "2\n")

    append(path, "1\n")
    assert Reader(path).run(change) == ["1", "2"]
