from datetime import date, timedelta

import pytest

from bridge.companions.errors import Rejected
from bridge.companions.neko import last_use
from tests.companions.neko.rig import chat_info
from tests.support.waiting import eventually

OTHER = chat_info(2, visitor="@other:example.org")
NEWCOMER = chat_info(3, visitor="@new:example.org")


class Calendar:
    def __init__(self, neko, start):
        self.today = date(2027, 1, 1)
        self._neko = neko
        self._start = start

    async def visit(self, *chats, **keys):
        rig = self._start(**keys)
        for chat in chats:
            await rig.ask("hello", chat)
        await rig.stop()

    async def sweep(self):
        """In a client of its own, so that nothing rests on what an earlier one knew."""
        paths = []
        self._neko.intercept = lambda request: paths.append(request.path)
        rig = self._start({"sweep": 0.01})
        # Two whole sweeps: the record loses a name in the one after its deletion.
        await eventually(lambda: paths.count("/api/memory/recent_files") >= 3)
        await rig.stop()

    async def pass_days(self, days):
        await self.sweep()
        self.today += timedelta(days=days)
        await self.sweep()


@pytest.fixture
def calendar(neko, start, monkeypatch):
    calendar = Calendar(neko, start)
    monkeypatch.setattr(last_use, "today", lambda: calendar.today)
    return calendar


async def test_a_character_idle_for_over_90_days_goes_and_makes_room(neko, calendar):
    await calendar.visit(chat_info())
    await calendar.pass_days(90)
    with pytest.raises(Rejected, match="no room"):
        await calendar.visit(NEWCOMER, max_characters=1)

    await calendar.pass_days(1)

    assert set(neko.characters) == {"Private", neko.template, last_use.RECORD}
    assert neko.disk == neko.characters[last_use.RECORD].fields == {}
    await calendar.visit(NEWCOMER, max_characters=1)


async def test_a_visit_starts_the_days_anew_and_costs_no_history(neko, calendar):
    await calendar.visit(chat_info(), OTHER)
    await calendar.pass_days(60)
    await calendar.visit(chat_info())
    await calendar.pass_days(60)

    assert neko.characters[neko.ledger[0].character].history.count("hello") == 2
    assert neko.ledger[1].character not in neko.characters


async def test_a_character_whose_day_is_unreadable_counts_as_used_today(neko, calendar):
    await calendar.visit(chat_info())
    name = neko.ledger[0].character
    neko.add_character(last_use.RECORD, {name: "long ago", "Private": "2001-01-01"})
    await calendar.pass_days(90)
    assert {name, "Private"} <= set(neko.characters)


async def test_a_character_that_cannot_be_deleted_keeps_no_other(neko, calendar):
    await calendar.visit(chat_info(), OTHER)
    neko.current = neko.ledger[0].character
    await calendar.pass_days(91)
    assert neko.ledger[1].character not in neko.characters


async def test_a_character_with_an_open_session_is_not_idle(neko, start, calendar, monkeypatch):
    later, write = calendar.today + timedelta(days=91), last_use.write

    async def write_and_leap(api, characters, days):
        """In the middle of a sweep, as when a machine wakes or its clock is set."""
        await write(api, characters, days)
        if days and neko.ledger:
            calendar.today = later

    monkeypatch.setattr(last_use, "write", write_and_leap)
    await start({"sweep": 0.01}).ask("hello")
    name = neko.ledger[0].character
    record = await eventually(lambda: neko.characters.get(last_use.RECORD))
    await eventually(lambda: record.fields.get(name) == later.isoformat())
    assert name in neko.characters
