"""The rig of an end-to-end test: a bridge with a bot of its own, a Pouchy simulator, and people."""

import asyncio
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from uuid import uuid4

import pytest

from bridge.demo.pouchy import ALL_SCOPES, echo
from tests.support.element import Element
from tests.support.forking import FORKED_PYTHON
from tests.support.person import Person
from tests.support.process import BridgeProcess
from tests.support.proxy import Proxy
from tests.support.replies import without_hint
from tests.support.waiting import eventually

UNSENT = "[Your last reply was never delivered. That matter was left to the owner.]"
PASSWORD = "correct horse battery"
APPSERVICE_TOKEN = "an-appservice-token-for-the-tests"
SECRET_KEY = "a secret key that all replicas share"

on_both_databases = pytest.mark.parametrize("store", ["sqlite", "postgresql"])
on_postgresql = pytest.mark.parametrize("store", ["postgresql"])


def bodies(events):
    return [without_hint(event["content"]["body"]) for event in events]


class SynapseRig:
    def __init__(self, stack, homeserver, pouchy, directory):
        self.stack = stack
        self.homeserver = homeserver
        self.pouchy = pouchy
        self.bot = self.register("bot")
        self.bridge = BridgeProcess(
            directory,
            {
                "matrix": {"homeserver": homeserver.url, "user_id": self.bot, "password": PASSWORD},
                "backends": {"pouchy": {"type": "pouchy", "base_url": pouchy.url}},
                "limits": {"turns_per_visitor_per_minute": 1000},
            },
        )
        self.bridge.command = [FORKED_PYTHON, "-m", "bridge"]
        stack.push_async_callback(self.bridge.kill)

    def register(self, name, server=None):
        localpart = f"{name.lower()}-{uuid4().hex[:8]}"
        return (server or self.homeserver).register(localpart, PASSWORD, name)

    async def person(self, name, server=None):
        """They are on the bot's homeserver, unless another is given."""
        person = Person((server or self.homeserver).url, self.register(name, server), PASSWORD)
        return await self.stack.enter_async_context(person)

    async def element(self, name, server=None, **options):
        """A person at Element's engine, in its strict mode."""
        url, user = (server or self.homeserver).url, self.register(name, server)
        element = Element(url, user, PASSWORD, **options)
        return await self.stack.enter_async_context(element)

    async def replica(self):
        """Start a second bridge, which shares nothing with the first but its database."""
        (directory := self.bridge.directory / "replica").mkdir()
        own = ("data_dir", "http")
        replica = BridgeProcess(
            directory, {k: v for k, v in self.bridge.config.items() if k not in own}
        )
        replica.command = self.bridge.command
        self.stack.push_async_callback(replica.kill)
        await replica.start()
        return replica

    async def proxy(self):
        """Put a proxy between the bridge, not yet started, and the homeserver."""
        proxy = await self.stack.enter_async_context(Proxy(self.homeserver.url))
        self.bridge.config["matrix"]["homeserver"] = proxy.url
        return proxy

    async def control(self, person, **options):
        room = await person.open_room(self.bot, **options)
        return Control(self, person, room)

    async def enrol(self, person, scopes=ALL_SCOPES):
        control = await self.control(person)
        control.token = self.pouchy.issue_token(scopes)
        await control.command(f"!login {control.token}", "is connected")
        return control

    async def chat(self, owner=None, visitor=None):
        """An enrolled owner's conversation, with the bridge started if it was not."""
        if self.bridge.process is None:
            await self.bridge.start()
        control = owner or await self.enrol(await self.person("Alice"))
        visitor = visitor or await self.person("Bob")
        if visitor.id.partition(":")[2] == self.homeserver.server_name:
            room = await control.person.open_room(visitor.id, self.bot)
        else:  # Two servers' joins at once fork the room, and a sync may then show only one.
            room = await control.person.open_room(visitor.id)
            await control.person.until(lambda: visitor.id in control.person.members(room))
            await control.person.invite(room, self.bot)
        await visitor.until(lambda: {self.bot, visitor.id} <= visitor.members(room))
        await control.hears(f"now answers {await display_name(visitor)} ({visitor.id})")
        return Chat(self, control, visitor, room)

    async def linked(self, person):
        """Start the bridge with an appservice token, and enrol and link the person."""
        if self.bridge.process is None:
            self.bridge.config["matrix"]["appservice_token"] = APPSERVICE_TOKEN
            await self.bridge.start()
        control = await self.enrol(person)
        await control.command("!link", "Linked.")
        return control

    async def direct_chat(self, control, visitor, **options):
        """A chat between an owner and a visitor, with no bot in it."""
        room = await visitor.open_room(control.person.id, **options)
        await visitor.until(lambda: control.person.id in visitor.members(room))
        return Chat(self, control, visitor, room, is_linked=True)

    def hold_turns(self):
        """Keep every turn in flight at the backend until the returned event is set."""
        release = asyncio.Event()

        async def script(turn):
            await release.wait()
            return await echo(turn)

        self.pouchy.script = script
        return release

    async def asked(self, count=1):
        await eventually(lambda: len(self.pouchy.ledger) >= count)

    def stored(self, query, *values):
        """One value from the bridge's SQLite store."""
        with closing(sqlite3.connect(self.bridge.directory / "data" / "dailiao.db")) as database:
            return database.execute(query, values).fetchone()[0]

    def questions(self):
        return [turn.text for turn in self.pouchy.ledger]


