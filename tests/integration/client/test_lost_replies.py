"""`Admin` is not refused for what its own earlier attempt has done."""

import pytest

from kafkalite.client import BrokerError, TopicPartition
from kafkalite.client.blocking import Admin

CHANGES = {
    "CreateTopics": (lambda admin: admin.create_topic("new", partitions=2), "already exists"),
    "CreatePartitions": (lambda admin: admin.grow_topic("t", partitions=3), "3 partitions"),
    "DeleteTopics": (lambda admin: admin.delete_topic("t"), "not exist"),
    "DeleteGroups": (lambda admin: admin.delete_group("g"), "GROUP_ID_NOT_FOUND"),
    "AlterUserScramCredentials": (lambda admin: admin.delete_password("ada"), "RESOURCE_NOT_FOUND"),
}


@pytest.mark.kafka(secure=True)
@pytest.mark.parametrize("api", CHANGES)
def test_only_a_change_that_was_not_needed_is_refused(kafka, api):
    change, refusal = CHANGES[api]
    with Admin(kafka.bootstrap_servers, security=kafka.super_user.security) as admin:
        admin.create_topic("t")
        admin.alter_group_offsets("g", {TopicPartition("t", 0): 0})
        admin.set_password("ada", "secret")
        first = kafka.drop_replies(api)
        change(admin)
        second = kafka.drop_replies(api)
        with pytest.raises(BrokerError) as raised:
            change(admin)
    assert refusal in f"{raised.value} {raised.value.code}"
    assert (first.hits, second.hits) == (1, 1)
