"""The relay's part, in memory: it asks, stores each reply's checkpoint and settles the turn."""

from dataclasses import replace
from uuid import uuid4

from bridge.companions.openai import OpenAiCompanion
from bridge.companions.output import FilteredCompanion
from bridge.companions.protocol import Question, Seat, ToolResult
from bridge.config.models import OpenAiBackend
from bridge.core.media import File
from bridge.relay.turns.host import NOTIFY_OWNER
from tests.support.openai import MODEL

BOB = Seat(1, "!one:example.org", "@alice:example.org", "@bob:example.org", "Bob", "", "Alice")
CAROL = replace(BOB, conversation=2, visitor="@carol:example.org", visitor_name="Carol")
PICTURE = File("cat.jpg", "image/jpeg", b"the bytes of a cat")


class Rig:
    tools = (NOTIFY_OWNER,)

    def __init__(self, server):
        self.server = server
        self.checkpoints = {}
        self.calls = []
        self.progress = []
        self.restart()

    def restart(self, timing=None, **settings):
        defaults = {"type": "openai", "base_url": self.server.url, "model": MODEL}
        backend = OpenAiCompanion(OpenAiBackend(**defaults | settings), self, timing=timing)
        self.companion = FilteredCompanion(backend, self)

    async def attempt(self, text="Hello", seat=BOB, turn="turn", **details):
        question = Question(turn, text, on_progress=self.progress.append, **details)
        return await self.companion.ask(seat, question)

    async def ask(self, text="Hello", seat=BOB, **details):
        turn = uuid4().hex
        reply = await self.attempt(text, seat, turn, **details)
        self.checkpoints[seat.conversation] = reply.checkpoint
        self.companion.settle(seat.conversation, turn)
        return reply.text

    async def use_tool(self, seat, call):
        self.calls.append(call)
        return ToolResult(ok=True, text="Done.")

    async def load_checkpoint(self, seat):
        return self.checkpoints.get(seat.conversation)

    async def save_checkpoint(self, seat, checkpoint):
        self.checkpoints[seat.conversation] = checkpoint
