"""A bridge process between real Synapses and simulated backends, and the people who use it."""

import asyncio
import math
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from bridge.demo.pouchy import Settings, Simulator
from tests.chaos.evidence import Conversation, Evidence
from tests.chaos.owner import Owner
from tests.chaos.person import Person
from tests.chaos.servers import Gateway, arrivals
from tests.chaos.words import answers_in, word
from tests.e2e.rig import APPSERVICE_TOKEN, PASSWORD
from tests.support.forking import FORKED_PYTHON
from tests.support.openai import MODEL, OpenAiSimulator
from tests.support.process import BridgeProcess

PATIENCE = 180
_CHATS_PER_OWNER = 4
_MESSAGES_PER_SYNC = 25
_NO_LIMIT = 1_000_000
# With a stream that is slower than the input's own answer, a lost answer is really missed.
_POUCHY = {"poll_latency": 0.2, "window": 20.0}


async def until(condition):
    """Gently, since each look may cost Synapse a request."""
    async with asyncio.timeout(PATIENCE):
        while not await condition():  # noqa: ASYNC110 (nothing announces it)
            await asyncio.sleep(0.15)


@asynccontextmanager
async def open_rig(directory, servers, script, conversations, *, patch=None):
    """`patch` is an argument for `launcher.py`."""
    async with AsyncExitStack() as stack:
        pouchy = await stack.enter_async_context(Simulator(Settings(**_POUCHY)))
        model = await stack.enter_async_context(OpenAiSimulator())
        gateway = await stack.enter_async_context(Gateway(servers.near.url))
        rig = ChaosRig(stack, directory, servers, gateway, pouchy, model, script)
        rig.bridge.command[0] = FORKED_PYTHON
        if patch:
            rig.bridge.command = [FORKED_PYTHON, Path(__file__).with_name("launcher.py"), patch]
        stack.push_async_callback(rig.bridge.kill)
        await rig.populate(conversations)
        yield rig


