import pytest

from bridge.store import open_database


@pytest.fixture
async def database(tmp_path):
    async with open_database(tmp_path) as database:
        yield database
