"""Where files go, when they end, and what is done about those that are there already."""

import datetime
import json
import posixpath

import pytest

from kafkalite.client import Offset
from kafkalite.connect import ConnectError, Schema, TaskStopped
from kafkalite.connect._connectors.storage.store import Stamp
from tests.support.storage.simulation import START_MS, RangeSettings, Stored, World

BY_FIELD = {"partitioner.class": "FieldPartitioner", "partition.field.name": "k"}
HOURLY = {"partitioner.class": "HourlyPartitioner", "timestamp.extractor": "Record"}


def folders(world):
    return [posixpath.dirname(name).removeprefix("topics/t/") for name in sorted(world.files)]


def sizes(world):
    return [file.data.count(b"\n") for _, file in sorted(world.files.items())]


def settle(task):
    for _ in range(3):
        task.poll()
        task.world.land_all()


@pytest.mark.parametrize(
    ("config", "folder"),
    [
        ({"partitioner.class": "DailyPartitioner"}, "year=2023/month=11/day=14"),
        (HOURLY | {"timezone": "Asia/Kolkata"}, "year=2024/month=12/day=31/hour=05"),
        (
            {
                "partitioner.class": "TimeBasedPartitioner",
                "partition.duration.ms": 600_000,
                "path.format": "'Year'=YYYY/MMM/dd/HH-mm/",  # Java's YYYY would be 2025.
                "locale": "US",
                "timestamp.extractor": "Record",
            },
            "Year=2024/Dec/30/23-50",
        ),
        *(
            (
                HOURLY | {"timestamp.extractor": "RecordField", "timestamp.field": field},
                "year=2001/month=09/day=09/hour=01",
            )
            for field in ("ms", "in.text", "in.time")
        ),
        (BY_FIELD | {"partition.field.name": "ms,in.ok,none"}, f"ms={10**12}/in.ok=true/none=null"),
    ],
)
def test_the_partitioners(config, folder):
    world, time = World(), datetime.datetime(2001, 9, 9, 1, 46, tzinfo=datetime.UTC)
    inner = {"text": "2001-09-09T03:46:40+02:00", "time": time, "ok": True}
    world.append({"ms": 10**12, "in": inner}, timestamp=1_735_603_199_000)
    world.run(config)
    assert folders(world) == [folder]


def test_a_day_begins_at_its_own_midnight_across_a_change_of_the_clocks():
    world, midnight = World(), 1_729_980_000_000  # 27 October 2024 in Paris has 25 hours.
    for time in midnight - 1, midnight, midnight + 25 * 3_600_000 - 1, midnight + 25 * 3_600_000:
        world.append({}, timestamp=time)
    world.run(HOURLY | {"partitioner.class": "DailyPartitioner", "timezone": "Europe/Paris"})
    assert [folder[-2:] for folder in folders(world)] == ["26", "27", "28"]
    assert sizes(world) == [1, 2, 1]


def test_no_text_climbs_out_of_its_folder():
    world = World(settings_class=RangeSettings)
    for text in "../../x", "/", "a\\b", "%2F", "\n\0", "..", "":
        world.append({"k": text})
    world.append({"k": 1}, topic="..")
    world.append({"k": 1}, topic="../b")
    world.run(BY_FIELD)
    assert set(folders(world)) == {
        *("k=..%2F..%2Fx", "k=%2F", "k=a%5Cb", "k=%252F", "k=%0A%00", "k=..", "k="),
        *("topics/%2E%2E/k=1", "topics/..%2Fb/k=1"),
    }
    assert "topics/..%2Fb/k=1/..%2Fb+0+0000000008+0000000008.json" in world.files


@pytest.mark.parametrize(
    ("value", "schema", "cause"),
    [
        ({"k": "x" * 300}, None, "too long"),
        ({"k": [1]}, None, "can name a folder"),
        ({"k": 1.0}, None, "can name a folder"),
        ({"k": "\ud800"}, None, "surrogates"),
        ("text", None, "has no fields"),
        ({"j": 1}, Schema.struct({"j": Schema("int8")}), "no field 'k'"),
    ],
)
def test_a_record_that_names_no_folder_is_rejected(value, schema, cause):
    world = World()
    world.append({"k": 1})
    world.append(value, value_schema=schema)
    world.run(BY_FIELD)
    assert folders(world) == ["k=1"]
    assert [(offset, cause in text) for offset, text in world.rejected] == [(1, True)]


