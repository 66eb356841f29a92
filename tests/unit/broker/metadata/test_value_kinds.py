import pytest

from kafkalite.broker.metadata.value_kinds import NUMBER


@pytest.mark.parametrize(
    ("text", "javas"),
    [
        ("0", "0.0"),
        ("1e-3", "0.001"),
        ("0.0001", "1.0E-4"),
        ("9999999", "9999999.0"),
        ("10000000", "1.0E7"),
        ("-52428800", "-5.24288E7"),
        ("1.7976931348623157e+308", "1.7976931348623157E308"),
        ("Infinity", "Infinity"),
    ],
)
def test_a_number_is_spelt_as_kafka_spells_it(text, javas):
    assert NUMBER.spell(text) == javas
