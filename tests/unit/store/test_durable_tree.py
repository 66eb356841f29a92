"""The embedded store's file."""

import pytest

from kafkalite.store.durable_tree import DurableTree
from kafkalite.store.interface import Create, Delete, NodeExists, Set, StoreError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "znodes"


def write(tree, *ops):
    tree.apply(ops, session_id=7)


def test_everything_but_ephemerals_comes_back_and_no_counter_goes_back(path):
    tree = DurableTree(path)
    write(tree, Create("/a", b"1"), Create("/a/n", sequential=True), Create("/gone"))
    write(tree, Set("/a", b"2"), Delete("/a/n0000000000"), Delete("/gone"))
    with pytest.raises(NodeExists):
        write(tree, Set("/a", b"refused"), Create("/a"))
    write(tree, Create("/live", ephemeral=True))

    DurableTree(path)  # which rewrites the file
    again = DurableTree(path)
    assert again.walk("/") == {"/": b"", "/a": b"2"}
    assert again.get("/a") == tree.get("/a")
    write(again, Create("/a/n", sequential=True))
    assert again.get("/a/n0000000001").czxid > tree.get("/live").czxid


def test_an_append_that_was_cut_short_is_dropped_whole(path):
    tree = DurableTree(path)
    write(tree, Create("/a", b"1"))
    acknowledged = path.read_bytes()
    write(tree, Set("/a", b"2"), Create("/b"))
    whole = path.read_bytes()
    for data in [
        acknowledged + bytes(50),
        *(whole[:n] for n in range(len(acknowledged), len(whole), 9)),
    ]:
        path.write_bytes(data)
        assert DurableTree(path).walk("/") == {"/": b"", "/a": b"1"}


def test_any_damaged_byte_stops_the_start(path):
    write(DurableTree(path), Create("/a", b"1"))
    whole = path.read_bytes()
    for index in range(len(whole)):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 0x40]) + whole[index + 1 :])
        with pytest.raises(StoreError, match="Upgrade" if index in (4, 5) else "damaged"):
            DurableTree(path)


def test_the_file_does_not_grow_without_bound(path):
    tree = DurableTree(path)
    write(tree, Create("/a"))
    for number in range(30):
        write(tree, Set("/a", bytes([number]) * 100_000))
    assert path.stat().st_size < 1_200_000
    assert DurableTree(path).get("/a") == tree.get("/a")
