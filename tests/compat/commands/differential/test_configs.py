import pytest

from tests.support.wait import wait_until


def test_a_topics_settings(tools, tmp_path):
    tools.prepare("kl-topics --create --topic TWIN --config segment.ms=7200000")
    (tmp_path / "file").write_text("# a comment\nretention.ms : 7200001\n")
    alter, describe = "kl-configs --alter --topic TWIN", "kl-configs --describe --topic TWIN"
    tools.same(f"{alter} --add-config retention.bytes=5,cleanup.policy=[compact,delete]")
    tools.same(f"{alter} --add-config-file {tmp_path}/file")
    tools.soon_same(describe, "retention.ms=7200001")
    tools.same(f"{alter} --delete-config retention.bytes,segment.ms --add-config flush.ms=7")
    assert "segment.ms" not in tools.soon_same(describe, "flush.ms=7")
    tools.soon_same("kl-configs --describe --entity-type topics --entity-name TWIN --all", "ms=7 ")


@pytest.mark.parametrize("entity", ["--broker 2", "--entity-type brokers --entity-default"])
def test_a_brokers_settings(tools, entity):
    key = "log.cleaner.delete.retention.ms"
    describe = f"kl-configs --describe {entity}"
    tools.same(f"kl-configs --alter {entity} --add-config {key}=86400001")
    try:
        tools.soon_same(describe, f"{key}=86400001")
        tools.soon_same(f"{describe} --all", f"{key}=86400001")
        tools.soon_same("kl-configs --describe --entity-type brokers", f"{key}=86400001")
    finally:
        wait_until(lambda: tools.ours(f"kl-configs --alter {entity} --delete-config {key}")[0] == 0)
        wait_until(lambda: key not in tools.ours(describe).stdout, "the default")


def test_changes_that_cannot_be(tools):
    tools.prepare("kl-topics --create --topic NAME")
    for flags, cause in {
        "--alter --topic NAME --delete-config retention.bytes": "retention.bytes",
        "--alter --topic NAME --add-config nope=1": "nope",
        "--alter --topic NAME --add-config retention.ms=soon": "soon",
        "--alter --broker 1 --delete-config log.retention.ms": "log.retention.ms",
        "--alter --broker 1 --add-config broker.id=5": "broker.id",
    }.items():
        tools.fail(f"kl-configs {flags}", cause)
    tools.fail("kl-configs --describe --topic NAME-not", "UnknownTopic", "does not exist")
    tools.fail("kl-configs --describe --topic a/b", "name is invalid", "name holds '/'")
    tools.fail("kl-configs --describe --broker x", "integer broker id", "live brokers are 1, 2, 3")
