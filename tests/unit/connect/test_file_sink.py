import errno
import os
from contextlib import closing

import pytest

from kafkalite.connect import Schema, SinkRecord
from kafkalite.connect._connectors.file import FileSink
from kafkalite.connect._connectors.file import sink as sink_module
from kafkalite.connect._context import Context


def opened(path):
    sink = FileSink(FileSink.settings_class()(file=str(path)), Context("test"))
    sink.open()
    return closing(sink)


def write(sink, *values):
    sink.write([SinkRecord("t", value) for value in values])


def test_values_are_written_as_java_writes_them(tmp_path):
    with opened(path := tmp_path / "out") as sink:
        write(sink, "é", None, 1.5, {"a": [1, True]}, b"raw")
        sink.write([SinkRecord("t", {"id": 1}, Schema.struct({"id": Schema("int32")}))])
        sink.flush({})
    assert path.read_text() == "é\nnull\n1.5\n{a=[1, true]}\nraw\nStruct{id=1}\n"
    assert os.listdir(tmp_path) == ["out"]


def test_a_crashs_half_line_is_removed(tmp_path):
    with opened(path := tmp_path / "out") as sink:
        write(sink, "one", "two")
    os.truncate(path, 6)
    with opened(path) as sink:
        write(sink, "two")
    assert path.read_text() == "one\ntwo\n"


def test_somebody_elses_last_line_is_kept(tmp_path):
    (path := tmp_path / "out").write_text("mine")
    with opened(path) as sink:
        write(sink, "one")
    assert path.read_text() == "mine\none\n"


def test_a_full_disk_leaves_no_half_line(tmp_path, monkeypatch):
    def fill(descriptor, data, real=os.write):
        real(descriptor, data[:2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with opened(path := tmp_path / "out") as sink:
        write(sink, "one")
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", fill)
            with pytest.raises(OSError, match="No space"):
                write(sink, "two")
    assert path.read_text() == "one\n"


def test_no_offset_is_released_after_a_failed_sync(tmp_path, monkeypatch):
    def fail(descriptor):
        monkeypatch.undo()
        raise OSError(errno.EIO, "Input/output error")

    with opened(tmp_path / "out") as sink:
        write(sink, "one")
        monkeypatch.setattr(sink_module, "sync_descriptor", fail)
        for _ in range(2):
            with pytest.raises(OSError, match="Input/output"):
                sink.flush({("t", 0): 1})


def test_a_rotated_file_is_made_anew(tmp_path):
    with opened(path := tmp_path / "out") as sink:
        write(sink, "one")
        old = path.rename(tmp_path / "out.1")
        write(sink, "two")
    assert (old.read_text(), path.read_text()) == ("one\n", "two\n")
