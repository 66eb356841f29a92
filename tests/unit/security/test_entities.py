"""A broker's copy of /config/users and /config/clients."""

import trio

from kafkalite.metadata.entities import EntityConfigs, edit_entity
from kafkalite_zk.embedded import EmbeddedZooKeeper
from kafkalite_zk.store import Delete, Set


async def test_it_follows_every_kind_of_change_and_a_new_session(autojump_clock):
    zookeeper, entities = EmbeddedZooKeeper(), EntityConfigs()
    async with zookeeper.client().connect() as tool:
        async with zookeeper.client().connect() as store, trio.open_nursery() as nursery:
            await entities.load(store)
            nursery.start_soon(entities.follow, store)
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
            nursery.cancel_scope.cancel()
        await tool.write(Delete("/config/users/b"))
        await entities.load(tool)
        assert entities.configs.keys() == {"users/a/clients/x", "users/a"}


async def test_edits_at_the_same_time_all_land(autojump_clock):
    entities = EntityConfigs()
    async with EmbeddedZooKeeper().client(latency=lambda: 0.01).connect() as store:
        await entities.load(store)
        async with trio.open_nursery() as nursery:
            for key in "abc":
                nursery.start_soon(entities.edit, "users/a", lambda config, k=key: config | {k: ""})
        assert entities.configs == {"users/a": dict.fromkeys("abc", "")}
