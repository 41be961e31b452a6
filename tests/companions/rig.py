"""A Pouchy client wired to the simulator, with a relay that keeps everything in memory."""

import asyncio
import contextlib
import dataclasses
import itertools

from bridge.companions.pouchy import PouchyCompanion, Timing
from bridge.companions.protocol import ChatInfo, Question, Tool
from bridge.core.turns import ToolResult
from bridge.demo.pouchy import echo

OWNER = "@alice:example.org"
VISITOR = "@bob:example.org"
TOOLS = (Tool("clock", "Tells the time", {"type": "object"}),)
BRISK = Timing(turn=10, grace=0.1, quiet=0.15, shortest_window=0.02, first_retry=0.02)


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


class MemoryHost:
    def __init__(self):
        self.checkpoints = {}
        self.saves = 0
        self.for_owner = []
        self.calls = []
        self.refusals = []
        self.is_down = False
        self.failures = 0

    async def use_tool(self, chat_info, call):
        self._work()
        self.calls.append(call)
        return ToolResult(call.name == "clock", "noon", ends_turn=call.name == "stay_silent")

    async def load_checkpoint(self, chat_info):
        self._work()
        return self.checkpoints.get(chat_info.conversation)

    async def save_checkpoint(self, chat_info, checkpoint):
        self._work()
        self.saves += 1
        self.checkpoints[chat_info.conversation] = checkpoint

    async def pass_to_owner(self, chat_info, aside):
        self._work()
        self.for_owner.append(aside)

    async def report_refusal(self, chat_info, error):
        self._work()
        self.refusals.append(error)

    def _work(self):
        if self.is_down:
            self.failures += 1
            raise RuntimeError("the database is down, and quotes a secret")


class Rig:
    def __init__(self, pouchy):
        self.pouchy = pouchy
        self.host = MemoryHost()
        self.token = pouchy.issue_token()
        self._turn_ids = (f"fresh-{n}" for n in itertools.count())
        self._running = None
        self.meter = None

    async def restart(self, *, max_sessions=10, idle_seconds=60, **timing):
        """Like a crash: only the host's memory survives."""
        await self.stop()
        self.companion = PouchyCompanion(
            self.pouchy.url,
            self.host,
            max_sessions=max_sessions,
            idle_seconds=idle_seconds,
            timing=dataclasses.replace(BRISK, **timing),
        )
        self._running = asyncio.create_task(self.companion.run())

    async def stop(self):
        if self._running:
            await cancel(self._running)
            await until(lambda: not self.pouchy.streams)

    def chat_info(self, room=1, **changes):
        chat_info = ChatInfo(
            room, f"!room{room}:example.org", OWNER, VISITOR, "Bob", self.token, tools=TOOLS
        )
        return dataclasses.replace(chat_info, **changes)

    async def ask(
        self,
        text,
        turn="t1",
        *,
        is_repeat=False,
        pictures=(),
        on_progress=None,
        briefing=None,
        **chat_info,
    ):
        question = Question(turn, text, is_repeat, pictures, on_progress, briefing=briefing)
        self.meter = question.meter
        return await self.companion.ask(self.chat_info(**chat_info), question)

    async def say(self, text, turn=None, *, room=1, **options):
        """A whole turn, as the relay takes it: ask, store, settle."""
        turn = turn or next(self._turn_ids)
        reply = await self.ask(text, turn, room=room, **options)
        if reply.checkpoint:
            self.host.checkpoints[room] = reply.checkpoint
        self.companion.settle(room, turn)
        return reply.text

    async def warm_up(self):
        await self.say("hello")
        await until(lambda: self.pouchy.streams)
        self.pouchy.requests.clear()
        self.pouchy.ledger.clear()

    def hold_turns(self):
        """Each turn waits for the event that this returns."""
        release = asyncio.Event()

        async def script(turn):
            await release.wait()
            return await echo(turn)

        self.pouchy.script = script
        return release

    async def start_turn(self, text, turn="t1", **options):
        """Returns the ask's task once the server has the turn."""
        billed = len(self.pouchy.ledger)
        asking = asyncio.create_task(self.ask(text, turn, **options))
        await until(lambda: len(self.pouchy.ledger) > billed)
        return asking

    def answer_once_with(self, outcome):
        async def script(_):
            self.pouchy.script = echo
            return outcome

        self.pouchy.script = script

    def speak_unprompted(self, text):
        self.pouchy.emit("companion.message", {"text": text})

    async def for_owner(self):
        """The text of every aside, once the stream has been read to its present end."""
        marker = next(self._turn_ids)
        self.pouchy.emit("companion.confirm_request", {"summary": marker})
        await until(lambda: self.host.for_owner and self.host.for_owner[-1].text == marker)
        self.host.for_owner.pop()
        return [aside.text for aside in self.host.for_owner]


async def cancel(task):
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task
