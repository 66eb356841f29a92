"""The data directory: its owner, and when its logs can be trusted."""

import contextlib
import itertools
import os
import random
import subprocess
import sys

import pytest

from kafkalite.broker.log.directories import open_directories
from kafkalite.broker.log.layout import partition_metadata
from kafkalite.broker.log.os_disk import OsDisk
from kafkalite.broker.log.state_file import UnusableData
from kafkalite.protocol.batch import stamp
from tests.support.logs import append_as_leader, make_batch
from tests.support.sim.disk import Killed, SimDisk

ID, OTHER_ID = b"a" * 16, b"b" * 16


@contextlib.contextmanager
def opened(disk, path="/data", broker_id=1, in_zookeeper=()):
    with open_directories(disk, lambda: 0, [path], broker_id, random.Random()) as directories:
        directories.known_topics.ids.update(in_zookeeper)
        directories.load()
        yield directories.all[0]


async def used_disk(*, stop_cleanly):
    disk = SimDisk(random.Random(0))
    with opened(disk) as directory:
        assert directory.may_have_lost_data  # for all it knows, it was emptied
        await directory.claim(1, "cluster")
        log = directory.open_log(("t", 0), ID)
        append_as_leader(log, make_batch(b"v"), 0)
        log.advance_high_watermark(1)
        await (directory.close() if stop_cleanly else directory.save_state())
    return disk


@pytest.mark.parametrize(
    ("stop_cleanly", "power_cut", "suspect"),
    [(True, False, False), (True, True, False), (False, False, False), (False, True, True)],
)
async def test_only_a_power_cut_without_a_clean_stop_is_suspect(stop_cleanly, power_cut, suspect):
    disk = await used_disk(stop_cleanly=stop_cleanly)
    if power_cut:
        disk.lose_power()
    with opened(disk) as directory:
        assert directory.may_have_lost_data == suspect
        assert suspect or directory.logs["t", 0].log.high_watermark == 1


async def test_a_clean_stop_vouches_for_one_start_only():
    """KAFKA-15375."""
    disk = await used_disk(stop_cleanly=True)
    with opened(disk) as directory:
        await directory.claim(1, "cluster")
    disk.lose_power()
    with opened(disk) as directory:
        assert directory.may_have_lost_data


async def test_a_missing_partition_stays_suspect_until_the_cluster_has_been_told():
    disk = await used_disk(stop_cleanly=True)
    await disk.remove_directory("/data/t-0")
    for _ in range(2):
        with opened(disk) as directory:
            assert directory.may_have_lost_data


async def test_another_topics_log_is_set_aside_and_never_deleted():
    disk = await used_disk(stop_cleanly=True)
    with open_directories(disk, lambda: 0, ["/data"], 1, random.Random()) as directories:
        directories.load()
        assert directories.open_log(("t", 0), OTHER_ID).end_offset == 0
        await directories.close()
    (stray,) = [name for name in disk.names("/data") if name.endswith("-stray")]
    assert disk.size(f"/data/{stray}/{0:020d}.log") > 0


async def test_names_that_differ_only_in_case_get_directories_that_differ_in_more():
    disk = SimDisk(random.Random(0))
    with opened(disk) as directory:
        paths = [
            directory.open_log(key, id_).directory
            for key, id_ in [(("T", 0), ID), (("t", 0), OTHER_ID)]
        ]
        assert paths[0].lower() != paths[1].lower()
    both = {("T", 0): ID, ("t", 0): OTHER_ID}
    with opened(disk, in_zookeeper=both) as directory:
        assert directory.topic_ids() == both


async def test_a_directory_has_one_user_and_one_owner(tmp_path):
    with opened(OsDisk(), str(tmp_path)) as directory:
        await directory.claim(1, "cluster")
        with pytest.raises(UnusableData, match="in use"), opened(OsDisk(), str(tmp_path)):
            pass
    with (
        pytest.raises(UnusableData, match="belongs to broker 1"),
        opened(OsDisk(), str(tmp_path), 2),
    ):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a birth time can be copied")
async def test_after_a_kill_a_new_owner_or_name_does_not_make_a_copy(tmp_path):
    with opened(OsDisk(), str(tmp_path / "data")) as directory:
        await directory.claim(1, "cluster")
    subprocess.run(["chown", "-R", str(os.getuid()), "data"], cwd=tmp_path, check=True)
    (tmp_path / "data").rename(tmp_path / "moved")
    subprocess.run(["cp", "-a", "moved", "copied"], cwd=tmp_path, check=True)
    for name in "moved", "copied":
        with opened(OsDisk(), str(tmp_path / name)) as directory:
            assert directory.may_have_lost_data == (name == "copied")


@pytest.mark.parametrize("names", [[], [".lock"]])
def test_the_lock_file_is_left_as_it_was_found(tmp_path, names):
    for name in names:
        (tmp_path / name).touch()
    with opened(OsDisk(), str(tmp_path)):
        assert (tmp_path / ".lock").exists()
    assert [path.name for path in tmp_path.iterdir()] == names


