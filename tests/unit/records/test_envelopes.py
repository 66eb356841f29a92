"""Connect's JSON is shown as its payload, with decimals decoded."""

from decimal import Decimal

import pytest

from kafkalite.connect import Schema
from kafkalite.records import formats
from kafkalite.records.query import _Term
from tests.support.connect_data.plugins import plugin, write

MONEY = Schema.decimal(2, optional=True)
VARIABLE = Schema.struct(
    {"scale": Schema("int32"), "value": Schema("bytes")},
    name="io.debezium.data.VariableScaleDecimal",
)
FIELDS = {"price": MONEY, "any": VARIABLE, "all": Schema.array(MONEY), "raw": Schema("bytes")}
DATA = write(
    plugin("JsonConverter"),
    Schema.struct(FIELDS | {"by": Schema.map(MONEY, Schema("double"))}),
    {
        "price": Decimal("12.34"),
        "any": {"scale": 9, "value": b"\xff"},
        "all": [Decimal(1), None],
        "raw": b"\x04\xd2",
        "by": {Decimal(2): 1.5},
    },
)


def test_decimals_are_shown_as_numbers():
    assert formats.read(DATA) == (
        "connect",
        '{"price": 12.34, "any": -0.000000001, "all": [1.00, null], "raw": "BNI=", '
        '"by": [[2.00, 1.5]]}',
    )
    assert formats.show(DATA, "auto", size=len(DATA), limit=1000).schema_id is None


def test_the_stored_json_can_still_be_seen_and_a_search_finds_both():
    assert '"price": "BNI="' in formats.read(DATA, "json")[1]
    found = [_Term(text, exact=False).is_in(DATA) for text in ('"price": 12.34', "BNI=", "12.35")]
    assert found == [True, True, False]


@pytest.mark.parametrize(
    "data",
    [DATA[:-1] + b',"more":1}', DATA.replace(b'"scale":"2"', b'"scale":"x"')],
    ids=["more", "scale"],
)
def test_what_only_looks_like_an_envelope_is_shown_as_it_is(data):
    assert formats.read(data) == formats.read(data, "json")
