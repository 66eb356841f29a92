from kafkalite.local.logs import Logs


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_entries_are_merged_by_time_and_keep_their_tracebacks(tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    a.write_text("[2025-01-01 00:00:01,000] ERROR one\n  | why\n[2025-01-01 00:00:03,000] three\n")
    b.write_text('{"time": "2025-01-01T00:00:02.000+00:00"}\n')
    assert [line.server for line in Logs({"a": a, "b": b}).read()] == ["a", "a", "b", "a"]


def test_no_line_is_cut_lost_or_repeated_when_a_log_is_rotated(tmp_path):
    path = tmp_path / "server.log"
    logs = Logs({"a": path})

    def read():
        return [line.text for line in logs.read()]

    assert read() == []
    append(path, "one\ntw")
    assert read() == ["one"]
    append(path, "o\n")
    path.rename(tmp_path / "server.log.1")
    append(path, "three\n")
    assert read() == ["two", "three"]
    assert read() == []


def test_a_log_that_has_just_been_rotated_still_has_its_last_lines(tmp_path):
    append(tmp_path / "server.log.1", "one\n")
    append(tmp_path / "server.log", "two\n")
    logs = Logs({"a": tmp_path / "server.log"})
    assert [line.text for line in logs.read()] == ["one", "two"]
    assert logs.read() == []