async def test_a_log_that_was_put_in_while_the_broker_was_stopped_is_suspect():
    disk = await used_disk(stop_cleanly=True)
    disk.make_directory("/data/u-0")
    disk.create("/data/u-0/partition.metadata", partition_metadata(OTHER_ID))
    disk.create(f"/data/u-0/{0:020d}.log")
    with opened(disk, in_zookeeper={("u", 0): OTHER_ID}) as directory:
        assert directory.may_have_lost_data


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        ((b"", b""), "one is a copy of the other"),
        ((b"broker.id=1", b"broker.id=2"), "belongs to broker 2, not 1"),
        ((b"=cluster", b"=another"), "is from cluster another"),
    ],
)
async def test_directories_must_be_different_ones_of_one_broker(edit, complaint):
    disk = await used_disk(stop_cleanly=True)
    disk.make_directory("/more")
    disk.create("/more/meta.properties", disk.read("/data/meta.properties").replace(*edit))
    with (
        pytest.raises(UnusableData, match=complaint),
        open_directories(disk, lambda: 0, ["/data", "/more"], None, random.Random()),
    ):
        pass


@pytest.mark.parametrize("damage", [b"\0\0\0", b"note=\xff", b"note=\\u12"])
async def test_a_damaged_line_of_meta_properties_does_not_hide_the_owner(damage):
    disk = await used_disk(stop_cleanly=True)
    disk.create("/data/meta.properties", damage + b"\n" + disk.read("/data/meta.properties"))
    with pytest.raises(UnusableData, match="belongs to broker 1, not 2"), opened(disk, broker_id=2):
        pass


@pytest.mark.parametrize("paths", [["/data", "/more"], ["/more", "/data"]])
async def test_a_half_made_log_gives_way_to_its_twin(paths):
    disk = await used_disk(stop_cleanly=True)
    disk.make_directory("/more/t-0")
    disk.create("/more/t-0/partition.metadata", partition_metadata(ID))
    with open_directories(disk, lambda: 0, paths, 1, random.Random()) as directories:
        directories.known_topics.ids["t", 0] = ID
        directories.load()
        assert directories.open_log(("t", 0), ID).end_offset == 1
        assert not disk.exists("/more/t-0")
        assert directories.intact == {(ID, 0)}


@pytest.mark.parametrize("topic", ["t", "t" * 240])
@pytest.mark.parametrize("lose_the_other", [False, True])
async def test_an_unfinished_deletion_excuses_its_own_log_and_no_other(topic, lose_the_other):
    disk = SimDisk(random.Random(0))
    with opened(disk) as directory:
        await directory.claim(1, "cluster")
        for partition in 0, 1:
            directory.open_log((topic, partition), ID)
        await directory.save_state()
        directory.delete_log((topic, 1))
    if lose_the_other:
        await disk.remove_directory(f"/data/{topic}-0")
    with opened(disk) as directory:
        assert directory.may_have_lost_data == lose_the_other


@pytest.mark.parametrize("take_back", [lambda log: log.truncate(0), lambda log: log.reset(0)])
async def test_a_high_watermark_that_went_back_is_saved_too(take_back):
    disk = await used_disk(stop_cleanly=True)
    with opened(disk) as directory:
        await directory.claim(1, "cluster")
        take_back(directory.logs["t", 0].log)
        await directory.save_state()
    with opened(disk) as directory:
        assert not directory.may_have_lost_data


async def test_an_unfinished_deletion_does_not_excuse_a_later_log_of_its_partition():
    disk = await used_disk(stop_cleanly=True)
    with opened(disk) as directory:
        await directory.claim(1, "cluster")
        directory.delete_log(("t", 0))  # it has moved away, and then back
        directory.open_log(("t", 0), ID)
        await directory.save_state()
    await disk.remove_directory("/data/t-0")
    with opened(disk) as directory:
        assert directory.may_have_lost_data


async def copied_by_the_first_release(*offsets, torn=b""):
    """It left gaps as they came, and was killed before any checkpoint of the log."""
    disk = await used_disk(stop_cleanly=False)
    disk.remove("/data/meta.origin")
    batches = [make_batch(b"v") for _ in offsets]
    for batch, offset in zip(batches, offsets, strict=True):
        stamp(batch, offset, 0)
    disk.create(f"/data/t-0/{0:020d}.log", b"".join([*batches, torn]))
    return disk


def offsets_in(directory):
    return [header.base_offset for header in directory.logs["t", 0].log.headers(0)]


@pytest.mark.parametrize("torn", [b"", bytes(20)])
@pytest.mark.parametrize("offsets", [[2], [0, 2, 6]])
async def test_the_first_releases_gaps_survive_a_kill_at_any_step_of_the_upgrade(offsets, torn):
    for steps in itertools.count():
        disk = await copied_by_the_first_release(*offsets, torn=torn)
        disk.steps_until_killed = steps
        is_done = True
        try:
            with opened(disk) as directory:
                await directory.count_start()
        except* Killed:
            is_done = False
        disk.steps_until_killed = None
        with opened(disk) as directory:
            assert offsets_in(directory) == offsets
            assert not directory.logs["t", 0].log.lost_data
        if is_done:
            assert directory.identity.is_original
            break
        assert steps < 100


async def test_the_first_releases_gap_survives_a_truncation_to_the_batch_after_it():
    disk = await copied_by_the_first_release(0, 6, 7)
    with opened(disk) as directory:
        await directory.count_start()
        directory.logs["t", 0].log.truncate(7)
    with opened(disk) as directory:
        assert offsets_in(directory) == [0, 6]


async def test_an_offset_that_the_next_batch_contradicts_is_no_gap_of_the_first_releases():
    with opened(await copied_by_the_first_release(0, 17, 2)) as directory:
        assert directory.is_damaged(("t", 0))
