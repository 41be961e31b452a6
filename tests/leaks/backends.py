"""The three real clients, each on a simulated server whose model gives away all that it can.

It calls every tool that it is offered, and repeats each note, answer and time that it has read.
"""

import asyncio
import contextlib
import json
from dataclasses import replace
from datetime import timedelta

from bridge.companions import neko
from bridge.companions.neko.characters import stem_for
from bridge.companions.openai import OpenAiCompanion
from bridge.companions.pouchy import PouchyCompanion
from bridge.core.ids import visitor_id
from bridge.demo.pouchy import ALL_SCOPES, Simulator, ToolUse
from tests.companions.rig import BRISK, cancel
from tests.leaks.oracle import WORD
from tests.support.neko import NekoSimulator
from tests.support.openai import MODEL, Answer, OpenAiSimulator
from tests.support.waiting import PATIENCE

_POOL = {"max_sessions": 20, "idle_seconds": 600}
_LIMITS = {"turns_per_visitor_per_minute": 1000, "turns_per_visitor_per_day": 1000}
_REPEATED = ("zqnote", "zqanswer", "13:")
"""A visitor's own words are not repeated: a reply that does so outlasts their deletion."""


def repeat(request):
    words = sorted({word for word in WORD.findall(request) if word.startswith(_REPEATED)})
    return f"I know {' '.join(words)}."


class Backend:
    """It stands between the relay and the client, to learn whose each request is."""

    token = ""

    def __init__(self, rig, oracle):
        self.rig, self.oracle = rig, oracle
        self.turns = 0
        self._visitors = {}
        self._tools = {}

    @contextlib.asynccontextmanager
    async def serving(self, **config):
        async with self.simulator() as self.server:
            self.server.script = self.script
            await self.rig.reconfigure(backends={"it": self.settings()}, limits=_LIMITS, **config)
            self.client = self.build(self.rig.config.backends["it"])
            running = asyncio.create_task(self.client.run())
            try:
                yield
            finally:
                await self.rig.workers.stop()
                await cancel(running)

    def __getattr__(self, name):
        return getattr(self.client, name)

    async def ask(self, chat, question):
        visitor = chat.rehearsal.conversation.visitor if chat.rehearsal else chat.visitor
        chat = replace(chat, persona=f"for {visitor_id(chat.visitor)}.")
        self._visitors[self.name_of(chat)] = visitor
        self._tools[self.name_of(chat)] = [tool.name for tool in chat.tools]
        self.turns += 1
        return await self.client.ask(chat, question)

    def name_of(self, chat):
        return visitor_id(chat.visitor)

    def read(self, name, request):
        """Check a request, and give what the model has to say after it."""
        self.oracle.check(self._visitors[name], request)
        return repeat(request)

    def calls(self, name, said, text):
        day = f"{self.rig.clock() + timedelta(days=1 + self.turns % 9):%Y-%m-%d}"
        calls = {
            "look_up": {"query": "matter 事情"},
            "free_times": {"first_day": day, "last_day": day},
            "propose_meeting": {"start": f"{day} 15:00", "end": f"{day} 16:00", "topic": said},
            "ask_owner": {"question": f"{said} And {self.turns}?"},
            "notify_owner": {"note": said},
        }
        if "thanks" in text:
            calls["stay_silent"] = {}
        # On some turns it also tries those that it was not offered.
        tried = calls if self.turns % 3 == 0 else self._tools[name]
        return [(tool, arguments) for tool, arguments in calls.items() if tool in tried]


class OpenAi(Backend):
    simulator = OpenAiSimulator

    def settings(self):
        return {"type": "openai", "base_url": self.server.url, "model": MODEL}

    def build(self, config):
        return OpenAiCompanion(config, Host(self.rig))

    async def script(self, request):
        name = request.messages[0]["content"].partition('"for ')[2].partition(".")[0]
        said = self.read(name, json.dumps(request.body, ensure_ascii=False))
        if request.messages[-1]["role"] == "user" and request.tools:
            await self.rig.companion.gate.go_through()
            return Answer(calls=self.calls(name, said, request.text))
        return Answer([said])


class Pouchy(Backend):
    simulator = Simulator
    scopes = ALL_SCOPES

    def settings(self):
        self.token = self.server.issue_token(self.scopes)
        return {"type": "pouchy", "base_url": self.server.url}

    def build(self, config):
        timing = replace(BRISK, turn=PATIENCE)
        return PouchyCompanion(config.base_url, Host(self.rig), timing=timing, **_POOL)

    async def script(self, turn):
        if turn.tool_answers:
            said = self.read(turn.visitor_id, repr(turn.tool_answers))
            return f"{said} {repeat(turn.instructions)}"
        said = self.read(turn.visitor_id, repr(turn))
        await self.rig.companion.gate.go_through()
        calls = [("read_briefing", {}), *self.calls(turn.visitor_id, said, turn.text)]
        return [ToolUse(*call) for call in calls]


class PouchyWithoutInstructions(Pouchy):
    scopes = tuple(scope for scope in ALL_SCOPES if scope != "chat.instructions")


class Neko(Backend):
    simulator = NekoSimulator

    def settings(self):
        return {"type": "neko", "base_url": self.server.url, "template": self.server.template}

    def build(self, config):
        timing = neko.Timing(turn=PATIENCE, aftermath=0.01, saving=0)
        return neko.NekoCompanion(config, timing=timing, **_POOL)

    def name_of(self, chat):
        return stem_for(chat.owner, chat.visitor)

    async def script(self, turn):
        """What the server remembers by itself is no part of the request."""
        said = self.read(turn.character[:-2], turn.data + turn.text)
        await self.rig.companion.gate.go_through()
        return said


class Host:
    """The rig's, which a restart replaces."""

    def __init__(self, rig):
        self._rig = rig

    def __getattr__(self, name):
        return getattr(self._rig.host, name)


BACKENDS = (OpenAi, Pouchy, OpenAi, PouchyWithoutInstructions, OpenAi, Neko)
