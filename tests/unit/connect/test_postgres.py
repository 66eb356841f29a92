"""The parts of change capture that need no server. The rest is in tests/compat/connect."""

import random
from datetime import date, timedelta
from decimal import Decimal

import pytest

from kafkalite.connect import ConfigError
from kafkalite.connect._connectors.postgres import literals
from kafkalite.connect._connectors.postgres.progress import Cursor, Followed, Progress
from kafkalite.connect._connectors.postgres.settings import PostgresSettings

LOGIN = {
    "database.hostname": "127.0.0.1",
    "database.user": "u",
    "database.dbname": "d",
    "topic.prefix": "shop",
}


def test_dates_agree_with_pythons_and_go_on_past_its_years():
    rng = random.Random(1)
    for _ in range(500):
        day = rng.randrange(-719_162, 2_932_897)
        text = (date(1970, 1, 1) + timedelta(day)).isoformat()
        assert (literals.days(text), literals.iso_date(day)) == (day, text)
    assert literals.days("0001-12-31 BC") == literals.days("0001-01-01") - 1
    assert literals.days("10000-01-01") == literals.days("9999-12-31") + 1
    assert literals.days("4714-11-24 BC") == -2_440_588  # the first Julian day
    assert literals.iso_date(-2_440_588) == "-4713-11-24"


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (literals.copy_row, "\\N\t\\\\N\ta\\tb\\\\n\t", [None, "\\N", "a\tb\\n", ""]),
        (literals.timestamp_micros, "1969-12-31 23:59:59.9999", -100),
        (literals.iso_timestamp, "0001-01-01 00:00:00.5 BC", "0000-01-01T00:00:00.5Z"),
        (literals.iso_interval, "-1 years +2 days -01:00:10", "P-1Y0M2DT-1H0M-10S"),
        (literals.variable_decimal, "-1.280", {"scale": 2, "value": b"\x80"}),
        (lambda text: literals.money(text, 2), "(1.234,50 kr)", Decimal("-1234.50")),
        (literals.array, '{NULL,"NULL","",a b}', [None, "NULL", "", "a b"]),
    ],
)
def test_printed_values(parse, text, value):
    assert parse(text) == value


def test_an_offset_keeps_all_of_the_progress():
    tables = {5: Followed(5, 77), 6: Followed(4, 0)}
    progress = Progress(100, 9, 120, 3, 1, tables, Cursor(6, 78, 16, "(2,40)"), 8, "123:1")
    assert Progress.from_offset(progress.offset()) == progress


def test_debeziums_unfinished_snapshot_is_no_place_in_the_log():
    offset = {"lsn": 50, "txId": 7, "snapshot": "INITIAL", "snapshot_completed": False}
    progress = Progress.from_offset(offset)
    assert (progress.commit_lsn, progress.slot_may_reach, progress.tables) == (0, 0, {})


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("plugin.name", "decoderbufs", "pgoutput"),
        ("slot.name", "Shop-1", "small letters"),
        ("table.include.list", "public.(", "not a regular expression"),
        ("column.mask.with.x.chars", "public.t.c", "must end in a length"),
        ("message.key.columns", "public.t", "SCHEMA.TABLE:COLUMN"),
        ("signal.data.collection", "public.signals", "not supported"),
        ("offset.mismatch.strategy", "no_validation", "trust_offset"),
    ],
)
def test_a_bad_setting_is_refused_with_what_is_allowed(key, value, words):
    with pytest.raises(ConfigError, match=f"{key}: .*{words}"):
        PostgresSettings.parse(LOGIN | {key: value})


def test_lists_match_whole_names_in_any_case():
    settings = PostgresSettings.parse(LOGIN | {"table.include.list": r"public.a{1\,2}, S\.t.*"})
    names = [("public", "aa"), ("public", "aaa"), ("s", "top"), ("xs", "top")]
    assert [settings.includes(*name) for name in names] == [True, False, True, False]
