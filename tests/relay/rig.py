"""The relay and the commands on a real store, with no homeserver, backend or passing time.

Each act of a person returns once the bridge has done all that it is going to do about it.
"""

from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from bridge.app import lane_workers
from bridge.calls.switchboard import Signals
from bridge.commands.request import Services
from bridge.config import Config
from bridge.core.devices import Device, Trust
from bridge.core.events import Activity, Batch, Invitation
from bridge.core.rooms import Roster
from bridge.core.vault import Vault
from bridge.matrix.events import parse_event
from bridge.relay.accounts.admission import Admission
from bridge.relay.accounts.building import AccountBuilder
from bridge.relay.accounts.restores import Restores
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.intake.typists import Typists
from bridge.relay.knowledge import Knowledge
from bridge.relay.turns.host import RelayHost
from bridge.store.tables import metadata
from tests.relay.fakes import (
    FakeAccount,
    FakeAccounts,
    FakeCompanion,
    FakeFreshness,
    FakeGeneration,
    FakeRoom,
)
from tests.relay.workers import Workers
from tests.support.replies import without_hint
from tests.support.store import open_store

BOT, ALICE, BOB, CAROL = "@bot:hs", "@alice:hs", "@bob:hs", "@carol:example.org"
MONDAY_NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
SECOND = timedelta(seconds=1)
TOKEN = "pchy_alices_token"
MATRIX = {"homeserver": "http://127.0.0.1", "user_id": BOT, "password": "unused"}
CONFIG = Config.model_validate({"matrix": MATRIX})
DEVICE = Device(BOT, "DEVICE", "access token")
_TICK = timedelta(milliseconds=1)


@asynccontextmanager
async def open_rig(directory):
    async with open_store(directory) as database:
        async with database.transaction() as tx:
            await tx.accounts.save_device(DEVICE)
        rig = Rig(database)
        try:
            yield rig
        finally:
            await rig.workers.stop()


