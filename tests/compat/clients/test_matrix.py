"""Every client does what its API offers. The last test puts the results in the docs."""

import re

import pytest

from kafkalite.client import TopicPartition
from kafkalite.protocol.compression import Compression
from tests.support.clients import ride, table
from tests.support.clients.compacted import CompactedTopic
from tests.support.clients.program import Reader, RefusedError
from tests.support.clients.roster import CLIENTS, CODECS
from tests.support.clients.table import ADMIN, CODEC, COMPACTED, GROUPS, KILL, TRANSACTIONS, Case
from tests.support.clients.witness import pairs, pairs_of
from tests.support.wait import wait_until

pytestmark = pytest.mark.timeout(900)  # The first use of a program builds it.

CASES = []


def cases(column, *features):
    for client in CLIENTS:
        reason = client.why_not(*features)
        CASES.append(case := Case(client, column, is_offered=not reason))
        yield case, [pytest.mark.skip(f"not offered. {reason}")] if reason else []


def each_client(column, *features):
    """Run a test with the clients that offer these features, for that column of the table."""
    wanted = [pytest.param(c, id=c.client.id, marks=marks) for c, marks in cases(column, *features)]
    return pytest.mark.parametrize("case", wanted)


def read(program, count):
    """Poll until there are that many records."""
    records = []
    wait_until(lambda: records.extend(program.poll()) or len(records) >= count, f"{count} records")
    return records


def write(program, topic, partition, records, codec="none"):
    program("producer", codec)
    offsets = program.send(topic, partition, records)
    program("close")
    return offsets


@pytest.mark.parametrize(
    ("case", "codec"),
    [
        pytest.param(case, codec, id=f"{case.client.id}-{codec}", marks=marks)
        for codec in CODECS
        for case, marks in cases(CODEC, codec)
    ],
)
def test_codec(program, witness, topic, codec):
    sent = [*pairs("small", 50), ("large", "0123456789" * 20_000)]  # several blocks of each codec
    offsets = write(program, topic, 1, sent, codec)

    batches = witness.batches(topic, 1)
    assert {header.compression for header, _ in batches} == {Compression[codec.upper()]}
    assert {tuple(r.headers) for _, records in batches for r in records} == {(("from", b"test"),)}
    expected = [(1, offset, *pair) for offset, pair in zip(offsets, sent, strict=True)]
    assert witness.records(topic, 1) == expected

    program("consumer", topic, topic, "read_uncommitted")
    assert read(program, len(sent)) == expected


@each_client(GROUPS)
def test_a_group_resumes_from_its_commit(program, witness, topic):
    write(program, topic, 0, pairs("old"))
    program("consumer", topic, topic, "read_uncommitted")
    assert pairs_of(read(program, 10)) == pairs("old")
    program("commit-offset", topic, 0, 10)
    program("close")
    assert witness.committed(topic) == {0: 10}

    write(program, topic, 0, pairs("new"))
    program("consumer", topic, topic, "read_uncommitted")
    assert pairs_of(read(program, 10)) == pairs("new")


@each_client(GROUPS)
def test_a_group_rebalances_as_a_member_comes_and_goes(program, peer, witness, producer, topic):
    def wait_for_shares(*shares):
        wait_until(lambda: sorted(witness.shares(topic)) == list(shares), f"the shares {shares}")

    def write_to_both(label):
        for partition in 0, 1:
            producer.send(topic, b"value", key=label.encode(), partition=partition)
        producer.flush()

    def partitions(reader, label):
        return {partition for partition, _, key, _ in reader.records if key == label}

    first = Reader(program, topic, topic)
    wait_for_shares([0, 1])
    second = Reader(peer, topic, topic)
    wait_for_shares([0], [1])
    write_to_both("shared")
    wait_until(lambda: partitions(first, "shared") and partitions(second, "shared"), "both to read")
    assert sorted([*partitions(first, "shared"), *partitions(second, "shared")]) == [0, 1]

    second.stop()
    peer("close")
    wait_for_shares([0, 1])
    write_to_both("alone")
    wait_until(lambda: partitions(first, "alone") == {0, 1}, "the first member to take over")
    first.stop()


@each_client(ADMIN)
def test_describing_a_topic(program, witness, topic):
    leaders = [f"{partition}:{leader}" for partition, leader in witness.leaders(topic).items()]
    assert sorted(program("describe-topic", topic)) == sorted(leaders)


