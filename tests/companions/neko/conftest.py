import pytest

from bridge.companions.neko import NekoCompanion, Timing
from bridge.config.models import NekoBackend
from tests.companions.neko.rig import Rig
from tests.support.neko import NekoSimulator
from tests.support.waiting import PATIENCE

BRISK = {"queue": PATIENCE, "turn": PATIENCE, "aftermath": 0, "saving": 0, "flags": 0}


@pytest.fixture
async def neko():
    async with NekoSimulator() as simulator:
        yield simulator


@pytest.fixture
async def start(neko):
    """Starts a client, with any of its deadlines and keys changed."""
    rigs = []

    def start(timing=None, *, max_sessions=10, idle_seconds=600, **keys):
        config = NekoBackend(type="neko", base_url=neko.url, **{"template": neko.template} | keys)
        companion = NekoCompanion(
            config,
            max_sessions=max_sessions,
            idle_seconds=idle_seconds,
            timing=Timing(**BRISK | (timing or {})),
        )
        rigs.append(Rig(companion))
        return rigs[-1]

    yield start
    for rig in rigs:
        await rig.stop()


@pytest.fixture
async def rig(start):
    return start()
