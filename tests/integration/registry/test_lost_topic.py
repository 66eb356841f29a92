"""A registry whose topic an operator deletes, or cuts short."""

import httpx

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin
from kafkalite.registry import RegistryClient, Schema
from tests.support.registry import RegistryProcess


def test_no_id_repeats_after_truncation_and_a_deleted_topic_is_named(bootstrap, topic):
    with (
        Admin(bootstrap) as admin,
        RegistryProcess(bootstrap, topic) as server,
        RegistryClient(server.url) as registry,
    ):
        lost = registry.register("a", Schema('"int"'))
        admin.alter_configs("topic", topic, {"cleanup.policy": "delete"})
        admin.delete_records(TopicPartition(topic, 0), before="latest")
        admin.alter_configs("topic", topic, {"cleanup.policy": "compact"})
        server.kill_and_start()
        assert registry.register("b", Schema('"long"')) > lost

        admin.delete_topic(topic)
        url, body = f"{server.url}/subjects/c/versions", {"schema": '"string"'}
        reply = httpx.post(url, json=body, trust_env=False, timeout=60).json()
        assert reply["error_code"] == 50001
        assert f"Topic {topic} has been deleted" in reply["message"]
        assert registry.subjects() == ["b"]
