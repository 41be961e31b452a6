import os

import pytest

from tests.cli.site import Site


@pytest.fixture(autouse=True)
def _own_world(tmp_path, monkeypatch):
    """The commands run in this process, whose logging they would otherwise take over."""
    monkeypatch.setattr("bridge.cli.conventions.configure_logging", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    for variable in [each for each in os.environ if each.startswith("DAILIAO_")]:
        monkeypatch.delenv(variable)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def filled(request, site):
    """A site whose store has two owners, on each kind of database."""
    if request.param == "postgresql":
        site.configure(database=request.getfixturevalue("postgres").new_database())
    return site.fill()
