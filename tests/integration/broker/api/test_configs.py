"""DescribeConfigs, AlterConfigs and IncrementalAlterConfigs."""

import pytest

from kafkalite.protocol.errors import ErrorCode
from kafkalite.protocol.messages import alter_configs as whole
from kafkalite.protocol.messages.describe_configs import (
    DESCRIBE_CONFIGS,
    ConfigSource,
    DescribeConfigsRequest,
    DescribeConfigsResource,
    ResourceType,
)
from kafkalite.protocol.messages.incremental_alter_configs import (
    INCREMENTAL_ALTER_CONFIGS,
    ConfigOperation,
)
from tests.support.wire import create_topic

TOPIC, BROKER = ResourceType.TOPIC, ResourceType.BROKER


def overrides(wire, topic):
    own = ConfigSource.DYNAMIC_TOPIC_CONFIG
    return {n: e.value for n, e in wire.settings(topic).items() if e.config_source == own}


def replace_all(wire, name, config, kind=TOPIC, version=None, **options):
    entries = [whole.AlterableConfig(*item) for item in config.items()]
    request = whole.AlterConfigsRequest(
        [whole.AlterConfigsResource(kind, name, entries)], **options
    )
    return wire.call(whole.ALTER_CONFIGS, request, version).responses[0]


def test_every_version_says_where_a_value_comes_from(make_cluster, connect, topic):
    wire = connect(cluster := make_cluster(1, {"min.insync.replicas": 2}))
    create_topic(cluster, topic, [[1]], {"max.message.bytes": "5000"})
    for version in DESCRIBE_CONFIGS.versions:
        settings = wire.settings(topic, version=version, include_synonyms=True)
        entries = [settings[n] for n in ("max.message.bytes", "min.insync.replicas", "segment.ms")]
        assert [entry.value for entry in entries] == ["5000", "2", "604800000"]
        if version == 0:
            assert [entry.is_default for entry in entries] == [False, False, True]
            continue
        assert [entry.config_source for entry in entries] == [
            ConfigSource.DYNAMIC_TOPIC_CONFIG,
            ConfigSource.STATIC_BROKER_CONFIG,
            ConfigSource.DEFAULT_CONFIG,
        ]
        assert [(synonym.name, synonym.value) for synonym in entries[0].synonyms] == [
            ("max.message.bytes", "5000"),
            ("message.max.bytes", "1048588"),
        ]


def test_a_broker_describes_itself(wire):
    for version in DESCRIBE_CONFIGS.versions:
        settings = wire.settings("1", BROKER, version)
        assert (settings["broker.id"].value, settings["broker.id"].read_only) == ("1", True)
        assert not settings["message.max.bytes"].read_only
        assert settings["log.retention.hours"].value == "168"


def test_only_the_keys_asked_for_are_described(wire, log):
    request = DescribeConfigsRequest([DescribeConfigsResource(TOPIC, log, ["segment.ms", "no"])])
    [entry] = wire.call(DESCRIBE_CONFIGS, request).results[0].configs
    assert entry.name == "segment.ms"


@pytest.mark.parametrize(
    ("kind", "name", "code"),
    [
        (TOPIC, "absent", ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        (BROKER, "9", ErrorCode.INVALID_REQUEST),
        (BROKER, "one", ErrorCode.INVALID_REQUEST),
        (0, "x", ErrorCode.INVALID_REQUEST),
    ],
)
def test_resources_that_are_not_there(wire, kind, name, code):
    request = DescribeConfigsRequest([DescribeConfigsResource(kind, name)])
    for version in DESCRIBE_CONFIGS.versions:
        assert wire.call(DESCRIBE_CONFIGS, request, version).results[0].error_code == code
    assert wire.alter(name, {"min.insync.replicas": "1"}, kind).error_code == code
    assert replace_all(wire, name, {"min.insync.replicas": "1"}, kind).error_code == code


def test_altering_replaces_everything(wire, log):
    names = ["retention.ms", "segment.ms", "flush.ms"]
    for version, name in zip(whole.ALTER_CONFIGS.versions, names, strict=True):
        assert replace_all(wire, log, {name: "900000"}, version=version).error_code == 0
        assert overrides(wire, log) == {name: "900000"}


@pytest.mark.parametrize("version", INCREMENTAL_ALTER_CONFIGS.versions)
def test_altering_incrementally_keeps_the_rest(wire, log, version):
    assert wire.alter(log, {"segment.ms": "900000"}, version=version).error_code == 0
    for operation, value, expected in [
        (ConfigOperation.APPEND, "compact", {"cleanup.policy": "delete,compact"}),
        (ConfigOperation.APPEND, "compact", {"cleanup.policy": "delete,compact"}),
        (ConfigOperation.SUBTRACT, "delete", {"cleanup.policy": "compact"}),
        (ConfigOperation.DELETE, None, {}),
    ]:
        assert wire.alter(log, {"cleanup.policy": value}, TOPIC, operation, version).error_code == 0
        assert overrides(wire, log) == {"segment.ms": "900000"} | expected


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"retension.ms": "1"}, ErrorCode.INVALID_CONFIG),
        ({"retention.ms": "1.5"}, ErrorCode.INVALID_CONFIG),
        ({"retention.ms": "-2"}, ErrorCode.INVALID_CONFIG),
        ({"retention.ms": None}, ErrorCode.INVALID_REQUEST),
        ({"segment.bytes": str(2**31)}, ErrorCode.INVALID_CONFIG),
        ({"cleanup.policy": "shred"}, ErrorCode.INVALID_CONFIG),
        ({"min.cleanable.dirty.ratio": "1.1"}, ErrorCode.INVALID_CONFIG),
        ({"min.compaction.lag.ms": "9", "max.compaction.lag.ms": "5"}, ErrorCode.INVALID_CONFIG),
    ],
)
def test_one_bad_setting_changes_nothing(wire, log, config, code):
    config = {"segment.ms": "900000"} | config
    assert wire.alter(log, config).error_code == code
    assert replace_all(wire, log, config).error_code == code
    assert overrides(wire, log) == {}


def test_validating_changes_nothing(wire, log):
    assert wire.alter(log, {"segment.ms": "900000"}, validate_only=True).error_code == 0
    assert replace_all(wire, log, {"segment.ms": "900000"}, validate_only=True).error_code == 0
    assert overrides(wire, log) == {}


@pytest.mark.parametrize("config", [{"broker.id": "5"}, {"message.max.bytes": "big"}])
def test_a_broker_refuses_what_it_cannot_apply(wire, config):
    assert wire.alter("1", config, BROKER).error_code == ErrorCode.INVALID_REQUEST
