import codecs

import javaproperties
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kafkalite.system.properties import (
    PropertiesError,
    Property,
    format_properties,
    read_properties,
)

CLEAN = "# A comment\nbroker.id=1\nlog.dirs=/tmp/günlük\n"
seeded = settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


@pytest.fixture
def read(tmp_path):
    def read(data):
        path = tmp_path / "server.properties"
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_properties(path)

    return read


def values(properties):
    return {key: entry.value for key, entry in properties.items()}


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n  "),
        CLEAN.replace("=", " = "),
        CLEAN.replace("=", ": "),
        CLEAN.replace("=", " "),
        CLEAN.replace("#", "!"),
        CLEAN.replace("ü", "\\u00fc"),
        CLEAN.replace("/tmp", "/t\\\r\n    mp"),
        CLEAN.replace("comment", "comment that ends in \\"),
        CLEAN.encode("utf-8-sig"),
        b"# caf\xe9 \0 \xe2" + CLEAN.encode(),
        codecs.BOM_UTF8 + b"! caf\xe9" + CLEAN.encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, data):
    assert read(data) == {"broker.id": Property("1", 2), "log.dirs": Property("/tmp/günlük", 3)}


def test_the_last_of_a_repeated_key_wins_and_lines_count_continuations(read):
    assert read("a=1\nb=x,\\\n  y\n\na=2\n") == {"a": Property("2", 5), "b": Property("x,y", 2)}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a=1\ndataDir=C:\\users\\me\n", r"line 2: \\u must be followed"),
        ("a=\\ud800\n", "line 1"),
        (CLEAN.encode("iso-8859-1"), "line 3: this setting is not in UTF-8"),
        (b"a=1\ncaf\xe9=1\n", "line 2: this setting is not in UTF-8"),
        (b"a=1\nb=x\\\n# \xe9\n", "line 2: this setting is not in UTF-8"),
        (b"a=\\ud83d\x80", "line 1: this setting is not in UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-16"),
        (CLEAN.encode("utf-16-be"), "UTF-16"),
        (codecs.BOM_UTF16_LE + CLEAN.encode("utf-16-le"), "UTF-16"),
        (codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"), "UTF-16"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(read, data, message):
    with pytest.raises(PropertiesError, match=rf"server\.properties.*{message}"):
        read(data)


def test_a_stray_byte_in_a_comment_does_not_change_a_password(read):
    assert values(read(b"# caf\xe9\n" + "password=sésame".encode())) == {"password": "sésame"}


@pytest.mark.parametrize("data", [b"password=hunter2\xe9", b"hunter2\xe9", b"password=hunter2\0"])
def test_a_refusal_holds_no_secret(read, data):
    with pytest.raises(PropertiesError) as caught:
        read(data)
    assert "hunter2" not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PropertiesError, match=r"absent\.properties: No such file"):
        read_properties(tmp_path / "absent.properties")


@seeded
@given(st.lists(st.sampled_from([*"ab=: \t\f\\\\\n\r#!tnü\u2028\x85", "\\u0e01"])).map("".join))
def test_reading_agrees_with_an_independent_parser(read, text):
    expected = {key: value.strip() for key, value in javaproperties.loads(text).items()}
    assert values(read(text)) == expected


@seeded
@given(st.dictionaries(st.text(), st.text()))
def test_what_is_written_is_ascii_and_reads_back(read, entries):
    text = format_properties(entries)
    assert text.isascii()
    assert javaproperties.loads(text) == entries
    assert values(read(text)) == {key: value.strip() for key, value in entries.items()}
