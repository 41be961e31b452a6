"""The relay's rig, with a config through which an operator's commands reach the same store."""

import shutil
from datetime import UTC, datetime

import pytest

from bridge.config import Config
from bridge.core.limits import MINUTE
from bridge.core.rules import Rules
from tests.relay.conftest import any_chat, chat, empty_store
from tests.relay.rig import ALICE, DEVICE, MATRIX, TOKEN, Rig
from tests.support.process import free_port
from tests.support.store import KEY, open_store

__all__ = ["any_chat", "chat", "empty_store"]


@pytest.fixture
def store():
    """A test asks for PostgreSQL by parametrizing this."""
    return "sqlite"


@pytest.fixture
async def rig(store, empty_store, tmp_path, request):
    directory, url = tmp_path / "data", None
    if store == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    else:
        shutil.copytree(empty_store, directory)
    nowhere = f"http://127.0.0.1:{free_port()}"
    keys = {
        "matrix": MATRIX | {"homeserver": nowhere},
        "data_dir": directory,
        "secret_key": KEY,
        **({"database": url} if url else {}),
    }
    async with open_store(directory, url) as database:
        async with database.transaction() as tx:
            await tx.accounts.save_device(DEVICE)
        rig = Rig(database)
        rig.operator = Config.model_validate(keys)
        rig.workers.now = datetime.now(UTC) - MINUTE  # The operator has the real clock.
        try:
            await rig.command(f"!login {TOKEN}")
            async with database.transaction() as tx:
                await tx.owners.change(ALICE, first_run=None)
                await tx.owners.save_rules(ALICE, Rules())
            yield rig
            assert not rig.notices("Something went wrong")
        finally:
            await rig.workers.stop()
