import shutil

import pytest_asyncio

from tests.e2e.conftest import homeserver, rig, store
from tests.real_model import servers

__all__ = ["homeserver", "rig", "store"]


@pytest_asyncio.fixture(
    scope="session", loop_scope="session", params=[servers.llama, servers.ollama]
)
async def server(request, tmp_path_factory):
    """Its `base_url`. The tests share it, which saves reading the same prompt again."""
    directory = tmp_path_factory.mktemp(request.param.__name__)
    async with request.param(directory) as url:
        yield url
    shutil.rmtree(directory / "models", ignore_errors=True)  # Ollama's copy is a gigabyte.
