import pytest

from tests.upgrade.installation import Installation


@pytest.fixture(params=["sqlite", "postgresql"])
def old(request, tmp_path):
    postgres = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    return Installation(tmp_path, postgres)
