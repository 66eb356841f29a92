"""Simulated brokers with two data directories."""

import errno
import os

from tests.support.sim.damage import VALUES
from tests.support.sim.scenes import (
    scenario,
    write,
)
from tests.support.sim.world import TWO_DIRECTORIES


def on_two_directories(replicas=(1, 2, 3), brokers=4, **settings):
    def decorate(script):
        @scenario(brokers=brokers, replicas=replicas, log_dirs=TWO_DIRECTORIES, **settings)
        async def test(world, *machines):
            async with world.admin() as admin:
                await admin.create_topic("u", assignment=[replicas])
            for topic in "tu":
                await write(world, *VALUES, topic=topic)
            await script(world, *machines[: len(replicas)])

        return test

    return decorate


def fail_in(directory, operation, code=errno.EACCES):
    def attempt(path, *rest):
        if path.startswith(directory):
            raise OSError(code, os.strerror(code), path)
        return operation(path, *rest)

    return attempt
