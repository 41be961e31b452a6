"""The companion, on both backends. It names each message that it answers, and each note it sees."""

import asyncio
import itertools
import random
import re
import time

from bridge.demo.pouchy import ToolUse
from tests.chaos.evidence import Bill, Request
from tests.chaos.words import notes_in, questions_in, word, words_in
from tests.support.openai import Answer

_LONG_SHARE = 0.02
_PAGE = "la " * 4000
"""Two of them do not fit in one event."""


class Script:
    def __init__(self, seed, longest_thought):
        self.requests = []
        self.bills = []
        self.questions = {}
        """When the bridge said that it had put each to the owner."""
        self.asked = set()
        self.asking_share = 0
        """Of messages, about which the companion asks its owner."""
        self.drafted = set()
        """The conversations in draft mode. Their replies are short, so that a card is one event."""
        self.serials = itertools.count(1)
        self.seed = seed
        self._longest_thought = longest_thought

    async def as_pouchy(self, turn):
        results = [str(each.result) for each in turn.tool_answers]
        self._record(turn.token, turn.instructions, "\n".join([turn.text, *results]))
        if not results:
            self._bill(turn.text, turn.instructions, turn)
        reply, question = await self._think(turn.text, turn.instructions, results)
        return reply or [ToolUse("ask_owner", question)]

    async def as_model(self, request):
        self._record(request.key, request.instructions, str(request.messages).replace("\\n", " "))
        last = request.messages[-1]
        results = [last["content"]] if last["role"] == "tool" else []
        if not results:
            self._bill(request.text, request.instructions, None)
        reply, question = await self._think(request.text, request.instructions, results)
        return Answer([reply]) if reply else Answer(calls=[("ask_owner", question)])

    def _record(self, token, briefing, rest):
        name = re.search(r'which they chose themselves: "(.*)"', briefing)[1]
        self.requests.append(Request(token, name, f"{briefing}\n{rest}"))

    def _bill(self, text, briefing, turn):
        self.asked.update(messages := _messages(text))
        self.bills.append(Bill(tuple(messages), _owners_words(briefing), turn, time.time()))

    async def _think(self, text, briefing, results):
        """The reply, or else the arguments of a question for the owner."""
        messages, dice = _messages(text), random.Random(f"{self.seed} {text}")
        await asyncio.sleep(dice.uniform(0, self._longest_thought))
        hard = [
            m for m in messages if random.Random(f"{self.seed}{m}").random() < self.asking_share
        ]
        if hard and not results:
            return None, {"question": word("U", *hard[0])}
        if hard and "has been asked" in results[-1]:
            self.questions.setdefault(hard[0], time.time())
        passed_on = [word("W", *each) for each in words_in(_owners_words(briefing), "W")]
        first, *rest = [*(word("A", *each) for each in messages), *passed_on]
        ending = " ".join([*rest, *notes_in(briefing), f"R{next(self.serials)}"])
        if messages[1:] and messages[0][0] not in self.drafted and dice.random() < _LONG_SHARE:
            # Each part of it answers something, so a part that is lost or doubled is counted.
            return f"{first} {_PAGE}\n\n{_PAGE}{ending}", None
        return f"{first} {ending}", None


def _messages(text):
    """A line in brackets is the bridge's word on an earlier turn."""
    return questions_in(re.sub(r"(?m)^\[.*", "", text))


def _owners_words(briefing):
    """The answers and wishes for this turn. An answer that was kept as a note stands elsewhere."""
    return " ".join(re.findall(r"(?m)^- ([WV]\d+-\d+)$", briefing))
