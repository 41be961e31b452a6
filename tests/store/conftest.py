import pytest

from bridge.store import open_database


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return None


@pytest.fixture
async def database(tmp_path, url):
    async with open_database(tmp_path, url=url) as database:
        yield database