@each_client(ADMIN, "administration")
def test_creating_growing_and_deleting_a_topic(program, witness, topic):
    name = f"{topic}-own"
    program("create-topic", name, 2, "retention.ms", 123456)
    wait_until(lambda: witness.partition_counts(name) == {2}, "the topic")
    assert witness.setting(name, "retention.ms") == "123456"
    program("add-partitions", name, 3)
    wait_until(lambda: witness.partition_counts(name) == {3}, "a third partition")
    program("delete-topic", name)
    wait_until(lambda: witness.partition_counts(name) == {0}, "the topic to go")


@each_client(ADMIN, "administration")
def test_changing_a_setting(program, witness, topic):
    program("alter-config", topic, "retention.ms", 654321)
    wait_until(lambda: witness.setting(topic, "retention.ms") == "654321", "the change")
    wait_until(lambda: program("describe-config", topic, "retention.ms") == ["654321"], "its echo")


@each_client(ADMIN, "administration", "deleting records")
def test_deleting_records(program, witness, topic):
    write(program, topic, 1, pairs("record"))
    program("delete-records", topic, 1, 7)
    assert witness.end(topic, 1, at="earliest") == 7


@each_client(ADMIN, "administration")
def test_listing_and_describing_groups(program, peer, witness, topic):
    witness.admin.alter_group_offsets(topic, {TopicPartition(topic, 1): 0})
    reader = Reader(peer, topic, topic)
    wait_until(lambda: witness.shares(topic) == [[0, 1]], "the member to join")
    assert topic in program("list-groups")
    assert program("describe-group", topic) == ["Stable", "1"]
    assert program("group-offsets", topic) == ["1:0"]
    reader.stop()


@each_client(ADMIN, "administration", "deleting groups")
def test_deleting_a_group(program, witness, topic):
    witness.admin.alter_group_offsets(topic, {TopicPartition(topic, 0): 0})
    assert topic in witness.admin.list_groups()
    program("delete-group", topic)
    assert topic not in witness.admin.list_groups()


def open_transaction(program, witness, topic, records, partitions=(0,)):
    program("begin")
    for partition in partitions:
        program.send(topic, partition, records)
        witness.wait_until_stored(topic, partition, records)


@each_client(TRANSACTIONS, "transactions")
def test_read_committed_sees_only_what_is_committed(program, peer, witness, topic):
    reader = Reader(peer, topic, topic, "read_committed")
    program("producer", "gzip", topic)
    for label, ending in ("first", "commit"), ("aborted", "abort"), ("last", "commit"):
        open_transaction(program, witness, topic, pairs(label))
        assert not set(pairs(label)) & set(witness.committed_pairs(topic))
        program(ending)
    wait_until(lambda: pairs("last")[-1] in pairs_of(reader.records), "the last transaction")
    assert pairs_of(reader.stop()) == pairs("first") + pairs("last")

    peer("close")
    peer("consumer", topic, f"{topic}-uncommitted", "read_uncommitted")
    assert pairs_of(read(peer, 30)) == pairs("first") + pairs("aborted") + pairs("last")


@each_client(TRANSACTIONS, "transactions", "offsets in a transaction")
def test_offsets_commit_and_abort_with_their_transaction(program, witness, producer, topic):
    def transform(label, offset):
        producer.send(topic, b"value", key=label.encode(), partition=0).wait()
        wait_until(lambda: label in [key for _, _, key, _ in program.poll()], "the input")
        open_transaction(program, witness, output, pairs(label))
        program("send-offset", topic, 0, offset)

    witness.create_topic(output := f"{topic}-output")
    program("producer", "none", topic)
    program("consumer", topic, topic, "read_committed")
    transform("kept", 1)
    assert witness.committed(topic) == {}
    program("commit")
    wait_until(lambda: witness.committed(topic) == {0: 1}, "the offset to be committed")

    transform("aborted", 2)
    program("abort")
    open_transaction(program, witness, output, pairs("last"))  # which waits for the abort to end
    assert witness.committed(topic) == {0: 1}
    program("commit")
    expected = pairs("kept") + pairs("last")
    wait_until(lambda: witness.committed_pairs(output) == expected, "the committed output")
    witness.admin.delete_topic(output)


@each_client(TRANSACTIONS, "transactions")
def test_a_successor_fences_a_producer(program, peer, witness, topic):
    for producer, label in (program, "zombie"), (peer, "successor"):
        producer("producer", "none", topic)
        open_transaction(producer, witness, topic, pairs(label))
    with pytest.raises(RefusedError, match=re.compile("fence|old epoch", re.IGNORECASE)):
        program("commit")
    peer("commit")
    wait_until(lambda: witness.committed_pairs(topic) == pairs("successor"), "the commit")


