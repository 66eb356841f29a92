import contextlib

import pytest

from kafkalite.client import TopicPartition
from kafkalite.client.blocking import Admin, Producer
from tests.support.wait import wait_until

COUNT = 400
START = 1_700_000_000_000


@pytest.fixture
def numbered(bootstrap, topic, make_topic):
    """Record N has the value N and a time that rises with N, and is in one of three partitions."""
    make_topic(partitions=3)
    with Producer(bootstrap, batch_size=700, compression="lz4") as producer:
        for n in range(COUNT):
            headers = [("via", b"web" if n % 100 else b"post")]
            where = {"partition": min(n % 5, 2), "timestamp": START + n}
            producer.send(topic, b"%d" % n, key=b"User-%d." % (n % 150), headers=headers, **where)


def values(page):
    return [int(record["value"]["text"]) for record in page["records"]]


def test_pages_and_searches_give_each_match_once_and_in_order(dashboard, topic, numbered):
    def search(**terms):
        page = dashboard.post("records", topic=topic, **terms)
        found = values(page)
        while page["left"]:
            page = dashboard.post("records", topic=topic, left=page["left"], **terms)
            assert page["problems"] == []
            assert len(page["records"]) <= 50
            found += values(page)
        return found

    everything = list(range(COUNT))
    assert search() == everything[::-1]
    assert search(oldest_first=True) == everything
    assert search(partition=1, oldest_first=True) == everything[1::5]
    assert search(key="user-7.") == [307, 157, 7]
    assert search(value="3") == [n for n in everything[::-1] if "3" in str(n)]
    assert search(header="via=post") == [300, 200, 100, 0]
    assert search(since=START + 120, until=START + 123) == [123, 122, 121, 120]
    assert search(since=START + COUNT) == []


def test_a_search_by_time_finds_records_behind_a_later_one(dashboard, bootstrap, topic, make_topic):
    make_topic()
    with Producer(bootstrap) as producer:
        for number, later_by in enumerate([0, 3_600_000, 1]):
            producer.send(topic, b"%d" % number, timestamp=START + later_by)
    assert values(dashboard.post("records", topic=topic, since=START, until=START + 1)) == [2, 0]


def test_a_tail_gives_only_what_is_new(dashboard, topic, numbered):
    ends = dashboard.post("records", topic=topic)["ends"]
    assert values(dashboard.post("records", topic=topic, after=ends)) == []
    dashboard.post("send-record", topic=topic, value="1000")
    page = dashboard.post("records", topic=topic, after=ends)
    assert (values(page), page["scanned"]) == ([1000], 1)


def test_a_large_record_is_searched_whole_and_shown_in_part(dashboard, topic, make_topic):
    make_topic()
    dashboard.post("send-record", topic=topic, value="é" * 250_000 + "needle")
    (record,) = dashboard.post("records", topic=topic, value="needle")["records"]
    assert record["value"] == {
        "format": "text",
        "text": "é" * 16_384,
        "size": 500_006,
        "is_cut": True,
        "schema_id": None,
        "problem": None,
    }


def test_only_committed_records_are_shown_unless_all_are_asked_for(
    dashboard, bootstrap, topic, make_topic
):
    make_topic()
    with Producer(bootstrap, transactional_id=topic) as producer:
        with contextlib.suppress(InterruptedError), producer.transaction():
            producer.send(topic, b"1").wait()
            raise InterruptedError
        with producer.transaction():
            producer.send(topic, b"2")
        with producer.transaction():
            producer.send(topic, b"3").wait()
            with Producer(bootstrap) as plain:
                plain.send(topic, b"4")

            def look():
                page = dashboard.post("records", topic=topic)
                return page["held"]["0"][0] > 2 and page  # Markers follow a commit's answer.

            committed = wait_until(look, "the markers")
            assert values(committed) == [2]
            assert "Records of aborted transactions are left out." in committed["notes"]
            everything = dashboard.post("records", topic=topic, read_committed=False)
            assert values(everything) == [4, 3, 2, 1]
            states = [record["state"] for record in everything["records"]]
            assert states == ["held-back", "open", "committed", "aborted"]


def test_a_search_of_the_past_begins_there_and_still_finds_a_late_record(
    dashboard, bootstrap, topic, make_topic
):
    make_topic()
    with Producer(bootstrap, batch_size=2000) as producer:
        producer.send(topic, b"-1", timestamp=START + 10**9)  # from a wrong clock
        for n in range(20_000):
            producer.send(topic, b"%d" % n, timestamp=START + 1000 * n)
        producer.send(topic, b"-2", timestamp=START)
    terms = {"topic": topic, "until": START + 99_000}
    page = dashboard.post("records", **terms)
    assert values(page) == list(range(99, 49, -1))
    assert page["scanned"] < 3000
    found = values(page)
    while page["left"]:
        page = dashboard.post("records", left=page["left"], **terms)
        found += values(page)
    assert sorted(found) == [-2, *range(100)]


@pytest.mark.parametrize("oldest_first", [False, True])
def test_the_rest_is_given_after_old_records_are_deleted(
    dashboard, bootstrap, topic, make_topic, oldest_first
):
    make_topic()
    with Producer(bootstrap) as producer, Admin(bootstrap) as admin:
        for n in range(200):
            producer.send(topic, b"%d" % n, timestamp=START + n)
        producer.flush()
        terms = {"topic": topic, "oldest_first": oldest_first}
        left = dashboard.post("records", **terms)["left"]
        admin.delete_records(TopicPartition(topic, 0), before=160 if oldest_first else 120)
    page = dashboard.post("records", left=left, **terms)
    assert values(page) == list(range(160, 200) if oldest_first else range(149, 119, -1))
    assert (page["left"], page["problems"]) == (None, [])
    assert "deleted" in page["notes"][0]


def test_offsets_of_a_deleted_topic_are_not_used_on_its_successor(
    dashboard, topic, make_topic, numbered
):
    old = dashboard.post("records", topic=topic)
    page = dashboard.post("records", topic=topic, topic_id="another", after=old["ends"])
    assert (values(page), page["topic_id"]) == (values(old), old["topic_id"])


def test_one_record_can_be_seen_whole_and_raw(dashboard, topic, make_topic):
    make_topic()
    dashboard.post("send-record", topic=topic, value="a" * 70_000, headers=[("h", "b" * 5000)])
    (listed,) = dashboard.post("records", topic=topic)["records"]
    assert listed["value"]["is_cut"]
    assert listed["headers"][0][1]["text"] == "b" * 5000
    place = {"topic": topic, "partition": 0, "offset": 0}
    assert dashboard.post("record", **place)["value"]["text"] == "a" * 70_000
    raw = dashboard.post("record", is_raw=True, **place)
    assert raw["value"]["text"].count("61") == 70_000
    assert raw["headers"][0][1]["text"].count("62") == 5000
