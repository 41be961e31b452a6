import asyncio
import shutil

import pytest

from bridge.core.rules import Rules
from tests.relay.rig import ALICE, TOKEN, open_rig
from tests.support.store import open_store


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Copying a store is quicker than migrating one."""
    directory = tmp_path_factory.mktemp("store")

    async def migrate():
        async with open_store(directory):
            pass

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        runner.run(migrate())
    return directory


@pytest.fixture
async def rig(empty_store, tmp_path):
    async with open_rig(shutil.copytree(empty_store, tmp_path / "data")) as rig:
        await rig.command(f"!login {TOKEN}")
        async with rig.database.transaction() as tx:  # She has set nothing, and is asked nothing.
            await tx.owners.change(ALICE, first_run=None)
            await tx.owners.save_rules(ALICE, Rules())
        yield rig
        assert not rig.notices("Something went wrong")


@pytest.fixture
async def chat(rig):
    return await rig.chat()


@pytest.fixture(params=["invited", "linked"])
async def any_chat(rig, request):
    return await rig.chat(is_linked=request.param == "linked")
