"""The relay's part, in memory: it asks, keeps each exchange, and settles the turn."""

from collections import defaultdict
from dataclasses import replace
from uuid import uuid4

from bridge.companions.openai import OpenAiCompanion
from bridge.companions.openai.size import request_limit
from bridge.companions.output import OutputFilter
from bridge.companions.protocol import ChatInfo, Question
from bridge.config.models import Assistant, OpenAiBackend
from bridge.core.context import Exchange
from bridge.core.media import File
from bridge.core.turns import ToolResult
from bridge.relay.tools import notify_owner
from tests.support.openai import MODEL

TOOLS = (notify_owner.TOOL.description,)
BOB = ChatInfo(
    1, "!one:example.org", "@alice:example.org", "@bob:example.org", "Bob", "", "Alice", tools=TOOLS
)
CAROL = replace(BOB, conversation=2, visitor="@carol:example.org", visitor_name="Carol")
PICTURE = File("cat.jpg", "image/jpeg", b"the bytes of a cat")
NO_STREAM_OPTIONS = {"stream_options": None}
"""As `extra_body`. A first refusal is otherwise put down to that field, and asked again."""


class OpenAiRig:
    def __init__(self, server):
        self.server = server
        self.histories = defaultdict(list)
        self.calls = []
        self.result = ToolResult(ok=True, text="Done.")
        self.progress = []
        self.restart()

    def restart(self, timing=None, note_characters=4000, **settings):
        defaults = {"type": "openai", "base_url": self.server.url, "model": MODEL}
        config = OpenAiBackend(**defaults | settings)
        limit = request_limit(config, Assistant(note_characters=note_characters))
        self.companion = OpenAiCompanion(config, self, timing=timing, request_limit=limit)
        self._filter = OutputFilter(self)

    async def attempt(self, text="Hello", chat_info=BOB, turn="turn", **details):
        details = {"history": [*self.histories[chat_info.conversation]], **details}
        question = Question(turn, text, on_progress=self.progress.append, **details)
        return await self._filter.ask(self.companion, chat_info, question)

    async def ask(self, text="Hello", chat_info=BOB, **details):
        turn = uuid4().hex
        reply = await self.attempt(text, chat_info, turn, **details)
        self.histories[chat_info.conversation].append(Exchange(turn, text, reply.text))
        self.companion.settle(chat_info.conversation, turn)
        return reply.text

    async def use_tool(self, chat_info, call):
        self.calls.append(call)
        return self.result