class Rig:
    def __init__(self, database):
        self.database = database
        self.workers = Workers(lambda lane, woken: self._step(lane, woken), MONDAY_NOON)
        database.clock = self.clock
        self.advance = self.workers.advance
        self.companion = FakeCompanion(self.workers.gate())
        self.companions = {"pouchy": self.companion}
        self.config = CONFIG
        self.freshness = FakeFreshness(self._take_in)
        self.generation = FakeGeneration(BOT)
        self.rooms = {}
        self._first_sync = self.workers.gate()
        self.accounts = FakeAccounts(
            *(FakeAccount(user, self.rooms, self._first_sync, self.clock) for user in (BOT, ALICE))
        )
        self._invitations = []
        self._is_down = False
        self._assemble()
        database.on_work(self.workers.wake)
        self.control = self.add_room("!control", BOT, ALICE)

    def clock(self):
        return self.workers.now

    def _assemble(self):
        database, config, typists, signals = self.database, self.config, Typists(), Signals()
        builder, unlinking = (
            AccountBuilder(config, database, None, typists, signals.add),
            Unlinking(database, None),
        )
        self._intakes = [(user, builder.intake(user)) for user in (BOT, ALICE)]
        self.knowledge = Knowledge(config, database)
        self.host = self.companion.host = RelayHost(database, self.knowledge)
        self.restores = Restores(database, self.generation)
        self.admission = Admission(config, database, unlinking)
        bot, companions = self.accounts.bot, self.companions
        services = Services(
            config, database, None, bot, None, unlinking, companions, self.restores, self.knowledge
        )
        self._step, self.switchboard = lane_workers(
            services, self.accounts, self.freshness, typists, signals
        )

    def add_room(self, name, reader, *people, **state):
        names = {user: user[1:].partition(":")[0].title() for user in people}
        roster = Roster(frozenset({reader, *people}), names=names, is_closed=True, **state)
        self.rooms[name] = FakeRoom(name, roster, reader)
        if reader == BOT:
            self._invitations.append(Invitation(name, people[0]))
        return self.rooms[name]

    async def chat(self, visitor=BOB, *, is_linked=False, name=None, **state):
        name = name or f"!room{len(self.rooms)}"
        room = self.add_room(name, ALICE if is_linked else BOT, ALICE, visitor, **state)
        await self.sync()
        return Chat(self, room, visitor)

    async def post(self, room, sender, content, kind="m.room.message"):
        self.workers.now += _TICK
        event = room.post(sender, kind, content, self.clock())
        await self.sync()
        return event

    async def say(self, room, sender, text, **content):
        return await self.post(room, sender, {"msgtype": "m.text", "body": text} | content)

    async def sync(self):
        if not self._is_down:
            if not self.freshness.is_stale:
                await self._take_in()
            await self.workers.settle()

    async def receive(self, **news):
        """A sync of the bot's that no fake room could give."""
        await self._intakes[0][1].receive(_batch(**news))
        await self.workers.settle()

    async def _take_in(self):
        invitations, self._invitations = self._invitations, []
        if invitations:
            await self._intakes[0][1].receive(_batch(invitations=invitations))
        for user, intake in self._intakes:
            news = (self._activity(room) for room in self.rooms.values() if room.reader == user)
            await intake.receive(_batch(activities=[each for each in news if each]))

    def _activity(self, room):
        events = [self._parsed(event, room.reader) for event in room.timeline[room.synced :]]
        if not (events or room.state_changed or room.typing is not None):
            return None
        events = [event for event in events if event]
        activity = Activity(room.id, room.roster, events, room.state_changed, room.typing)
        room.synced, room.state_changed, room.typing = len(room.timeline), False, None
        return activity

    def _parsed(self, event, reader):
        source = {"event_id": event.id, "sender": event.sender, "type": event.kind}
        source |= {
            "content": event.content,
            "origin_server_ts": round(event.content.get("date", event.at).timestamp() * 1000),
            "unsigned": {"age": (self.clock() - event.at) // _TICK},
        }
        return parse_event(source, reader, self.clock())

    @asynccontextmanager
    async def down(self, then_for=timedelta()):
        """The bridge is killed. When it starts again, its workers are ahead of its first sync."""
        await self.workers.stop()
        self._is_down = True
        yield
        self.workers.now += then_for
        self._assemble()
        self._is_down = False
        self._first_sync.close()
        await self.admission.review()
        async with self.database.transaction() as tx:
            await tx.upkeep.wake_unfinished()
        await self.workers.settle()
        await self.restores.check()
        await self._take_in()
        self._first_sync.open()
        await self.workers.settle()

    async def reconfigure(self, after=timedelta(), **keys):
        async with self.down(after):
            self.config = Config.model_validate({"matrix": MATRIX, **keys})

    async def restart(self, after=timedelta()):
        async with self.down(after):
            pass

    @asynccontextmanager
    async def turn_in_flight(self):
        self.companion.gate.close()
        yield
        self.companion.gate.open()
        await self.workers.settle()

    async def command(self, text, **content):
        """Alice says something in her control room. This gives all that she is then told."""
        before = len(self.notices())
        await self.say(self.control, ALICE, text, **content)
        return "\n".join(self.notices()[before:])

    def notices(self, fragment=""):
        return [event.body for event in self.control.from_the_bridge() if fragment in event.body]

    def drafts(self):
        return [event for event in self.control.from_the_bridge() if "`!drop " in event.body]

    async def react(self, event, key, sender=ALICE):
        relation = {"rel_type": "m.annotation", "event_id": event.id, "key": key}
        await self.post(self.control, sender, {"m.relates_to": relation}, "m.reaction")

    async def reply(self, event, text, **content):
        relation = {"m.relates_to": {"m.in_reply_to": {"event_id": event.id}}}
        return await self.command(text, **relation, **content)

    async def stored(self):
        """Every row of every table, unsealed."""
        async with self.database.transaction() as tx:
            tables = [await tx.upkeep._run(select(table)) for table in metadata.tables.values()]
            return repr([tuple(row) for table in tables for row in table])


def _batch(**news):
    return Batch(DEVICE, "cursor", Vault(), {}, Trust.NO_IDENTITY, **news)


@dataclass
class Chat:
    rig: Rig
    room: FakeRoom
    visitor: str

    async def write(self, text, **content):
        return await self.rig.say(self.room, self.visitor, text, **content)

    async def owner_writes(self, text, **content):
        return await self.rig.say(self.room, ALICE, text, **content)

    async def edit(self, event, text, sender=None):
        relation = {"rel_type": "m.replace", "event_id": event}
        content = {"m.new_content": {"msgtype": "m.text", "body": text}, "m.relates_to": relation}
        return await self.rig.say(self.room, sender or self.visitor, f"* {text}", **content)

    async def delete(self, event, sender=None):
        await self.rig.post(
            self.room, sender or self.visitor, {"redacts": event}, "m.room.redaction"
        )

    async def types(self, *, is_typing=True):
        self.room.typing = frozenset([self.visitor] if is_typing else [])
        await self.rig.sync()

    async def change(self, **state):
        self.room.roster, self.room.state_changed = replace(self.room.roster, **state), True
        await self.rig.sync()

    def replies(self):
        return self.room.from_the_bridge()

    def answers(self):
        """What the visitor has seen, without labels, the script's opening or the hint."""
        bodies = [without_hint(reply.body) for reply in self.replies()]
        return [body.partition("You said: ")[2] or body for body in bodies]

    @property
    def sees_typing(self):
        return self.room.id in self.rig.accounts.get(self.room.reader).typing.now

    @property
    def saw_typing(self):
        return self.room.id in self.rig.accounts.get(self.room.reader).typing.ever