@each_client(ADMIN, "administration", "transactions", "describing transactions")
def test_describing_a_transaction(program, witness, topic):
    program("producer", "none", topic)
    open_transaction(program, witness, topic, pairs("record"))
    assert program("describe-transaction", topic) == ["Ongoing"]
    program("abort")
    wait_until(lambda: program("describe-transaction", topic) == ["CompleteAbort"], "the abort")


@each_client(COMPACTED)
def test_reading_a_compacted_topic(case, program, servers, witness, topic):
    (compacted := CompactedTopic(servers, witness, topic)).fill()
    sees_all = bool(case.client.why_not("transactions"))
    program("consumer", topic, topic, "read_uncommitted" if sees_all else "read_committed")
    records = []

    def has_read_all():
        records.extend(r for r in program.poll() if not (sees_all and r[2].startswith("\0")))
        return set(records) >= set(compacted.records(with_aborted=sees_all))

    wait_until(has_read_all, "every record", 60)
    for _ in range(20):  # in which it fetches, and is sent the empty batch at partition 1's end
        has_read_all()
    compacted.add_a_record_to_each_partition()
    wait_until(has_read_all, "the new records")
    by_partition = sorted(records, key=lambda record: record[0])
    assert by_partition == compacted.records(with_aborted=sees_all)


@pytest.fixture(scope="module")
def rides(request, programs, cluster, witness):
    """The kill, with the clients whose tests are selected."""
    wanted = {
        (kind, item.callspec.params["case"].client)
        for item in request.session.items
        for name, kind in (("plain", ride.Plain), ("transactional", ride.Transactional))
        if item.path == request.path and name in item.fixturenames
        if item.callspec.params["case"].is_offered
    }
    rides = {(kind, client): kind(client, cluster, witness) for kind, client in wanted}
    ride.kill_under(rides.values(), programs, cluster)
    programs.reset()
    return rides


@pytest.fixture
def plain(case, rides):
    return rides[ride.Plain, case.client]


@pytest.fixture
def transactional(case, rides):
    return rides[ride.Transactional, case.client]


@each_client(KILL)
def test_a_kill_loses_nothing(case, plain):
    plain.check()
    sent = ride.BEFORE + ride.DURING + ride.AFTER
    assert list(dict.fromkeys(pairs_of(plain.stored))) == sent
    if case.client.why_not("idempotence"):
        assert len(plain.stored) > len(sent), "the kill should have forced a retry"
    assert set(plain.read) == set(plain.stored)
    assert pairs_of(plain.stored[offset] for offset in plain.offsets) == sent


@each_client(KILL, "idempotence")
def test_a_kill_repeats_nothing(plain):
    plain.check()
    assert pairs_of(plain.stored) == ride.BEFORE + ride.DURING + ride.AFTER


@each_client(KILL, "transactions")
def test_a_transaction_outlives_a_kill(transactional, witness):
    transactional.check()
    expected = ride.BEFORE + ride.AFTER
    wait_until(lambda: witness.committed_pairs(transactional.topic) == expected, "the commit")


@each_client(KILL, "transactions", "changing transaction coordinator")
def test_a_new_coordinator_completes_the_commit(transactional, witness):
    transactional.check()
    wait_until(lambda: witness.transaction_state(transactional.id) == "CompleteCommit", "the end")


def test_the_table_in_the_docs(request):
    if request.config.getoption("--apache-kafka"):
        pytest.skip("the table is kafkalite's")
    is_strict = request.config.getoption("--check-docs")
    if pending := sum(case.is_pending for case in CASES):
        (pytest.fail if is_strict else pytest.skip)(f"{pending} of the table's tests have not run")
    programs = request.getfixturevalue("programs")
    versions = {client: " ".join(programs(client, 0)("version")) for client in CLIENTS}
    if is_strict:  # The table is not stale for having been made on another system.
        versions |= {c: table.documented_version(c) for c in CLIENTS if not c.is_pinned}
    page = table.page_with(table.tables(CASES, versions))
    if is_strict:
        assert table.PAGE.read_text() == page, "run: ./run compat tests/compat/clients"
    elif table.PAGE.read_text() != page:
        table.PAGE.write_text(page)
