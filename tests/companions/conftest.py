import pytest

from bridge.demo.pouchy import Simulator
from tests.companions.rig import Rig


@pytest.fixture
async def pouchy():
    async with Simulator() as simulator:
        yield simulator


@pytest.fixture
async def rig(pouchy):
    rig = Rig(pouchy)
    await rig.restart()
    yield rig
    await rig.stop()


@pytest.fixture(params=["new", "old"])
def either_format(request, pouchy):
    pouchy.settings.old_format = request.param == "old"


@pytest.fixture
def old_format(pouchy):
    pouchy.settings.old_format = True
