"""Each backend on its simulator, behind the few levers that the contract needs."""

import asyncio
import base64
import contextlib
from collections import defaultdict
from dataclasses import replace
from uuid import uuid4

from bridge.companions import neko
from bridge.companions.openai import OpenAiCompanion
from bridge.companions.output import OutputFilter
from bridge.companions.pouchy import PouchyCompanion
from bridge.companions.protocol import ChatInfo, Question
from bridge.config import NekoBackend, OpenAiBackend
from bridge.core.context import Exchange
from bridge.demo.pouchy import Failed, Simulator
from tests.companions.rig import BRISK, TOOLS, MemoryHost, cancel
from tests.support.neko import NekoSimulator
from tests.support.openai import MODEL, Failure, OpenAiSimulator
from tests.support.waiting import PATIENCE

POOL = {"max_sessions": 10, "idle_seconds": 600}


class ContractRig:
    """The relay's part. Each simulator has a `script` from a turn to its text, and a `ledger`."""

    def __init__(self):
        self.host = MemoryHost()
        self.histories = defaultdict(list)
        self._chat_infos = {}
        self._stack = contextlib.AsyncExitStack()

    async def __aenter__(self):
        self.server = await self._stack.enter_async_context(self.simulator())
        self._start()
        self._stack.push_async_callback(lambda: cancel(self._running))
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    async def restart(self):
        """Like a crash: only the host's memory survives."""
        await cancel(self._running)
        self._start()

    async def lose_the_server(self):
        await self.server.__aexit__()

    def chat_info(self, visitor="bob", owner="alice"):
        key = self._chat_infos.setdefault((owner, visitor), len(self._chat_infos) + 1)
        ids = (f"@{name}:example.org" for name in (owner, visitor))
        return ChatInfo(
            key, f"!{key}:example.org", *ids, visitor, self.token(owner), owner, tools=TOOLS
        )

    def token(self, owner):
        return ""

    async def attempt(self, text, chat_info=None, turn="turn", **details):
        chat_info = chat_info or self.chat_info()
        question = Question(
            turn, text, history=[*self.histories[chat_info.conversation]], **details
        )
        return await self._filter.ask(self.companion, chat_info, question)

    async def say(self, text, chat_info=None, turn=None, **details):
        """A whole turn: ask, store, settle."""
        chat_info, turn = chat_info or self.chat_info(), turn or uuid4().hex
        reply = await self.attempt(text, chat_info, turn, **details)
        self.host.checkpoints[chat_info.conversation] = reply.checkpoint
        self.histories[chat_info.conversation].append(Exchange(turn, text, reply.text))
        self.companion.settle(chat_info.conversation, turn)
        return reply

    def prompt(self, turn):
        """All that the model could draw on for a turn of the ledger."""
        return turn.prompt

    def pictures(self, turn):
        return turn.images

    def _start(self):
        self.companion, self._filter = self.build(), OutputFilter(self.host)
        self._running = asyncio.create_task(self.companion.run())


class Pouchy(ContractRig):
    simulator = Simulator

    def build(self):
        timing = replace(BRISK, turn=PATIENCE)
        return PouchyCompanion(self.server.url, self.host, timing=timing, **POOL)

    def token(self, owner):
        return self.server.issue_token(token=f"pchy_{owner:0<40}")

    def prompt(self, turn):
        """The prompt is made out of sight, from the session and from the memory of the visitor."""
        said = [
            each.text
            for each in self.server.ledger[: self.server.ledger.index(turn) + 1]
            if each.session == turn.session
            or (each.token, each.visitor_id) == (turn.token, turn.visitor_id)
        ]
        return "\n".join([turn.instructions, *said])

    def pictures(self, turn):
        return [base64.b64decode(url.partition(",")[2]) for url in turn.images]

    async def fail(self, turn):
        return Failed()


class OpenAi(ContractRig):
    simulator = OpenAiSimulator

    def build(self):
        config = OpenAiBackend(type="openai", base_url=self.server.url, model=MODEL)
        return OpenAiCompanion(config, self.host)

    async def fail(self, turn):
        return Failure(500, f"It choked on: {turn.text}")


class Neko(ContractRig):
    simulator = NekoSimulator

    def build(self):
        config = NekoBackend(type="neko", base_url=self.server.url, template=self.server.template)
        timing = neko.Timing(turn=PATIENCE, aftermath=0.1, saving=0)
        return neko.NekoCompanion(config, timing=timing, **POOL)

    async def fail(self, turn):
        await turn.fail("LLM_UPSTREAM_ERROR", {"error": f"It choked on: {turn.text}"})