class ChaosRig:
    def __init__(self, stack, directory, servers, gateway, pouchy, model, script):
        self.servers, self.gateway, self.script = servers, gateway, script
        self.pouchy, self.model = pouchy, model
        self.conversations, self.owners, self.restores = [], {}, []
        self.written = Counter()
        """How many messages, by conversation."""
        self.patience = PATIENCE
        """For the answers to the last messages."""
        self._stack = stack
        self._people = {}
        pouchy.script, model.script = script.as_pouchy, script.as_model
        self._bot = self._register("bot", servers.near)
        matrix = {"homeserver": gateway.url, "user_id": self._bot, "password": PASSWORD}
        limits = ("visitor_per_minute", "visitor_per_day", "owner_per_day")
        config = {
            "matrix": matrix | {"appservice_token": APPSERVICE_TOKEN},
            "backends": {
                "pouchy": {"type": "pouchy", "base_url": pouchy.url},
                "model": {"type": "openai", "base_url": model.url, "model": MODEL},
            },
            "limits": {f"turns_per_{limit}": _NO_LIMIT for limit in limits},
            "secret_key": uuid4().hex,
            "log": {"level": "info"},
        }
        if far := servers.far:
            config["access"] = {"owners": [f"*:{each.server_name}" for each in (servers.near, far)]}
            config["link"] = {"servers": [{"name": far.server_name, "url": far.url}]}
        if servers.postgres:
            config["database"] = servers.postgres.new_database()
        self.bridge = BridgeProcess(directory, config)

    async def populate(self, count):
        """Each owner has a chat of each kind, and each visitor writes to several owners."""
        await self.bridge.spawn()
        places = range(math.ceil(count / _CHATS_PER_OWNER))
        owners = [await self._actor("owner", is_far=place % 4 == 1) for place in places]
        visitors = [
            await self._actor("visitor", is_far=place % 3 == 1)
            for place in range(min(count, max(count // 4, _CHATS_PER_OWNER) | 1))
        ]
        await until(self.bridge.is_ready)
        enrolled = await asyncio.gather(*map(self._enrol, places, owners))
        for place, owner in enumerate(enrolled):
            for number in range(count)[place * _CHATS_PER_OWNER :][:_CHATS_PER_OWNER]:
                await self._introduce(number, owner, visitors[number % len(visitors)])

    async def write(self, conversation, *, with_new_key=False):
        visitor = self._people[conversation.visitor]
        async with visitor.is_busy:
            self.written[conversation.number] += 1
            number = self.written[conversation.number]
            if number % _MESSAGES_PER_SYNC == 0 or with_new_key:
                await visitor.sync()
            if with_new_key:
                visitor.discard_room_key(conversation.room)
            await visitor.say(conversation.room, word("Q", conversation.number, number))

    async def sync_visitors(self, owner):
        """Until they know the owner's devices, as clients would that kept syncing."""
        for conversation in owner.conversations:
            visitor = self._people[conversation.visitor]
            await until(partial(self._knows_devices, visitor, owner.person))

    @asynccontextmanager
    async def people_waiting(self):
        """So that what people sent is never in doubt. The bridge's requests go on."""
        async with AsyncExitStack() as stack:
            for person in self._people.values():
                await stack.enter_async_context(person.is_busy)
            yield

    async def settle(self, unless=lambda: False):
        """Wait for the answer to each conversation's last message. The checker counts any other."""

        async def is_over(conversation):
            return unless() or await self._is_answered(conversation)

        with suppress(TimeoutError):
            async with asyncio.timeout(self.patience):
                for conversation in self.conversations:
                    await until(partial(is_over, conversation))

    async def testify(self):
        """Stop the bridge, so that nothing more can come, and read every room."""
        assert await self.bridge.stop() == 0, f"see {self.bridge.log_file}"
        readers = {}
        for person in self._people.values():
            await person.sync()
            readers |= dict.fromkeys(person.rooms, person)
        readers |= {each.room: self._people[each.visitor] for each in self.conversations}
        rooms = self._with_arrivals({room: await who.read(room) for room, who in readers.items()})
        script, ledger = self.script, self.pouchy.ledger
        assert [bill.turn for bill in script.bills if bill.turn] == ledger
        expired = {turn.session for turn in ledger} - self.pouchy.sessions.keys()
        expired -= set(self.pouchy.ended)  # One that the bridge ended itself excuses nothing.
        records = script.bills, expired, script.requests, script.questions
        return Evidence(self.conversations, rooms, *records, self.restores)

    def _with_arrivals(self, rooms):
        if not (far := self.servers.far):
            return rooms
        near_times, far_times = arrivals(self.servers.near), arrivals(far)
        read_far = {c.room for c in self.conversations if c.speaker.endswith(f":{far.server_name}")}
        for room, timeline in rooms.items():
            times = far_times if room in read_far else near_times
            posts = [replace(post, arrived=times.get(post.id, post.at)) for post in timeline.posts]
            rooms[room] = replace(timeline, posts=posts)
        return rooms

    async def _is_answered(self, conversation):
        assert self.bridge.process.returncode is None, f"see {self.bridge.log_file}"
        last = conversation.number, self.written[conversation.number]
        latest = await self._people[conversation.visitor].latest(conversation.room)
        return not last[1] or last in answers_in(latest)

    async def _knows_devices(self, visitor, owner):
        async with owner.is_busy:
            devices = await owner.devices_of(owner.id)
        async with visitor.is_busy:
            await visitor.sync()
            return await visitor.devices_of(owner.id) == devices

    def _register(self, name, homeserver):
        name = f"{name}-{uuid4().hex[:8]}"
        return homeserver.register(name, PASSWORD, name)

    async def _actor(self, name, *, is_far):
        homeserver = (is_far and self.servers.far) or self.servers.near
        person = Person(homeserver.url, self._register(name, homeserver), PASSWORD)
        self._people[person.id] = await self._stack.enter_async_context(person)
        return person

    async def _enrol(self, place, person):
        has_model, is_encrypted = place % 3 == 1, place % 5 < 3
        room = person.watched = await person.open_room(self._bot, is_encrypted=is_encrypted)
        token = f"sk-{uuid4().hex}" if has_model else self.pouchy.issue_token()
        owner = self.owners[person.id] = Owner(self, person, room, token, place)
        await until(partial(person.sees_joined, room, self._bot))
        await owner.command(f"!login {'model' if has_model else 'pouchy'} {token}", "is connected")
        await owner.link()
        return owner

    async def _introduce(self, number, owner, visitor):
        is_linked, is_encrypted, person = bool(number & 2), bool(number & 1), owner.person
        if is_linked:
            room = await visitor.open_room(person.id, is_encrypted=is_encrypted)
        else:
            room = await person.open_room(visitor.id, self._bot, is_encrypted=is_encrypted)
            # Of two servers that join at once, each may miss the other until someone writes.
            await until(partial(person.sees_joined, room, self._bot))
        for each in (person, visitor) if is_linked else (visitor, person):
            await until(partial(each.sees_joined, room, person.id, visitor.id))
        speaker = person.id if is_linked else self._bot
        conversation = Conversation(
            number, room, visitor.id, person.id, owner.control_room, speaker, owner.token
        )
        self.conversations.append(conversation)
        owner.conversations.append(conversation)
