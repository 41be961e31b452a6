import pytest

from tests.companions.openai.rig import OpenAiRig
from tests.support.openai import OpenAiSimulator


@pytest.fixture
async def server():
    async with OpenAiSimulator() as server:
        yield server


@pytest.fixture
def rig(server):
    return OpenAiRig(server)
