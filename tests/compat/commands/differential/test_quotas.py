import pytest


@pytest.mark.parametrize(
    "entity",
    [
        "--client TWIN",
        "--entity-type users --entity-default --entity-type clients --entity-name TWIN",
    ],
)
def test_a_quota(tools, entity):
    alter = f"kl-configs --alter {entity}"
    tools.same(f"{alter} --add-config producer_byte_rate=1024,consumer_byte_rate=10485760")
    try:
        tools.soon_same(f"kl-configs --describe {entity}", "1.048576E7")
    finally:
        tools.same(f"{alter} --delete-config producer_byte_rate,consumer_byte_rate")
