"""Listed differences that are too large for an allowance. If one goes away, so must its row."""

RESET = "kl-consumer-groups --reset-offsets --group NAME --dry-run"


def test_what_kafka_lets_pass_is_refused(filled):
    for line, cause in {
        f"{RESET} --topic NAME --to-offset -1": "from 0 to",
        f"{RESET} --all-topics --to-latest": "does not exist",
        "kl-get-offsets --topic NAME --partitions 0,7": "no partition 7",
        "kl-get-offsets --topic NAME,NAME-not": "does not exist",
        "kl-consumer-groups --describe --group NAME --verbose": "needs --members",
        "kl-producer-perf-test --producer-props bootstrap.servers=ADDRESS --topic NAME "
        "--throughput -1 --record-size 1 --num 1": "--num",
        "kl-get-offsets --topic NAME --time earliest-local": "give earliest, latest",
        "kl-console-producer --topic NAME --property parse.key=yes": "true, false",
        "kl-console-consumer --topic NAME --partition 7 --timeout-ms 100": "no partition 7",
    }.items():
        kafkas, ours = filled.both(line)
        assert (kafkas.status, ours.status > 0) == (0, True), line
        assert cause in ours.stderr


def test_what_kafka_refuses_is_understood(filled):
    kafkas, ours = filled.both(f"{RESET} --topic NAME:0 --to-datetime 2001-01-01")
    assert "Error" in kafkas.stdout
    assert ours.stdout.split()[-1] == "0"
    kafkas, ours = filled.both(
        "kl-console-producer --topic NAME --property parse.headers=true", b"\tv"
    )
    assert (kafkas.status, ours.status) == (1, 0)


def test_a_dot_in_a_plain_name_is_a_dot(tools):
    tools.prepare("kl-topics --create --topic NAME-a")
    kafkas, ours = tools.both("kl-topics --list --topic NAME.a")
    assert (kafkas.stdout, ours.stdout) == (f"{tools.name}-a\n", "")


def test_bytes_that_are_not_text_pass_unchanged(twins):
    twins.same("kl-console-producer --topic TWIN", input=b"\xff\rb\n")
    read = "kl-console-consumer --topic TWIN --partition 0 --offset 0 --max-messages 1"
    assert twins.prepare(read) == ["\ufffd\n", "\udcff\n"]
    as_text = "--value-deserializer org.apache.kafka.common.serialization.StringDeserializer"
    kafkas, ours = twins.both(f"{read.replace('TWIN', 'NAME-ours')} {as_text}")
    assert (kafkas.stdout, ours.stdout) == ("\ufffd\n", "\udcff\n")


def test_a_missing_partition_stops_the_deletion_of_offsets(filled):
    groups = "kl-consumer-groups --group TWIN"
    filled.prepare(f"{groups} --reset-offsets --topic NAME --to-latest --execute")
    missing = f"{groups} --delete-offsets --topic NAME:1,7"
    filled.fail(missing, "UnknownTopic", "no partition 7", kafkas_status=0)
    assert [text.count(" 4  ") for text in filled.prepare(f"{groups} --describe")] == [4, 6]
