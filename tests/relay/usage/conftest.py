import pytest

from bridge.companions.openai import OpenAiCompanion
from bridge.core.spending import month_of
from tests.support.openai import MODEL, OpenAiSimulator


class Hosted:
    """The backend `local`: the real client, and a simulated model that reports 110 tokens."""

    def __init__(self, rig, server):
        self.rig, self.server = rig, server

    async def configure(self, limits=None, **keys):
        local = {"type": "openai", "base_url": self.server.url, "model": MODEL}
        await self.rig.reconfigure(
            backends={"pouchy": {}, "local": local | {"api_key": "operators-key"} | keys},
            assistant={"backend": "local"},
            limits=limits or {},
        )
        config = self.rig.config.backends["local"]
        self.rig.companions["local"] = OpenAiCompanion(config, self.rig.host)


@pytest.fixture
async def hosted(rig):
    async with OpenAiSimulator() as server:
        hosted = Hosted(rig, server)
        await hosted.configure()
        await rig.command("!login local")
        yield hosted


@pytest.fixture
def ledger(rig):
    async def ledger(month=None):
        """By backend and payer."""
        async with rig.database.transaction() as tx:
            found = await tx.ledger.by_spender(month or month_of(tx.now))
        return {(who.backend, who.payer): totals for who, totals in found.items()}

    return ledger
