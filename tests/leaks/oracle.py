"""Who may hear which word, worked out from the owner's commands and not from the bridge."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

WORD = re.compile(r"zq[a-z]+\d+z|13:37")
BUSY_UNTIL = "13:37"
"""Only the calendar knows this time, so it stands for all that the calendar tells."""
EVERYONE = "everyone"


@dataclass
class Oracle:
    audiences: dict = field(default_factory=lambda: {BUSY_UNTIL: set()})
    """For each word: ids, circles' names or `EVERYONE`. A word that is not here is for nobody."""
    circles: dict = field(default_factory=lambda: defaultdict(set))
    opted_out: set = field(default_factory=set)
    leaks: list = field(default_factory=list)
    heard: Counter = field(default_factory=Counter)
    """How often each kind of word reached a backend rightly."""
    _numbers: count = field(default_factory=count)

    def word(self, kind, *audience):
        word = f"zq{kind}{next(self._numbers)}z"
        self.audiences[word] = set(audience)
        return word

    def may_hear(self, visitor, word):
        circles = {name for name, members in self.circles.items() if visitor in members}
        return bool(self.audiences.get(word, set()) & {visitor, EVERYONE, *circles})

    def check(self, visitor, request):
        for word in set(WORD.findall(request)):
            if self.may_hear(visitor, word):
                self.heard[re.sub(r"^zq|\d+z$", "", word)] += 1
            else:
                at = request.index(word)
                around = request[max(at - 300, 0) : at + 100]
                self.leaks.append(f"{word} reached {visitor}'s companion in: {around}")
