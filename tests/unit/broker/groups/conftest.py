import pytest
import trio

from tests.support.groups import Rig


@pytest.fixture
def clock(autojump_clock):
    """pytest-trio uses a clock only if the test itself takes it as an argument."""
    return autojump_clock


@pytest.fixture
async def make_rig(nursery, clock):
    assert trio.lowlevel.current_clock() is clock

    async def make(settings=None):
        rig = Rig(nursery, settings)
        await rig.fail_over()
        return rig

    return make


@pytest.fixture
async def rig(make_rig):
    return await make_rig()
