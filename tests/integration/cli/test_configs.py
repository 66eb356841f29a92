def test_unchanged_settings_are_described_on_request(shell, topic):
    shell.run(f"kl-topics --create --topic {topic} --config retention.ms=7200000")
    heading, setting = shell.lines(f"kl-configs --describe --topic {topic}")
    assert heading == f"Dynamic configs for topic {topic} are:"
    assert setting.startswith(
        "  retention.ms=7200000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:retention.ms=7200000"
    )
    [described] = shell.json(f"kl-configs --describe --all --topic {topic}")
    assert described["configs"]["cleanup.policy"] == {"value": "delete", "source": "DEFAULT_CONFIG"}


def test_every_broker_is_described_with_the_defaults(shell):
    described = shell.json("kl-configs --describe --entity-type brokers")
    assert [entity["name"] for entity in described] == ["1", "2", "3", None]
    assert "live brokers are 1, 2, 3" in shell.refusal("kl-configs --describe --broker 9")
