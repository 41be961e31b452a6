"""Reading rooms: all of each, in order, and none in another's way."""

import asyncio
import itertools
from collections import defaultdict
from contextlib import asynccontextmanager

import pytest

from bridge.core.clock import system_clock
from bridge.core.events import Departure
from bridge.core.limits import HOUR
from bridge.core.vault import Vault
from bridge.matrix import backlogs, timelines
from bridge.matrix.backlogs import FAILURES_BORNE, REFUSALS_BORNE, Backlogs
from bridge.matrix.errors import Denied, Unreachable
from bridge.matrix.events import sent_at
from bridge.matrix.gaps import Gaps, Landmarks
from bridge.matrix.rosters import Rosters, may_change_roster
from bridge.matrix.timelines import PAGE
from tests.matrix.homeserver import ALICE, BOB, BOT, Homeserver
from tests.support.waiting import PATIENCE

ROOM, OTHER = "!room", "!other"


class Account:
    """The sync loop's part, with a dictionary for a store."""

    def __init__(self, server, tasks):
        self.server, self._tasks = server, tasks
        self.cursor, self.stored = server.cursor, {}
        self.readings, self.stuck = defaultdict(list), []
        self._progress = asyncio.Event()
        self.backlogs = None
        self.restart()

    def restart(self):
        self.gaps = Gaps(Vault({name: each for name, each in self.stored.items() if each}))
        self.rosters = Rosters(self.server)
        self.reconnect()

    def reconnect(self):
        if self.backlogs:
            self.backlogs.close()
        self.backlogs = Backlogs(
            self.server,
            self.rosters,
            None,
            self.gaps,
            system_clock,
            self._tasks,
            self._progress.set,
        )
        self.backlogs.resume(self.cursor)

    async def sync(self, *, is_stored=True, is_confirmed=True):
        since, cursor = self.cursor, self.server.cursor
        for room in self.server.rooms:
            if entry := self.server.entry(room, since):
                if may_change_roster(entry):
                    self.rosters.forget(room)
                self.backlogs.add(room, entry, since, cursor, None)
        results = await self.backlogs.collect()
        changes = self.gaps.staged(since, cursor)
        if is_stored:
            self.cursor, self.stored = cursor, self.stored | changes
            self.stuck += results.stuck
            for reading in results.readings:
                self.readings[reading.activity.room].append(reading)
        self.gaps.committed() if is_stored and is_confirmed else self.reconnect()

    async def sync_until(self, condition):
        async with asyncio.timeout(PATIENCE):
            await self.sync()
            while not condition():
                while not self.backlogs.has_progress:
                    self._progress.clear()
                    await self._progress.wait()
                await self.sync()

    async def catch_up(self):
        await self.sync_until(lambda: not self.gaps.open.stored)

    def heard(self, room=ROOM):
        events = (event for reading in self.readings[room] for event in reading.sources)
        return [event["content"]["body"] for event in events if "body" in event["content"]]


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(backlogs, "backoff", lambda *_, **__: 0)
    monkeypatch.setattr(backlogs, "GRACE_SECONDS", 0.02)


@asynccontextmanager
async def reading(visitor=BOB, rooms=(ROOM, OTHER)):
    """Each room has a long past, which is no news."""
    server = Homeserver()
    for room in rooms:
        for user in (ALICE, BOT, visitor):
            server.member(room, user, "join", "invite")
        server.say(room, *["old"] * 150)
    async with asyncio.TaskGroup() as tasks:
        account = Account(server, tasks)
        try:
            yield server, account
        finally:
            account.backlogs.close()


def numbers(*bounds):
    return [str(number) for number in range(*bounds)]


async def test_a_known_room_is_read_with_no_request_and_no_record():
    async with reading("@bob:near") as (server, account):
        await account.rosters.get(ROOM)
        server.requests.clear()
        server.say(ROOM, "one")
        await account.sync()

        assert (account.heard(), server.requests, account.stored) == (["one"], [], {})


@pytest.mark.parametrize("count", [21, 20 + PAGE, 21 + PAGE, 400])
@pytest.mark.parametrize("largest_page", [7, 1000])
async def test_a_gap_is_read_in_order_a_page_at_a_time(count, largest_page):
    async with reading() as (server, account):
        server.largest_page = largest_page
        server.say(ROOM, *range(count))
        await account.catch_up()

        assert account.heard() == numbers(count)
        assert max(len(each.sources) for each in account.readings[ROOM]) <= PAGE + 20