@pytest.mark.parametrize(
    ("config", "wait"),
    [
        ({}, 60_000),
        ({"rotate.interval.ms": 600_000}, 600_000),
        ({"rotate.schedule.interval.ms": 3_600_000}, 2_800_000),  # at 23:00
        ({"rotate.schedule.interval.ms": 3_600_000, "timezone": "Asia/Kolkata"}, 1_000_000),
        (HOURLY | {"rotate.interval.ms": 5000}, 5000),
    ],
)
def test_a_quiet_topic_is_stored(config, wait):
    world = World()
    world.produce(2)
    settle(task := world.start(config))
    world.now += wait - 1
    settle(task)
    assert not world.files
    world.now += 1
    settle(task)
    assert sizes(world) == [2]
    assert list(world.committed.values()) == [2]


def test_timed_rotation_can_be_turned_off():
    world = World()
    world.produce(4)
    settle(task := world.start({"rotate.schedule.interval.ms": -1, "flush.size": 3}))
    world.now += 10**9
    settle(task)
    assert sizes(world) == [3]


def test_the_records_own_times_end_a_file():
    world = World()
    for seconds in 0, 9, 10, 5, 19, 20:
        world.append({}, timestamp=START_MS + seconds * 1000)
    world.run(HOURLY | {"rotate.interval.ms": 10_000})
    assert sizes(world) == [2, 3, 1]


def test_memory_stays_within_one_budget_through_an_outage_that_rejects_nothing():
    world, budget = World(partitions=4), 200_000
    for number in range(4):
        world.produce(300, number, folders=200)
    world.failure_rate = 1
    task = world.start(BY_FIELD | {"buffer.memory": budget, "flush.size": 10**6})
    for _ in range(100):
        task.poll(5)
        world.now += 100
        assert task.figures["buffered_bytes"] < budget + 20 * 2200  # one batch more
    assert len(task.paused) == 4
    assert task.figures["retrying"] == "the store is down"
    world.failure_rate = 0
    task.finish()
    assert (world.places(), world.rejected) == (world.expected(), [])
    assert "retrying" not in task.figures


def test_an_orderly_stop_finishes_the_cut_under_way_and_begins_no_other():
    world = World()
    world.produce(4)
    (task := world.start({"flush.size": 3})).poll()
    task.sink.revoked(world.partitions)
    assert sizes(world) == [3]
    (offset,) = world.committed.values()
    assert (offset, "files" in offset.metadata) == (3, False)


def test_a_stop_in_the_middle_of_a_batch_commits_none_of_it(monkeypatch):
    def stop(seconds):
        raise TaskStopped

    world = World()
    world.produce(4)
    monkeypatch.setattr(task := world.start({}), "wait", stop)
    with pytest.raises(TaskStopped):
        task.poll()
    task.sink.revoked(world.partitions)
    assert world.committed == {}


def test_a_cut_that_cannot_be_repeated_is_read_again_and_made_anew():
    world = World()
    world.produce(4)
    world.start({"flush.size": 4}).poll()
    world.uploads.clear()
    log = world.logs[world.partitions[0]]
    fields = {"at": Schema.array(Schema("int32")), "k": Schema("int32")}
    log[2] = log[2].replace(value_schema=Schema.struct(fields))  # as another converter might
    world.run({})
    assert (world.places(), sizes(world)) == (world.expected(), [2, 1, 1])


