import pytest

from tests.support.wait import wait_until


def changed(shell, entity):
    [described] = shell.json(f"kl-configs --describe {entity}")
    return {key: config["value"] for key, config in described["configs"].items()}


def test_a_topics_settings_are_added_and_deleted(shell, topic, tmp_path):
    shell.run(f"kl-topics --create --topic {topic}")
    entity = f"--entity-type topics --entity-name {topic}"
    (tmp_path / "file").write_bytes(b"retention.ms = 7200000\r\n")
    printed = shell.lines(
        f"kl-configs --alter {entity} --add-config-file {tmp_path}/file "
        "--add-config cleanup.policy=[compact,delete]"
    )
    assert printed == [f"Completed updating config for topic {topic}."]
    wanted = {"cleanup.policy": "compact,delete", "retention.ms": "7200000"}
    wait_until(lambda: changed(shell, entity) == wanted, "the settings")

    shell.run(f"kl-configs --alter {entity} --delete-config cleanup.policy,retention.ms")
    wait_until(lambda: changed(shell, entity) == {}, "the defaults")
    assert "not set" in shell.refusal(f"kl-configs --alter {entity} --delete-config segment.ms")


@pytest.mark.parametrize("entity", ["--broker 1", "--broker-defaults"])
def test_a_brokers_settings_are_added_and_deleted(shell, entity):
    key = "log.cleaner.delete.retention.ms"
    shell.run(f"kl-configs --alter {entity} --add-config {key}=86400001")
    wait_until(lambda: changed(shell, entity).get(key) == "86400001", "the setting")
    shell.run(f"kl-configs --alter {entity} --delete-config {key}")
    wait_until(lambda: key not in changed(shell, entity), "the default")


def test_a_bad_value_names_its_file_and_line(shell, topic, tmp_path):
    shell.run(f"kl-topics --create --topic {topic}")
    (tmp_path / "file").write_text("segment.ms=7200000\nretention.ms=soon\n")
    message = shell.refusal(f"kl-configs --alter --topic {topic} --add-config-file {tmp_path}/file")
    assert f"{tmp_path}/file, line 2: " in message
    assert changed(shell, f"--topic {topic}") == {}
