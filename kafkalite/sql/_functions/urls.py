"""Functions of URLs."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import SplitResult, quote_plus, unquote, unquote_plus, urlsplit

from kafkalite.sql._functions.definitions import Section
from kafkalite.sql._values.limits import check_length
from kafkalite.system.java.numbers import quoted

section = Section("URLs")
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})")
_NOT_IN_A_URL = re.compile(r'[\x00-\x20"<>\\^`{|}]|' + _BAD_ESCAPE.pattern)
_EXAMPLE = "https://example.com:8443/a%20b?q=ripe%20fig#top"


@section("URL_ENCODE_PARAM(text STRING) -> STRING", fails=True)
def encode(text: str) -> str:
    """A text escaped for a URL's query.

    URL_ENCODE_PARAM('figs & dates') gives "figs+%26+dates"
    """
    check_length(len(text))
    return quote_plus(text, safe="*").replace("~", "%7E")


@section("URL_DECODE_PARAM(text STRING) -> STRING", fails=True)
def decode(text: str) -> str:
    """The reverse of URL_ENCODE_PARAM.

    URL_DECODE_PARAM('figs+%26+dates') gives "figs & dates"
    """
    if _BAD_ESCAPE.search(text):
        raise ValueError(f"{quoted(text)} has a % without two hex digits after it")
    return unquote_plus(text)


def _split(url: str) -> SplitResult:
    if found := _NOT_IN_A_URL.search(url):
        raise ValueError(f"{quoted(url)} is not a URL, because of the {found[0]!r}")
    return urlsplit(url)


def _host(url: SplitResult) -> str | None:
    """As it was written. Python's `hostname` is in lower case."""
    return re.sub(r":\d*$", "", url.netloc.rpartition("@")[2]) or None


def _extractor(part: Callable[[SplitResult], Any]) -> Callable[[str], Any]:
    return lambda url: part(_split(url))


for _name, _type, _part, _result in (
    ("PROTOCOL", "STRING", lambda url: url.scheme or None, '"https"'),
    ("HOST", "STRING", _host, '"example.com"'),
    ("PORT", "INTEGER", lambda url: url.port, "8443"),
    ("PATH", "STRING", lambda url: unquote(url.path), '"/a b"'),
    ("QUERY", "STRING", lambda url: unquote(url.query) or None, '"q=ripe fig"'),
    ("FRAGMENT", "STRING", lambda url: unquote(url.fragment) or None, '"top"'),
):
    section(
        f"URL_EXTRACT_{_name}(url STRING) -> {_type}",
        doc=f"A URL's {_name.lower()}.\nURL_EXTRACT_{_name}('{_EXAMPLE}') gives {_result}",
        fails=True,
    )(_extractor(_part))


@section("URL_EXTRACT_PARAMETER(url STRING, name STRING) -> STRING", fails=True)
def parameter(url: str, name: str) -> str | None:
    """The first value of a parameter in a URL's query, or NULL.

    URL_EXTRACT_PARAMETER('/find?q=figs%26dates&page=2', 'q') gives "figs&dates"
    """
    for entry in _split(url).query.split("&"):
        key, equals, value = entry.partition("=")
        if unquote(key) == name:
            return unquote(value) if equals else None
    return None
