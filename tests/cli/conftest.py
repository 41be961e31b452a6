import os

import pytest

from tests.cli.rig import CliRig


@pytest.fixture(autouse=True)
def _own_world(tmp_path, monkeypatch):
    """The commands run in this process, whose logging they would otherwise take over."""
    monkeypatch.setattr("bridge.cli.conventions.configure_logging", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    for variable in [each for each in os.environ if each.startswith("DAILIAO_")]:
        monkeypatch.delenv(variable)


@pytest.fixture
def rig(tmp_path):
    return CliRig(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def filled(request, rig):
    """A rig whose store has two owners, on each kind of database."""
    if request.param == "postgresql":
        rig.configure(database=request.getfixturevalue("postgres").new_database())
    return rig.fill()
