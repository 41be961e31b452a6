"""What is said in a run. A visitor writes `Q3-17`, and the companion's reply holds `A3-17`."""

import asyncio
import random
import re
import time

from tests.chaos.evidence import Bill

_LONG_SHARE = 0.02
_PAGE = "la " * 4000
"""Two of them do not fit in one event."""


def question(conversation, number):
    return f"Q{conversation}-{number}"


def questions_in(text):
    return [(int(c), int(n)) for c, n in re.findall(r"\bQ(\d+)-(\d+)\b", text)]


def answers_in(text):
    return [(int(c), int(n)) for c, n in re.findall(r"\bA(\d+)-(\d+)\b", text)]


class Script:
    """The simulator calls it once for each turn that it bills."""

    def __init__(self, seed, longest_thought):
        self.bills = []
        self.asked = set()
        self._seed = seed
        self._longest_thought = longest_thought

    async def __call__(self, turn):
        self.bills.append(Bill(turn, time.time()))
        self.asked.update(questions_in(turn.text))
        dice = random.Random(f"{self._seed} {turn.text}")
        await asyncio.sleep(dice.uniform(0, self._longest_thought))
        first, *rest = (f"A{c}-{n}" for c, n in questions_in(turn.text))
        if rest and dice.random() < _LONG_SHARE:
            # Each part of it answers something, so a part that is lost or doubled is counted.
            return f"{first} {_PAGE}\n\n{_PAGE}{' '.join(rest)}"
        return " ".join([first, *rest])