@pytest.mark.parametrize("missed", [1, 19, 250])
@pytest.mark.parametrize("brought", [11, 20 + PAGE])
@pytest.mark.parametrize("was_read_before", [False, True])
async def test_what_our_server_has_missed_is_fetched(missed, brought, was_read_before):
    async with reading() as (server, account):
        before = ["before"] * was_read_before
        server.say(ROOM, *before)
        await account.catch_up()
        server.say(ROOM, *range(missed), is_missed=True)
        server.say(ROOM, *range(missed, missed + brought))
        await account.catch_up()

        assert account.heard() == before + numbers(missed + brought)


async def test_what_another_client_has_had_fetched_is_still_news():
    async with reading() as (server, account):
        server.say(ROOM, "before")
        await account.catch_up()
        server.say(ROOM, *range(19), is_missed=True)
        server.say(ROOM, *range(19, 30))
        for each in server.rooms[ROOM]:
            each.is_missed = False
        account.restart()
        await account.catch_up()

        assert account.heard() == ["before", *numbers(30)]


async def test_what_was_written_on_the_far_side_of_a_split_is_read():
    async with reading() as (server, account):
        server.say(ROOM, "before")
        fork = server.rooms[ROOM][-1].depth
        server.say(ROOM, "near 1", "near 2", "near 3", sender=ALICE)
        await account.catch_up()
        for number in range(30):
            server.say(ROOM, number, is_missed=number < 19, depth=fork + 1 + number)
        await account.catch_up()

        assert account.heard() == ["before", "near 1", "near 2", "near 3", *numbers(30)]


async def test_a_room_just_joined_is_read_from_its_invitation():
    async with reading() as (server, account):
        server.say("!new", *["history"] * 60)
        server.member("!new", BOT, "invite")
        await account.sync(is_stored=False)
        account.cursor = server.cursor
        server.say("!new", *range(100))
        server.member("!new", BOT, "join", "invite")
        server.say("!new", *range(100, 130))
        await account.catch_up()

        assert account.heard("!new") == numbers(130)


@pytest.mark.parametrize("comes_back", [True, False])
async def test_a_history_that_stops_short_of_the_invitation_is_not_taken_for_whole(comes_back):
    async with reading() as (server, account):
        server.member("!new", BOB, "join", is_missed=True)
        server.member("!new", BOT, "invite", is_missed=True)
        server.say("!new", "early", is_missed=True)
        server.member("!new", BOT, "join", "invite")
        server.reaches_others = False
        await account.sync_until(lambda: server.requests.count("/rooms/!new/messages") >= 2)
        server.reaches_others = comes_back
        await account.catch_up()

        assert account.heard("!new") == ["early"] * comes_back
        assert account.readings["!new"][-1].activity.has_loss != comes_back


@pytest.mark.parametrize("endpoint", ["state", "messages"])
async def test_rooms_that_hang_wait_alone(endpoint, monkeypatch):
    monkeypatch.setattr(backlogs, "_SLOT_SECONDS", 0.01)
    hung = [f"!hung{number}" for number in range(20)]
    async with reading(rooms=[*hung, OTHER]) as (server, account):
        released = asyncio.Event()
        for room in [*hung, OTHER]:
            server.say(room, *range(30))
        server.faults = {f"{room}/{endpoint}": released for room in hung}
        await account.sync_until(lambda: account.heard(OTHER) == numbers(30))
        assert all(account.gaps.get(room) and not account.heard(room) for room in hung)

        server.say(hung[0], 30)
        await account.sync()
        released.set()
        await account.catch_up()
        assert account.heard(hung[0]) == numbers(31)


@pytest.mark.parametrize("burst", [1, 15, 45])
async def test_what_comes_while_a_gap_is_open_follows_it(burst):
    async with reading() as (server, account):
        count = itertools.count()
        server.say(ROOM, *itertools.islice(count, 300))
        for _ in range(12):
            await account.sync_until(lambda: True)
            server.say(ROOM, *itertools.islice(count, burst))
            await asyncio.sleep(0)
        await account.catch_up()

        assert account.heard() == numbers(next(count))


