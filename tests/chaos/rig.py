"""A bridge process between a real Synapse and the Pouchy simulator, and the people who use it."""

import asyncio
import math
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from uuid import uuid4

from bridge.demo.pouchy import Settings, Simulator
from tests.chaos.evidence import Conversation, Evidence
from tests.chaos.person import Person
from tests.chaos.script import answers_in, question
from tests.chaos.servers import Gateway
from tests.e2e.rig import APPSERVICE_TOKEN, PASSWORD
from tests.support.forking import FORKED_PYTHON
from tests.support.process import BridgeProcess

PATIENCE = 180
_CHATS_PER_OWNER = 8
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
async def open_rig(directory, homeserver, script, conversations, *, postgres=None, patch=None):
    """`patch` is an argument for `launcher.py`. Without `postgres`, the store is SQLite."""
    async with AsyncExitStack() as stack:
        pouchy = await stack.enter_async_context(Simulator(Settings(**_POUCHY)))
        gateway = await stack.enter_async_context(Gateway(homeserver.url))
        rig = ChaosRig(stack, directory, homeserver, gateway, pouchy, postgres, script)
        if patch:
            rig.bridge.command = [FORKED_PYTHON, Path(__file__).with_name("launcher.py"), patch]
        stack.push_async_callback(rig.bridge.kill)
        await rig.populate(conversations)
        yield rig


class ChaosRig:
    def __init__(self, stack, directory, homeserver, gateway, pouchy, postgres, script):
        self.homeserver, self.gateway, self.pouchy = homeserver, gateway, pouchy
        self.postgres = postgres
        self.conversations = []
        self.written = Counter()
        """How many messages, by conversation."""
        self._stack = stack
        self._people = {}
        self._script = pouchy.script = script
        self._bot = self._register("bot")
        matrix = {"homeserver": gateway.url, "user_id": self._bot, "password": PASSWORD}
        limits = ("visitor_per_minute", "visitor_per_day", "owner_per_day")
        config = {
            "matrix": matrix | {"appservice_token": APPSERVICE_TOKEN},
            "backends": {"pouchy": {"type": "pouchy", "base_url": pouchy.url}},
            "limits": {f"turns_per_{limit}": _NO_LIMIT for limit in limits},
            "secret_key": uuid4().hex,
            "log": {"level": "info"},
        }
        store = {"database": postgres.new_database()} if postgres else {}
        self.bridge = BridgeProcess(directory, config | store)

    @property
    def is_all_asked(self):
        return len(self._script.asked) == self.written.total()

    async def populate(self, count):
        """Each owner has chats of all four kinds, and each visitor writes to several owners."""
        await self.bridge.spawn()
        owners = [await self._actor("owner") for _ in range(math.ceil(count / _CHATS_PER_OWNER))]
        visitors = [await self._actor("visitor") for _ in range(count // 4 | 1)]
        await until(self.bridge.is_ready)
        tokens = [await self._enrol(each, place % 2 == 0) for place, each in enumerate(owners)]
        for number in range(count):
            place, visitor = number // _CHATS_PER_OWNER, visitors[number % len(visitors)]
            await self._introduce(number, owners[place], tokens[place], visitor)

    async def write(self, conversation):
        visitor = self._people[conversation.visitor]
        async with visitor.is_busy:
            self.written[conversation.number] += 1
            number = self.written[conversation.number]
            if number % _MESSAGES_PER_SYNC == 0:
                await visitor.sync()
            await visitor.say(conversation.room, question(conversation.number, number))

    @asynccontextmanager
    async def people_waiting(self):
        """So that what people sent is never in doubt. The bridge's requests go on."""
        async with AsyncExitStack() as stack:
            for person in self._people.values():
                await stack.enter_async_context(person.is_busy)
            yield

    async def settle(self):
        """Wait for the answer to each conversation's last message. The checker counts any other."""
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                for conversation in self.conversations:
                    await until(partial(self._is_answered, conversation))

    async def testify(self):
        """Stop the bridge, so that nothing more can come, and read every room."""
        assert await self.bridge.stop() == 0, f"see {self.bridge.log_file}"
        readers = {}
        for person in self._people.values():
            await person.sync()
            readers |= dict.fromkeys(person.rooms, person)
        readers |= {each.room: self._people[each.visitor] for each in self.conversations}
        rooms = {room: await reader.read(room) for room, reader in readers.items()}
        assert [bill.turn for bill in self._script.bills] == self.pouchy.ledger
        expired = {turn.session for turn in self.pouchy.ledger} - self.pouchy.sessions.keys()
        expired -= set(self.pouchy.ended)  # One that the bridge ended itself excuses nothing.
        return Evidence(self.conversations, rooms, self._script.bills, expired)

    async def _is_answered(self, conversation):
        assert self.bridge.process.returncode is None, f"see {self.bridge.log_file}"
        last = conversation.number, self.written[conversation.number]
        latest = await self._people[conversation.visitor].latest(conversation.room)
        return not last[1] or last in answers_in(latest)

    def _register(self, name):
        return self.homeserver.register(f"{name}-{uuid4().hex[:8]}", PASSWORD)

    async def _actor(self, name):
        person = Person(self.homeserver.url, self._register(name), PASSWORD)
        self._people[person.id] = await self._stack.enter_async_context(person)
        return person

    async def _enrol(self, owner, is_encrypted):
        room = await owner.open_room(self._bot, is_encrypted=is_encrypted)
        token = self.pouchy.issue_token()

        async def has_heard(words):
            return words in await owner.latest(room)

        async def has_linked_device():
            return await owner.count_devices(owner.id) == 2

        await until(partial(owner.sees_all_joined, room))
        await owner.say(room, f"!login {token}")
        await until(partial(has_heard, "is connected"))
        await owner.say(room, "!link")
        await until(has_linked_device)
        await until(partial(has_heard, "Linked."))
        return token

    async def _introduce(self, number, owner, token, visitor):
        is_linked, is_encrypted = bool(number & 2), bool(number & 1)
        if is_linked:
            room = await visitor.open_room(owner.id, is_encrypted=is_encrypted)
            await owner.sync()
        else:
            room = await owner.open_room(visitor.id, self._bot, is_encrypted=is_encrypted)
        await until(partial(visitor.sees_all_joined, room))
        speaker = owner.id if is_linked else self._bot
        self.conversations.append(Conversation(number, room, visitor.id, speaker, token))