async def display_name(person):
    return (await person.call("GET", f"/profile/{person.id}"))["displayname"]


@dataclass
class Control:
    """A person's private room with the bot."""

    rig: SynapseRig
    person: Person
    room: str
    token: str = ""

    def notices(self, fragment=""):
        heard = bodies(self.person.heard(self.rig.bot, self.room))
        return [body for body in heard if fragment in body]

    async def hears(self, fragment):
        return (await self.person.until(lambda: self.notices(fragment)))[-1]

    async def command(self, text, expected, **content):
        before = len(self.notices(expected))
        await self.person.say(self.room, text, **content)
        return (await self.person.until(lambda: self.notices(expected)[before:]))[0]

    async def verify_by_emoji(self):
        """Go through a verification that has been requested, as the owner would."""
        theirs = await self.person.emoji()
        shown = (await self.hears("same emoji")).split("\n")[1]
        assert [entry[0] for entry in shown.split("  ")] == [symbol[0] for symbol, _ in theirs]
        await self.command("!verify yes", "Thank you")
        await self.person.confirm_emoji()
        assert await self.person.verification_ended() == "done"
        await self.hears("device is signed")

    async def flush(self):
        """Return once every notice that was queued has arrived."""
        await self.command("!help", "Commands")


@dataclass
class Chat:
    rig: SynapseRig
    control: Control
    visitor: Person
    room: str
    is_linked: bool = False

    @property
    def owner(self):
        return self.control.person

    def replies(self):
        if not self.is_linked:
            return self.visitor.heard(self.rig.bot, self.room)
        heard = self.visitor.heard(self.owner.id, self.room)
        return [event for event in heard if "dailiao.on_behalf_of" in event["content"]]

    def answers(self):
        """What the visitor has seen from the bot, without labels or the script's opening."""
        return [body.partition("You said: ")[2] or body for body in bodies(self.replies())]

    async def write(self, text, **content):
        return await self.visitor.say(self.room, text, **content)

    async def reply_to(self, event):
        def found():
            return [r for r in self.replies() if event in r["content"].get("dailiao.answers", ())]

        return (await self.visitor.until(found))[0]

    async def ask(self, text, **content):
        """Write and await the reply. Replies keep their order, so none before it is still due."""
        return await self.reply_to(await self.write(text, **content))

    async def taken_in(self, event):
        """Return once the bridge has committed this event, or all the room's events up to it."""
        await eventually(lambda: self.rig.bridge.logged("message received", message=event))
        await self.control.flush()
