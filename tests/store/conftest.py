import pytest

from tests.support.store import open_store


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return None


@pytest.fixture
async def database(tmp_path, url):
    async with open_store(tmp_path, url=url) as database:
        yield database