async def test_progress_outlives_a_restart_after_every_page():
    async with reading("@bob:near") as (server, account):
        server.say(ROOM, *range(500))
        await account.sync()
        for _ in range(40):
            account.restart()
            before = dict(account.stored)
            if account.gaps.get(ROOM):
                await account.sync_until(lambda before=before: account.stored != before)

        assert account.heard() == numbers(500)
        assert server.requests.count(f"/rooms/{ROOM}/messages") < 3 * 500 / PAGE


@pytest.mark.parametrize("fault", [{"is_stored": False}, {"is_confirmed": False}])
async def test_a_commit_that_fails_or_goes_unconfirmed_loses_no_gap(fault):
    async with reading() as (server, account):
        server.say(ROOM, *range(200))
        await account.sync(**fault)
        await account.sync_until(account.heard)
        server.say(ROOM, 200)
        await account.sync(**fault)
        await account.catch_up()

        assert account.heard() == numbers(201)


async def test_each_page_knows_of_a_third_person_who_leaves_later():
    async with reading() as (server, account):
        server.say(ROOM, *range(150))
        server.member(ROOM, "@carol:near", "leave", "join")
        server.say(ROOM, *range(150, 300))
        await account.catch_up()

        first, *_, last = account.readings[ROOM]
        assert (first.activity.events, last.activity.events) == ([Departure("@carol:near")], [])


async def test_a_refusal_that_passes_loses_nothing():
    async with reading() as (server, account):
        server.say(ROOM, *range(100))
        server.faults["messages"] = Denied("403", 403)
        pages = f"/rooms/{ROOM}/messages"
        await account.sync_until(lambda: server.requests.count(pages) >= REFUSALS_BORNE - 2)
        server.faults.clear()
        await account.catch_up()

        assert account.heard() == numbers(100)
        assert not any(each.activity.has_loss for each in account.readings[ROOM])


async def test_a_refusal_that_lasts_ends_the_gap_with_a_loss():
    async with reading() as (server, account):
        server.say(ROOM, *range(100))
        server.faults["messages"] = Denied("403", 403)
        await account.catch_up()
        server.faults.clear()
        server.say(ROOM, *range(100, 130))
        await account.catch_up()

        assert account.heard() == numbers(80, 130)
        assert [each.activity.has_loss for each in account.readings[ROOM]] == [True, False]
        assert account.stuck == []


async def test_a_gap_without_end_is_cut_with_a_loss(monkeypatch):
    monkeypatch.setattr(timelines, "MOST_PAGES", 2)
    async with reading() as (server, account):
        server.say(ROOM, *range(500))
        await account.catch_up()

        assert account.heard() == numbers(500 - 20 - 2 * PAGE, 500)
        assert account.readings[ROOM][-1].activity.has_loss


async def test_an_outage_that_lasts_is_reported_once_and_loses_nothing():
    async with reading() as (server, account):
        server.say(ROOM, *range(100))
        server.faults["messages"] = Unreachable("502")
        await account.sync_until(lambda: len(server.requests) > 3 * FAILURES_BORNE)
        server.faults.clear()
        await account.catch_up()

        assert (account.stuck, account.heard()) == ([ROOM], numbers(100))


async def test_what_waits_behind_a_gap_grows_older():
    async with reading("@bob:near") as (server, account):
        began = now = system_clock()
        account.backlogs.clock = lambda: now
        server.faults["state"] = released = asyncio.Event()
        for text in ("one", "two"):
            server.say(ROOM, text, unsigned={"age": 0})
            await account.sync()
            now += HOUR
        released.set()
        await account.catch_up()

        (read,) = account.readings[ROOM]
        assert [sent_at(each, now) for each in read.sources] == [began, began + HOUR]


@pytest.mark.parametrize("count", [3, PAGE + 10])
async def test_what_follows_the_join_is_no_history_however_slow_its_clock(count):
    async with reading() as (server, account):
        linked_at = system_clock()
        slow = {"origin_server_ts": round((linked_at - HOUR).timestamp() * 1000)}
        server.member("!new", BOT, "invite")
        server.say("!new", "before the link", **slow)
        account.gaps.landmarks.stored["!new"] = Landmarks(horizon=linked_at)
        account.cursor = server.cursor
        server.member("!new", BOT, "join", "invite")
        server.say("!new", *range(count), **slow)
        await account.catch_up()

        assert account.heard("!new") == numbers(count)
