"""The faults of KRaft mode: those of the embedded store give way to real ones among the voters."""

import contextlib
import logging

import trio

from kafkalite.broker.metadata import znodes
from kafkalite.store.interface import Delete, StoreError
from tests.support.sim.nemesis import Nemesis

logger = logging.getLogger("kafkalite.sim")


class KraftNemesis(Nemesis):
    def _store_faults(self):
        return {
            self.cut_store: 3,
            self.depose_controller: 1,
            self.strike_voter: 8,
            self.split_quorum: 4,
            self.reset_store_connections: 3,
        }

    def _pick_voter(self):
        voters = self._world.voters
        return self._rng.choice([*voters, *[self._world.quorum_leader() or voters[0]] * 3])

    async def strike_voter(self, _):
        voter = self._pick_voter()
        faults = [self.kill, self.kill, self.stop, self.pause, self.delay, self.fill_disk]
        if self._world.are_voters_apart:  # or else the brokers' faults do these, within budget
            faults += [self._cut_voters_power, self._replace_voters_disk]
        fault = self._rng.choice(faults)
        logger.info("FAULT %s on %s", fault.__name__, voter)
        await fault(voter)

    async def _cut_voters_power(self, voter):
        await voter.lose_power()
        await self._restart_later(voter)

    async def _replace_voters_disk(self, voter):
        if self._world.is_quorum_whole():
            await voter.lose_power(wipe=True)
            await self._restart_later(voter)

    async def split_quorum(self, _):
        voter = self._pick_voter()
        others = [other for other in self._world.voters if other is not voter]
        routes = [(voter.name, other.name) for other in others[: self._rng.randint(1, 2)]]
        back = [route[::-1] for route in routes]
        await self._block(self._rng.choice([routes, back, routes + back]))

    async def cut_store(self, machine):
        routes = [(machine.name, each.name) for each in self._world.voters if each is not machine]
        await self._block(routes + [route[::-1] for route in routes])

    async def reset_store_connections(self, machine):
        """While a failover is being written."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.kill, machine)
            await trio.sleep(self._rng.uniform(0, 0.05))
            for broker in self._world.machines.values():
                for voter in self._world.voters:
                    self._world.internet.reset(broker.name, voter.name)

    async def depose_controller(self, _):
        with contextlib.suppress(StoreError), trio.move_on_after(20):
            async with self._world.connect_store() as store:
                await store.write(Delete(znodes.CONTROLLER))
