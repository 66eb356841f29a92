"""The files with which users name partitions and offsets."""

import click
import pytest

from kafkalite_cli.consumer_groups.offset_files import format_plan, read_plan
from kafkalite_cli.delete_records import read_offsets


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return tmp_path / "file"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_offsets_are_read_as_windows_saves_them(file, encoding):
    text = '{"version": 1,\r\n"partitions": [{"topic": "t", "partition": "1", "offset": -1}]}\r\n'
    assert read_offsets(file(text, encoding)) == {("t", 1): -1}


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ('{"topic": "t", "partition": 0}', "t-0: offset must be a whole number .* is missing"),
        ('{"topic": "t", "partition": 0, "offset": 1.5}', "offset must be .* not 1.5"),
        ('{"topic": "t", "partition": 0, "offset": -2}', "from -1 up, not -2"),
        ('{"topic": "t", "partition": true, "offset": 1}', "entry 1: partition must be"),
        ('{"partition": 0, "offset": 1}', "entry 1: topic must be a name"),
        ('{"topic": "t", "partition": 0, "offset": 1, "offset": 9}', '"offset" is listed twice'),
        (", ".join(['{"topic": "t", "partition": 0, "offset": 1}'] * 2), "t-0 is listed twice"),
        ("\n{'topic': 't'}", "is not JSON: .* line 2"),
        ("", "lists no partitions"),
    ],
)
def test_doubtful_offsets_are_refused(file, entries, problem):
    with pytest.raises(click.ClickException, match=problem):
        read_offsets(file(f'{{"partitions": [{entries}]}}'))


@pytest.mark.parametrize(
    "text",
    [
        "t,0,5\nt,1,7",
        "t,0.0,5.0\nt,1.0,7.0\n",
        '\ufeffTopic;Partition;Offset\r\n"t";0;5\r\n;;\r\nt;1;7;\r\n',
        "t\t0\t5\n\nt \t 1\t7\n",
    ],
)
def test_a_plan_is_read_as_spreadsheets_save_it(file, text):
    assert read_plan(file(text)) == {None: {("t", 0): 5, ("t", 1): 7}}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "latin-1"])
def test_a_plan_in_another_encoding_is_refused(file, encoding):
    with pytest.raises(
        click.ClickException, match=r"file is not text in UTF-8\. If it is in UTF-16"
    ):
        read_plan(file("caf\xe9,t,0,5\r\n", encoding))


def test_offsets_in_latin_1_are_refused(file):
    with pytest.raises(click.ClickException, match="file is not text in UTF-8"):
        read_offsets(file('{"note": "caf\xe9", "partitions": []}', "latin-1"))


def test_an_exported_plan_reads_back(file):
    plan = {'a,"b"': {("t", 0): 5}, "c;d;e;f;g;h;i;j;k": {("t", 0): 6}}
    assert read_plan(file(format_plan(plan, with_groups=True))) == plan


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("t,0,5\nt,1,1,000", "line 2: write every line as"),
        ("t,0,5\nt,0,6", "line 2: t-0 is listed twice"),
        ("gruop,topic,offset,partition\ng,t,5,0", "'gruop' may hold groups"),
        ("topic,partition,offset\nt,0,1,000", "line 2 has more cells than headings"),
        ("t,0,12.000", "line 1: offset must be"),
        ("t,0,1.2E+07", "line 1: offset must be"),
        ("\n", "lists no partitions"),
    ],
)
def test_a_doubtful_plan_is_refused(file, text, problem):
    with pytest.raises(click.ClickException, match=problem):
        read_plan(file(text))


@pytest.mark.parametrize(
    "text",
    [
        "Offset;Partition;Group;Topic\n20;1;g;t\n",
        "group,topic,partition,offset,note\ng,t,1,20,after the outage\n",
        "sep=;\r\ng;t;1;20\r\n",
        ",g,t,1,20,\n,,,,,\n",
    ],
)
def test_a_spreadsheets_columns_may_be_moved_or_added_to(tmp_path, text):
    (tmp_path / "plan.csv").write_text(text)
    assert read_plan(tmp_path / "plan.csv") == {"g": {("t", 1): 20}}
