"""Times and durations in flags."""

import pytest

from kafkalite_cli.shared.times import duration_ms, instant_ms, timestamp_ms

DAY = 86_400_000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1970-01-02T00:00:00.007", DAY + 7),
        ("1970-01-02T03:00:00.000+03:00", DAY),
        ("1970-01-02", DAY),
        ("1970-1-2", DAY),
        (" 1970-1-2 ", DAY),
        ("1970-1-2 0:1", DAY + 60_000),
        ("1970-1-2t3:0:0.5+3:00", DAY + 500),
        ("1970-01-02T00:00:01,5z", DAY + 1500),
    ],
)
def test_a_date_is_read_padded_or_not(text, expected):
    assert instant_ms(text) == timestamp_ms(text) == expected


def test_digits_are_a_timestamp():
    assert timestamp_ms("1738315800000") == 1738315800000


def test_durations():
    assert duration_ms("P1DT2H3M4.5S") == 93_784_500
    assert duration_ms("pt15m") == 900_000


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (instant_ms, "20250131"),
        (instant_ms, "1/2/2025"),
        (instant_ms, "25-1-2"),
        (instant_ms, "2025-01-31+03:00"),
        (instant_ms, "2025-01-31 09.30"),
        (timestamp_ms, "2025-2-30"),
        (duration_ms, "P1M"),
        (duration_ms, "PT"),
    ],
)
def test_a_doubtful_time_is_refused(read, text):
    with pytest.raises(ValueError, match="such as"):
        read(text)
