"""A JDBC URL is translated, or refused in words that show no password."""

from kafkalite.connect._connectors.jdbc.urls import parse_url
from tests.fuzz.choices import Choices

_URLS = [
    b"jdbc:postgresql://a:5432,[::1]/shop?ssl=true&connectTimeout=5&password=hunter2",
    b"jdbc:mariadb://db.example:3306/sh%6Fp?sslMode=trust&serverTimezone=UTC&password=hunter2",
    b"jdbc:mysql://me:hunter2@db/shop",
    b"jdbc:sqlite:file:///tmp/a%20b.db?busy_timeout=10&journal_mode=wal",
]


def check(data):
    choices = Choices(data)
    url = bytes(choices.damage(choices.pick(_URLS))).decode(errors="replace")
    try:
        shown = repr(parse_url(url, {}))
    except ValueError as error:
        shown = str(error)
        assert shown.endswith("."), "the message is not one of ours"
    assert "hunter2" not in shown
