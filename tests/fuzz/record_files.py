"""A file for kl-records gives records that a producer takes, or is refused in one line.

Whatever is shown of their values has no invisible character, and finds the record again.
"""

from kafkalite.client import Record
from kafkalite.records import formats
from kafkalite.records.query import Query, selector
from kafkalite_cli.records import files
from kafkalite_cli.records.files.layout import Layout
from kafkalite_cli.records.files.lines import BadLine
from tests.fuzz.choices import Choices
from tests.support.mixed_records import mixed_records

_SAMPLES = [
    *(output.start + output.encode(list(mixed_records(3)), 3) for output in files.OUTPUTS.values()),
    b'Title,,\n\nid;at;note\n1;2025-01-31;"a\nb"\n2;1738324800;\n',
    b"id,at,note\n,s,\na,1738324800,x\nTotal,,1\n",
    b'{"id": 1, "at": "2025-01-31", "note": "\\ud83d\\ude00"}\n{"id": null, "at": 1738324800.5}\n',
]
_VALUES = [b'{"a": ["\\u00e9\\n", 1.0]}', b"\x82\xa1a\x92\x01\xc4\x01\xff\x02\xc0", bytes(8)]


def check(data):
    choices = Choices(data)
    _check_showing(choices)
    layout = Layout(
        choices.pick(list(files.READERS)),
        encoding=choices.pick([None, None, None, "utf-16", "cp1252"]),
        key_column=choices.pick([None, "id"]),
        value_column=choices.pick([None, None, "note"]),
        timestamp_column=choices.pick([None, "at"]),
        header_line=choices.pick([None, None, None, 1, 3]),
        totals_and_units=choices.pick([None, "skip"]),
    )
    contents = data if choices.one_in(5) else bytes(choices.damage(choices.pick(_SAMPLES)))
    whole = _outcome([contents], layout)
    if not layout.encoding:  # whose error is somewhere in a block
        assert (
            _outcome([contents[at : at + 9] for at in range(0, len(contents), 9)], layout) == whole
        )


def _outcome(blocks, layout):
    rows, refusal = [], ""
    try:
        for chunk in files.read(blocks, layout):
            rows += zip(*chunk[2:-1], strict=True)
    except BadLine as error:
        refusal = str(error)
    assert "\n" not in refusal
    for partition, timestamp, key, value, headers in rows:
        assert partition is None or 0 <= partition < 2**31
        assert timestamp is None or -1 <= timestamp < 2**63
        assert all(isinstance(part, bytes | None) for part in (key, value, *dict(headers).values()))
    return [(*row[:-1], list(row[-1])) for row in rows], refusal


def _check_showing(choices):
    value = bytes(choices.damage(choices.pick(_VALUES)))
    choice = choices.pick(["auto", "auto", *formats.FORMATS])
    text = formats.show(value, choice, size=len(value), limit=10_000).text
    assert text.replace("\n", "").replace("\t", "").isprintable()
    record = Record("t", 0, 0, 0, None, value, (), "CreateTime")
    assert selector(Query("t", value=text, value_format=choice))([record]), (value, choice, text)
