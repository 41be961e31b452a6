"""What stands in for the homeserver, the accounts and the backend."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime

from bridge.companions.protocol import Abilities, Grant, Portrait, Reply
from bridge.core.events import PART
from bridge.core.rooms import Roster
from bridge.core.turns import ToolCall
from bridge.matrix.errors import Denied, Unreachable
from bridge.matrix.events import parse_event
from bridge.matrix.sync_requests import SyncTimes


def _millis(moment):
    return round(moment.timestamp() * 1000)


@dataclass(frozen=True)
class Posted:
    id: str
    sender: str
    kind: str
    content: dict
    at: datetime

    @property
    def body(self):
        return self.content["body"]


@dataclass
class FakeRoom:
    id: str
    roster: Roster
    reader: str
    """The account of the bridge that syncs it."""
    timeline: list[Posted] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    is_marked_unread: bool = False
    takes_files: bool = True
    synced: int = 0
    state_changed: bool = True
    typing: frozenset[str] | None = None
    sends_left: float = float("inf")
    """Until the homeserver stops answering."""
    refuse: Callable[[dict], Exception | None] = lambda _content: None
    tried: list[dict] = field(default_factory=list)

    def post(self, sender, kind, content, now):
        self.timeline.append(Posted(f"${len(self.timeline)}{self.id}", sender, kind, content, now))
        return self.timeline[-1].id

    def from_the_bridge(self):
        return [event for event in self.timeline if PART in event.content]


class FakeRosters:
    def __init__(self, rooms):
        self._rooms = rooms

    def known(self, room):
        return self._rooms[room].roster

    async def get(self, room):
        return self.known(room)

    fetch = get


class FakeTyping:
    def __init__(self):
        self.now = set()
        self.ever = set()

    def start(self, room):
        self.now.add(room)
        self.ever.add(room)

    def stop(self, room):
        self.now.discard(room)


class FakeAccount:
    """Unlike a homeserver it dedupes nothing, so a part that is sent twice shows twice."""

    def __init__(self, user, rooms, first_sync, clock):
        self.user = user
        self.rosters = FakeRosters(rooms)
        self.typing = FakeTyping()
        self.zone_in_profiles = "UTC"
        self.devices = set()
        self.files = {}
        self.has_sends_to_spare = True
        self._rooms, self._first_sync, self._clock = rooms, first_sync, clock

    @property
    def is_caught_up(self):
        return self._first_sync.is_open

    async def caught_up(self):
        await self._first_sync.go_through()

    async def can_be_read_by(self, person, roster):
        return True

    def has_gap(self, room):
        return False

    async def look_up(self, room, event):
        timeline = self._rooms[room].timeline
        if any(each.content.get("redacts") == event for each in timeline):
            return None
        for each in timeline:
            if each.id == event:
                source = {"event_id": event, "sender": each.sender, "type": each.kind}
                source |= {"content": each.content, "origin_server_ts": _millis(each.at)}
                return parse_event(source, self.user, self._clock())
        raise Denied("404", 404)

    async def download(self, attachment, limit):
        if len(data := self.files[attachment.url]) > limit:
            raise Denied("too large")
        return data

    async def devices_of(self, user):
        return self.devices

    async def open_private_room(self):
        name = f"!opened{sum(name.startswith('!opened') for name in self._rooms)}"
        self._rooms[name] = FakeRoom(
            name, Roster(frozenset([self.user]), is_closed=True), self.user
        )
        return name

    async def invite(self, room, person):
        room = self._rooms[room]
        room.roster = replace(room.roster, invited=room.roster.invited | {person})

    async def joined_rooms(self):
        return [room.id for room in self._rooms.values() if self.user in room.roster.joined]

    async def join(self, room, visitor):
        pass

    async def leave(self, room):
        room = self._rooms[room]
        room.roster = replace(room.roster, joined=room.roster.joined - {self.user})

    async def send(self, room, content, part, last_check=None, *, is_optional=False):
        if last_check:
            await last_check()
        room = self._rooms[room]
        room.tried.append(content)
        if refusal := room.refuse(content):
            raise refusal
        if room.sends_left < 1:
            raise Unreachable("503", wait=60)
        if "filename" in content and not room.takes_files:
            raise Denied("413", 413)
        room.sends_left -= 1
        return room.post(self.user, "m.room.message", {**content, PART: part}, self._clock())

    async def time_zone_of(self, person):
        return self.zone_in_profiles

    async def set_room_profile(self, room, name, picture):
        pass

    async def mark_unread(self, room):
        self._rooms[room].is_marked_unread = True

    async def redact(self, room, event):
        self._rooms[room].redacted.append(event)


class FakeAccounts:
    holds_bot = True

    def __init__(self, bot, *linked):
        self.bot = bot
        self.all = {account.user: account for account in (bot, *linked)}
        self.get = self.all.get

    @property
    def hears_commands(self):
        return self.bot.is_caught_up

    async def commands_heard(self):
        await self.bot.caught_up()

    def using(self, user):
        return nullcontext()


class FakeFreshness:
    """While `is_stale`, nothing is taken in until a reply asks for that."""

    def __init__(self, take_in):
        self.is_stale = False
        self._take_in = take_in

    def heard(self, account):
        return SyncTimes()

    def is_fresh(self, heard):
        return not self.is_stale

    async def refresh(self, account):
        self.is_stale = False
        await self._take_in()


class FakeGeneration:
    """The bot's client, as far as it keeps the store's generation."""

    def __init__(self, bot):
        self.user_id, self.number = bot, 0

    async def account_data(self, _kind):
        return {"number": self.number}

    async def set_account_data(self, _kind, content):
        self.number = content["number"]


class FakeCompanion:
    abilities = Abilities(max_question_length=4000, needs_token=True, remembers_turns=True)

    def __init__(self, gate):
        self.gate = gate
        self.script = lambda text: f"You said: {text}"
        self.turns = defaultdict(list)
        self.chat_info = None
        self.history = None
        self.briefing = None
        self.host = None
        self.calls = []
        """Names of tools with their arguments. The next turn calls them before it replies."""
        self.results = []
        self.dismissed = []

    @property
    def questions(self):
        return [attempts[0] for attempts in self.turns.values()]

    async def check(self, owner, token):
        return Grant(can_pair=True)

    async def portrait(self, token):
        return Portrait()

    async def pair(self, chat_info, visitor_token):
        pass

    async def forget(self, owner, visitor):
        return False

    async def ask(self, chat_info, question):
        self.chat_info, self.history = chat_info, question.history
        self.briefing = question.briefing
        self.turns[question.turn].append(question.text)
        await self.gate.go_through()
        calls, self.calls = self.calls, []
        for number, (name, arguments) in enumerate(calls):
            call = ToolCall(f"{question.turn}:{number}", name, arguments)
            self.results.append(await self.host.use_tool(chat_info, call))
        return Reply(self.script(question.text), checkpoint="checkpoint")

    def settle(self, conversation, turn):
        pass

    def dismiss(self, owner, visitor=None):
        self.dismissed.append(owner)
