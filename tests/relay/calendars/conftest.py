import pytest

from bridge.knowledge.calendars import reading
from tests.support.calendars import serve_feed


@pytest.fixture
async def feed(rig, monkeypatch):
    """A listed server, and an owner in Berlin, where it is 13:00 on Monday 2026-01-05.

    Its files are parsed in this process, which is quicker. Radicale's go through the child.
    """

    async def run(function, *arguments):
        return function(*arguments)

    monkeypatch.setattr(reading._PARSERS, "run", run)
    async with serve_feed() as feed:
        await rig.reconfigure(calendar={"private_hosts": [feed.host]})
        await rig.command("!timezone Europe/Berlin")
        yield feed


@pytest.fixture
async def connected(rig, feed):
    assert "is connected" in await rig.command(f"!calendar {feed.address}")
    await rig.command("!calendar for everyone")
    return feed
