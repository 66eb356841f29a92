import msgpack
import pytest

from kafkalite.client import Record
from kafkalite.records.query import Query, selector


def is_match(data=None, headers=(), **terms):
    record = Record("t", 0, 0, 0, None, data, headers, "CreateTime")
    return bool(selector(Query("t", **terms))([record]))


@pytest.mark.parametrize(
    ("data", "term"),
    [
        (b'{"status":"paid"}', '  "status": "paid"'),
        (b'{"status" : "paid","n":[1,2]}', '{ "status": "paid", "n": [ 1,\n 2'),
        (rb'{"city":"Z\u00fcrich \ud83d\ude00"}', "zürich 😀"),
        (rb'{"city":"Z\u00fcrich"}', r"Z\u00fcr"),
        (rb'{"url":"a\/b\u0026c"}', "a/b&c"),
        (msgpack.packb({"status": "paid", "n": 300}), '"paid", "n": 300'),
        (msgpack.packb({"id": b"\xfe"}), "0xfe"),
        (b"\xfe\x00\x0a", "FE 00"),
        (b"\xfe\x00\x0a", "fe000a"),
        (b"\xfeavro", "avro"),
        (b"\xfeA", "fe 41".ljust(49) + ".A"),
        ((1001).to_bytes(8), "1001"),
        ((1001).to_bytes(8), "03 e9"),
        ("a\u202eb".encode(), r"a\u202eb"),
        ("ПРИВЕТ ΟΔΟΣ Straße İZMİR".encode(), "привет οδος STRASSE izmir"),
        ("e\u0301".encode(), "É"),
        (b"two\nlines", "two lines"),
        (b"a.*(", ".*("),
        (None, "null"),
    ],
)
def test_what_is_shown_is_found(data, term):
    assert is_match(data, value=term)


@pytest.mark.parametrize(
    ("data", "term"),
    [
        (b'{"status":"unpaid"}', '"status": "paid"'),
        (b'{"name":"ab"}', "a b"),
        (b"abc", "61"),
        (b"abc", ".*"),
        (b"abc", " "),
        ("a\u200bb".encode(), "ab"),
        (None, "l"),
    ],
)
def test_what_is_not_shown_is_not_found(data, term):
    assert not is_match(data, value=term)


def test_a_chosen_format_is_searched():
    assert is_match(b"abc", value="61 62", value_format="binary")
    assert is_match(b"AB", value="16706", value_format="integer")


def test_an_exact_term_is_the_whole():
    assert is_match(b"order-1", value="order-1", exact=True)
    assert is_match((7).to_bytes(8), value="7", exact=True)
    assert not is_match(b"order-10", value="order-1", exact=True)
    assert not is_match(b"Order-1", value="order-1", exact=True)


def test_headers_are_found_by_name_and_value():
    headers = [("via", b"web"), ("try", (3).to_bytes(4)), ("gone", None)]
    for term in "VIA", "via=w", "web", "try=3", "try", "gone=null":
        assert is_match(headers=headers, header=term), term
    for term in "via=3", "try=4", "other":
        assert not is_match(headers=headers, header=term), term
    assert is_match(headers=headers, header="try", exact=True)
    assert not is_match(headers=headers, header="via=w", exact=True)
