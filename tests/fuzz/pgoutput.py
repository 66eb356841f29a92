"""PostgreSQL's replication messages and printed values are read, or refused with a reason."""

import contextlib
import struct

from kafkalite.connect._connectors.postgres import literals, pgoutput
from kafkalite.connect._connectors.postgres.progress import Progress
from tests.fuzz.choices import Choices

_TEXTS = {
    literals.days: ["2024-02-29", "0044-03-15 BC", "12345-01-01"],
    literals.clock_micros: ["24:00:00", "01:02:03.000456"],
    literals.zoned_clock_micros: ["01:02:03.4+05:30", "00:00:00-01:02:03"],
    literals.timestamp_micros: ["2024-02-29 01:02:03.4", "0044-03-15 01:02:03 BC"],
    literals.iso_timestamp: ["2024-02-29 01:02:03.4+00", "12345-01-01 00:00:00+00"],
    literals.interval_micros: ["1 year -2 mons +3 days -04:05:06.7"],
    literals.iso_interval: ["-1 days +100:00:00.5"],
    literals.decimal: ["-12.340"],
    literals.variable_decimal: ["-12.340", "100"],
    lambda text: literals.money(text, 2): ["-$1,234.50", "(3,00 kr)"],
    literals.bytea: ["\\x00ff"],
    literals.bits: ["100000001"],
    literals.point: ["(1.5,-2e300)"],
    literals.array: ['{a,"b,\\"",NULL}', "[0:1]={1,2}"],
    literals.hstore: ['"a"=>"1", "b\\""=>NULL'],
    literals.copy_row: ["a\\tb\t\\N\t\\\\N"],
}


def _row(choices):
    values = [choices.pick([None, pgoutput.UNCHANGED, "", "№ 1"]) for _ in range(choices.below(4))]
    data = struct.pack("!H", len(values))
    for value in values:
        if isinstance(value, str):
            data += b"t" + struct.pack("!I", len(value.encode())) + value.encode()
        else:
            data += b"n" if value is None else b"u"
    return values, data


def _check_message(choices):
    frame, oid = b"w" + struct.pack("!QQq", 7, 8, 9), struct.pack("!I", 16384)
    (old, old_data), (new, new_data) = _row(choices), _row(choices)
    change, rows = choices.pick(
        [
            (b"I" + oid + b"N" + new_data, (None, new)),
            (b"U" + oid + b"O" + old_data + b"N" + new_data, (old, new)),
            (b"D" + oid + b"K" + old_data, (old, None)),
        ]
    )
    read = pgoutput.decode(frame + change)
    assert (read.lsn, read.oid, (read.old, read.new)) == (7, 16384, rows)
    others = [
        b"B" + bytes(20),
        b"C" + bytes(25),
        b"R" + oid + b"public\0t\0d\0\1" + b"\1id\0" + struct.pack("!Ii", 23, -1),
        b"T" + struct.pack("!IB", 1, 0) + oid,
        b"M\1" + bytes(8) + b"note\0" + struct.pack("!I", 2) + b"hi",
    ]
    whole = choices.pick([*(frame + body for body in [change, *others]), b"k" + bytes(17)])
    assert pgoutput.decode(whole)
    with contextlib.suppress(pgoutput.MalformedMessage):
        pgoutput.decode(bytes(choices.damage(whole)))
    try:
        cut = pgoutput.decode(whole[: choices.below(len(whole))])
    except pgoutput.MalformedMessage:
        return
    raise AssertionError(f"half a message was read as {cut}")


def _check_text(choices):
    parse = choices.pick(list(_TEXTS))
    text = choices.pick(_TEXTS[parse])
    parse(text)
    at = choices.below(len(text) + 1)
    piece = choices.pick(["", "0", "9" * 30, "-", " ", ".", "e", '"', "\\", "{", "Z", "٣"])
    with contextlib.suppress(ValueError):
        parse(text[:at] + piece + text[at + choices.below(3) :])
    with contextlib.suppress(ValueError):
        parse(choices.damage(text.encode()).decode("latin-1"))


def _check_offset(choices):
    keys = ["lsn_commit", "lsn_count", "txId", "tables", "snapshot_row", "server", "snapshot"]
    values = [5, 0, -1, None, True, "", "1:2", "1:2:3,4:5", "1:2:3:4:5", 1.5, "x"]
    offset = {"lsn": 5} | {choices.pick(keys): choices.pick(values) for _ in range(3)}
    try:
        stored = Progress.from_offset(offset).offset()
    except ValueError:
        return
    assert Progress.from_offset(stored).offset() == stored


def check(data):
    choices = Choices(data)
    choices.pick([_check_message, _check_text, _check_text, _check_offset])(choices)
