import re

from tests.support.kafka_tools.comparison import ended, replacing
from tests.support.wait import wait_until

any_id = replacing(r"TopicId: \S{22}", "TopicId: ID")


def sorted_configs(text):
    def sort(found):
        return ",".join(sorted(re.split(r",(?=[\w.]+=)", found[0])))

    return re.sub(r"(?<=\tConfigs: ).*", sort, text)


def test_the_life_of_a_topic(tools):
    named = "kl-topics --topic TWIN"
    tools.same(
        f"{named} --create --replica-assignment '1:2, 2:3' --config retention.ms=7200000 "
        "--config cleanup.policy=compact,delete --config min.insync.replicas=2"
    )
    tools.same(f"{named} --create --if-not-exists")
    tools.soon_same(f"{named} --describe", "Replicas: 2,3", any_id, sorted_configs)
    tools.soon_same(
        f"{named} --describe --topics-with-overrides", "compact", any_id, sorted_configs
    )
    tools.soon_same(f"{named} --describe --at-min-isr-partitions", "Partition: 1")
    for sick in ("under-replicated", "unavailable", "under-min-isr"):
        tools.same(f"{named} --describe --{sick}-partitions")

    # The topic is compacted, so ours warns that keys will move.
    tools.same(f"{named} --alter --partitions 3 --replica-assignment 1:2,2:3,3:1", stderr=False)
    tools.soon_same(f"{named} --describe", "Replicas: 3,1", any_id, sorted_configs)
    tools.same(f"{named} --delete")
    wait_until(lambda: {ended(each.stdout) for each in tools.both(f"{named} --list")} == {""})


def test_topics_are_chosen_by_pattern_or_id(tools):
    for suffix in "cab":
        tools.prepare(f"kl-topics --create --topic NAME-{suffix} --partitions 2")
    for pattern in ("NAME.*", "NAME-a,NAME-c", "'NAME-(a|b)'", "NAME-[^b]"):
        tools.soon_same(f"kl-topics --list --exclude-internal --topic {pattern}", "-a\n")
    tools.same("kl-topics --list --topic NAME", ended)
    described = tools.soon_same("kl-topics --describe --topic NAME-a", "Isr", sorted_configs)
    topic_id = re.search(r"TopicId: (\S+)", described)[1]
    tools.same(f"kl-topics --describe --topic-id={topic_id}", sorted_configs)


def test_a_missing_topic(tools):
    for action in ("--describe", "--delete", "--alter --partitions 2"):
        tools.fail(f"kl-topics {action} --topic NAME", "does not exist")
        tools.same(f"kl-topics {action} --topic NAME --if-exists")
    tools.fail("kl-topics --describe --topic-id AAAAAAAAAAAAAAAAAAAAAg", "does not exist")


def test_changes_that_cannot_be(tools):
    warning = replacing(r"\AWARNING: Due to .*\n", "")
    tools.same("kl-topics --create --topic TWIN.a --partitions 2", warning)
    for flags, cause in {
        "--create --topic TWIN.a": "already exists",
        "--create --topic TWIN_a": "collides with",
        "--create --topic a/b": "Topic name is invalid",
        "--create --topic NAME --replication-factor 4": "larger than available brokers: 3",
        "--create --topic NAME --config nope=1": "nope",
        "--create --topic NAME --config retention.ms=soon": "retention.ms",
        "--alter --topic TWIN.a --partitions 1": "has 2 partitions",
        "--alter --topic TWIN.a --partitions 2": "already has 2 partitions",
    }.items():
        tools.fail(f"kl-topics {flags}", cause)
    assigned = "kl-topics --create --topic NAME --replica-assignment"
    tools.fail(f"{assigned} 1:1", "duplicate entries", "replica")
    tools.fail(f"{assigned} 1:2,3", "different replication factor", "same number of replicas")
