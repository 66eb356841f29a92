"""A store against a dict, through commits, roll-backs, saves and crashes."""

import functools
import random
import sqlite3

import pytest
import trio

from kafkalite.streams._runtime import store as store_module
from kafkalite.streams._runtime.disk import Position
from kafkalite.streams._runtime.errors import DamagedState, StreamsError
from kafkalite.streams._runtime.store import Store

KEYS = [b"", b"\0", b"a", b"a\0", b"\xff\xff"] + [b"k%03d" % n for n in range(150)]


def at(offset):
    return Position("id", {0: offset}, 0)


def applied(rows, changes):
    return {key: value for key, value in (rows | changes).items() if value is not None}


def assert_holds(view, rows, rng):
    keys = rng.sample(KEYS, 30)
    assert view.get_many(keys) == {key: rows[key] for key in keys if key in rows}
    start, stop = sorted(rng.sample(KEYS, 2))
    limit = rng.choice([1, 3, 1000])
    expected = sorted(row for row in rows.items() if start <= row[0] < stop)[:limit]
    assert view.scan(start, stop, limit) == expected


@pytest.mark.parametrize("seed", range(6))
def test_reads_see_each_layer_and_the_disk_holds_only_what_was_committed(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr(store_module, "_ROWS_PER_TURN", 8)
    rng, path = random.Random(seed), tmp_path / "s.sqlite"

    async def work(store, history, nursery):
        rows, sealed = history[-1], []
        for _ in range(60):
            step = rng.choice(["write"] * 3 + ["seal", "commit", "commit", "roll back", "save"])
            if step == "write":
                keys = rng.sample(KEYS, rng.choice([1, 20, 100]))
                changes = {key: rng.choice([None, b"", rng.randbytes(3)]) for key in keys}
                store.write(changes)
                rows = applied(rows, changes)
            elif step == "seal":
                store.seal()
                sealed.append(rows)
            elif step == "commit" and sealed:
                store.commit(at(len(history)))
                history.append(sealed.pop(0))
            elif step == "roll back":
                store.roll_back()
                rows, sealed = history[-1], []
            elif step == "save":
                nursery.start_soon(store.save)
            await trio.lowlevel.checkpoint()
            assert_holds(store, rows, rng)
            assert_holds(store.committed(), history[-1], rng)

    async def main():
        history, saved = [{}], 0
        for _ in range(6):
            store = Store(path)
            del history[store.position.total + 1 :]
            saved += store.position.total
            assert dict(store.scan(b"", b"\xff" * 3, 1000)) == history[-1]
            async with trio.open_nursery() as nursery:
                await work(store, history, nursery)
                nursery.cancel_scope.cancel()
            assert_holds(store.committed(), history[-1], rng)
            store.disk.close()
        assert saved

    trio.run(main)


@pytest.mark.parametrize("seed", range(6))
def test_a_long_restore_goes_through_runs_and_survives_crashes(seed, tmp_path, monkeypatch):
    small = {"_FAR": 5, "_BLOCK_ROWS": 7, "_BLOCKS_PER_COMMIT": 3, "_MOST_RUNS": 9}
    for name, value in small.items():
        monkeypatch.setattr(store_module, name, value)
    rng, path = random.Random(seed), tmp_path / "s.sqlite"
    changelog = [
        {key: rng.choice([None, b"", rng.randbytes(3)]) for key in rng.sample(KEYS, size)}
        for size in rng.choices([0, 1, 20, 100], k=60)
    ]
    runs = set()

    async def restore(store):
        for offset in range(store.position.total, len(changelog)):
            store.restore(changelog[offset], at(offset + 1), left=len(changelog) - offset - 1)
            if rng.random() < 0.7:
                await store.save()
                runs.add(store.disk.runs)
        await store.merge_runs()

    async def crash(scope):
        for _ in range(rng.randrange(150)):
            await trio.lowlevel.checkpoint()
        scope.cancel()

    async def main():
        while True:
            store = Store(path)
            async with trio.open_nursery() as nursery:
                nursery.start_soon(crash, nursery.cancel_scope)
                await restore(store)
                return store
            store.disk.close()

    store, rows = trio.run(main), functools.reduce(applied, changelog, {})
    assert dict(store.scan(b"", b"\xff" * 3, 1000)) == store.get_many(KEYS) == rows
    assert (max(runs), store.disk.runs) == (8, 0)


def saved_store(path):
    store = Store(path)
    store.restore({b"%05d" % n: bytes(100) for n in range(1000)}, at(1000))
    trio.run(store.save)
    store.disk.close()
    return store


def test_a_file_that_is_no_database_counts_as_empty(tmp_path):
    (path := tmp_path / "s.sqlite").write_bytes(b"not a database" * 100)
    assert Store(path).position == Position()
    assert saved_store(path).get_many([b"00001"])


def test_a_store_that_met_damage_never_answers_as_if_it_were_empty(tmp_path):
    store = saved_store(path := tmp_path / "s.sqlite")
    with path.open("r+b") as file:
        file.seek(6 * 8192)
        file.write(b"\xff" * 8 * 8192)
    for use in [lambda: store.scan(b"", b"z", 1000), lambda: store.get_many([b"1"]), store.seal]:
        with pytest.raises(DamagedState, match=r"s\.sqlite is damaged"):
            use()
    assert Store(path).position == Position()


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_closed_file_that_has_gone_is_not_taken_for_the_same(tmp_path, is_loaded, is_replaced):
    store = saved_store(path := tmp_path / "s.sqlite")
    older = path.read_bytes()
    store.restore({b"00001": b"new"}, at(1001))
    trio.run(store.save)
    if is_loaded:
        store.reload()
    store.disk.close()
    path.unlink()
    if is_replaced:
        path.write_bytes(older)
    with pytest.raises(DamagedState, match="deleted or replaced"):
        store.get_many([b"00001"])
    assert Store(path).position == Position()


def test_a_later_format_is_refused_and_kept(tmp_path):
    saved_store(path := tmp_path / "s.sqlite")
    db = sqlite3.connect(path)
    db.execute("PRAGMA user_version = 2")
    db.close()
    with pytest.raises(StreamsError, match="has format 2, from a later kafkalite"):
        Store(path)
    assert path.exists()
