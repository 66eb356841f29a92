"""A broker's copy of /config/users and /config/clients."""

import contextlib

import trio

from kafkalite.broker.metadata.entities import EntityConfigs, edit_entity
from kafkalite.store.embedded import EmbeddedZooKeeper
from kafkalite.store.interface import Delete, Set


@contextlib.asynccontextmanager
async def following(zookeeper):
    entities = EntityConfigs()
    client = zookeeper.client(latency=lambda: 0.01)
    async with client.connect() as store, trio.open_nursery() as nursery:
        await entities.load(store)
        nursery.start_soon(entities.follow, store)
        yield entities
        nursery.cancel_scope.cancel()


async def test_it_follows_every_kind_of_change_and_a_new_session(autojump_clock):
    zookeeper = EmbeddedZooKeeper()
    async with zookeeper.client().connect() as tool:
        async with following(zookeeper) as entities:
            names = "users/a/clients/x", "users/a", "users/b", "clients/x"
            for name in names:
                await edit_entity(tool, name, lambda config: config | {"k": "1"})
            await trio.sleep(1)
            assert entities.configs == {name: {"k": "1"} for name in names}
            await tool.write(Delete("/config/users/b"), Set("/config/clients/x", b"{malformed"))
            await trio.sleep(1)
            assert entities.configs.keys() == {"users/a/clients/x", "users/a"}
            await edit_entity(tool, "users/b", lambda _: {"k": "2"})
            await trio.sleep(1)
            assert entities.configs["users/b"] == {"k": "2"}
        await tool.write(Delete("/config/users/b"))
        await entities.load(tool)
        assert entities.configs.keys() == {"users/a/clients/x", "users/a"}


async def test_edits_at_the_same_time_all_land(autojump_clock):
    async with following(EmbeddedZooKeeper()) as entities:
        async with trio.open_nursery() as nursery:
            for key in "abc":
                nursery.start_soon(entities.edit, "users/a", lambda config, k=key: config | {k: ""})
        assert entities.configs == {"users/a": dict.fromkeys("abc", "")}


async def test_an_emptied_entity_leaves_no_znode_and_no_watch(autojump_clock):
    zookeeper = EmbeddedZooKeeper()
    async with zookeeper.client().connect() as tool, following(zookeeper) as entities:
        names = "users/a/clients/x", "users/a/clients/y", "users/a", "clients/x"
        for name in names:
            await entities.edit(name, lambda _: {"k": "1"})
        await trio.sleep(1)
        for name in "users/a", "users/a/clients/x", "clients/x":
            await entities.edit(name, lambda _: {})
        assert await tool.children("/config/users/a/clients") == ["y"]
        assert entities.configs == {"users/a/clients/y": {"k": "1"}}
        await entities.edit("users/a/clients/y", lambda _: {})
        await trio.sleep(1)
        assert await tool.children("/config/users") == await tool.children("/config/clients") == []
        assert entities._store._watchers.keys() == {"/config/users", "/config/clients"}


async def test_an_entity_is_followed_however_soon_it_comes_back(autojump_clock):
    zookeeper, name = EmbeddedZooKeeper(), "users/a/clients/x"
    async with zookeeper.client().connect() as tool, following(zookeeper) as entities:
        for pause in range(40):
            for config in {"k": "old"}, {}, {"k": "new"}:
                await edit_entity(tool, name, lambda _, config=config: config)
                await trio.sleep(pause / 200)
            await trio.sleep(1)
            assert entities.configs == {name: {"k": "new"}}
            await edit_entity(tool, name, lambda _: {})
            await trio.sleep(1)
            assert entities.configs == {}


async def test_a_clusters_brokers_share_one_decoy_secret_for_good(autojump_clock):
    zookeeper = EmbeddedZooKeeper()
    async with following(zookeeper) as one, following(zookeeper) as two:
        assert one.decoy_secret != two.decoy_secret
        await one.edit("users/a", lambda _: {"k": "1"})
        await trio.sleep(1)
        secret = one.decoy_secret
        assert two.decoy_secret == secret
        await two.edit("users/a", lambda _: {})
    async with following(zookeeper) as restarted:
        assert (restarted.decoy_secret, restarted.configs) == (secret, {})


async def test_a_removal_whose_reply_is_lost_is_not_made_twice(autojump_clock):
    client, seen = EmbeddedZooKeeper().client(), []
    async with client.connect() as store:
        await edit_entity(store, "users/a", lambda _: {"k": "1"})
        client.lose_next_reply(applied=True)
        await edit_entity(store, "users/a", lambda config: seen.append(config) or {})
        assert (seen, await store.get("/config/users/a")) == ([{"k": "1"}], None)