@pytest.mark.parametrize("is_by_transform", [True, False])
def test_records_that_may_have_moved_between_a_half_stored_cuts_folders_stop_it(is_by_transform):
    world, config = World(), BY_FIELD | {"flush.size": 4}
    for offset, k in enumerate([0, 1, 1, 0]):
        world.append({"at": [1, 0, offset], "k": k})
    world.start(config).poll()
    world.land(world.uploads[0])
    world.uploads.clear()
    world.transforms = {"transforms": "mask"} if is_by_transform else {}
    with pytest.raises(ConnectError, match="from offset 0 on were half stored"):
        world.run(config | ({} if is_by_transform else {"partition.field.name": "j"}))
    world.transforms = {}
    world.run(config)
    world.transforms = {"transforms": "mask"}
    world.run(config)
    assert world.places() == world.expected()


def test_a_topic_that_is_made_again_gets_files_beside_the_old_ones():
    world = World()
    world.produce(2)
    world.run({})
    world.make_topic_again()
    world.produce(3)
    world.run({})
    first, second = sorted(world.files, key=len)
    assert second.startswith(first.removesuffix("json"))
    assert len(world.places()) == 5


def test_a_deleted_topics_late_commit_does_not_skip_the_new_ones_records():
    world = World()
    world.produce(2)
    world.run({})
    committed = world.committed
    world.make_topic_again()
    world.produce(3)
    world.committed = committed
    world.run({})
    assert len(world.places()) == 5


def leave_confluents_files(world, cuts):
    """Files by field, for each range of offsets, with no stamps."""
    for start, end in cuts:
        records = [r for r in world.logs[world.partitions[0]] if start <= r.offset < end]
        for k in {record.value["k"] for record in records}:
            held = [record for record in records if record.value["k"] == k]
            last = f"+{held[-1].offset:010}" * world.settings_class.names_last_offset
            data = "".join(json.dumps(record.value) + "\n" for record in held).encode()
            name = f"topics/t/k={k}/t+0+{held[0].offset:010}{last}.json"
            world.files[name] = Stored(data, Stamp(None, None), world.now)


@pytest.mark.parametrize("settings_class", [World().settings_class, RangeSettings])
@pytest.mark.parametrize("committed", [None, 0, 10, 20])
def test_confluents_files_and_offsets_carry_over(settings_class, committed):
    world = World(settings_class=settings_class)
    world.produce(30, folders=3)
    leave_confluents_files(world, [(0, 10), (10, 20)])
    theirs = dict(world.files)
    if committed is not None:
        world.committed[world.partitions[0]] = Offset(committed)
    world.run(BY_FIELD | {"flush.size": 7})
    assert world.places() == world.expected()
    assert theirs.items() <= world.files.items()


def test_compaction_under_confluents_last_file_loses_nothing():
    world = World()
    world.produce(10)
    leave_confluents_files(world, [(0, 6)])
    del world.logs[world.partitions[0]][2:4]
    world.run(BY_FIELD)
    assert [offset for _, _, offset in world.places()] == list(range(10))


def test_confluents_files_of_an_earlier_topic_hide_no_record():
    world = World()
    world.produce(5)
    leave_confluents_files(world, [(0, 5)])
    world.now += 60_000
    world.make_topic_again()
    world.produce(5)
    world.run(BY_FIELD)
    assert len(set(world.places())) == len(world.places()) == 10


@pytest.mark.parametrize("settings_class", [World().settings_class, RangeSettings])
@pytest.mark.parametrize("same", [0, 3])
def test_old_timestamps_over_confluents_files_of_an_earlier_topic_stop_it(settings_class, same):
    world = World(settings_class=settings_class)
    world.produce(5)
    leave_confluents_files(world, [(0, 5)])
    old = world.logs[world.partitions[0]]
    world.make_topic_again()
    for record in old[:same]:
        world.append(record.value)
    world.produce(5)
    with pytest.raises(ConnectError, match=f"offset {same}, but it has other contents"):
        world.run(BY_FIELD)
    assert not any(world.committed.values())


def test_a_reset_writes_again_only_what_was_deleted():
    world = World()
    world.produce(9)
    world.run({"flush.size": 3})
    del world.files["topics/t/partition=0/t+0+0000000003.json"]
    world.committed.clear()
    world.run({"flush.size": 2})
    assert (world.places(), sizes(world)) == (world.expected(), [3, 2, 1, 3])
