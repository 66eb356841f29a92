import pytest

from kafkalite.broker.metadata import config_keys
from kafkalite.broker.metadata.validation import check_config, suggestion
from kafkalite.protocol.errors import ApiError


@pytest.mark.parametrize(
    ("entity_type", "given", "meant"),
    [
        ("topics", "log.retention.ms", "retention.ms"),
        ("topics", "log.retention.hours", "retention.ms"),
        ("topics", "log.retention.bytes", "retention.bytes"),
        ("topics", "log.retension.ms", "retention.ms"),
        ("topics", "message.max.bytes", "max.message.bytes"),
        ("topics", "log.roll.ms", "segment.ms"),
        ("topics", "cleanup.polcy", "cleanup.policy"),
        ("brokers", "retention.ms", "log.retention.ms"),
        ("brokers", "flush.messages", "log.flush.interval.messages"),
    ],
)
def test_a_wrong_name_is_refused_with_the_right_one(entity_type, given, meant):
    with pytest.raises(ApiError) as refused:
        check_config(entity_type, {given: "1"})
    assert refused.value.message.endswith(f"Did you mean {meant}?")


@pytest.mark.parametrize(
    ("entity_type", "known"),
    [("topics", config_keys.BY_TOPIC_NAME), ("brokers", config_keys.BY_BROKER_NAME)],
)
def test_every_hint_names_a_setting_that_works_there(entity_type, known):
    for name in [*config_keys.BY_TOPIC_NAME, *config_keys.BY_BROKER_NAME]:
        if hint := suggestion(name[:-1], entity_type):
            assert known[hint.removeprefix(" Did you mean ").removesuffix("?")].doc
