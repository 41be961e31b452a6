"""What an owner has ordered for one conversation, read from its room and their control room."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from tests.chaos.words import replies_in, words_in

OFF, PAUSE, TAKEOVER, RESTORE = "!off", "!pause", "takeover", "restore"
RESTORED = "restored from a backup"
SIGNED_OUT = "linked device was signed out"
UNREADABLE = "I could not decrypt your message"
DRAFT, QUESTION = r"(?m)^Draft (\d+):$", r"(?m)^❓ Question (\d+),"


@dataclass(frozen=True)
class Moment:
    at: float
    arrived: float


_NEVER = Moment(math.inf, math.inf)


@dataclass(frozen=True)
class Silence:
    """From a "no" to the "yes" that lifts it. Each is a post, or another `Moment`."""

    kind: str
    no: Moment
    yes: Moment


class Orders:
    def __init__(self, evidence, conversation):
        self.conversation, self.restores = conversation, evidence.restores
        self.chat, control = (
            [post for post in evidence.rooms[room].posts if post.text is not None]
            for room in (conversation.room, conversation.control_room)
        )
        self.commands = [post for post in control if post.sender == conversation.owner]
        self.notices = [post for post in control if post.sender != conversation.owner]

    def said(self, pattern, after=-math.inf):
        """The owner's first such command after that time."""
        found = (p for p in self.commands if p.at > after and re.fullmatch(pattern, p.text))
        return next(found, _NEVER)

    def heard(self, pattern, after=-math.inf):
        """The bot's first such notice after that time."""
        found = (p for p in self.notices if p.at > after and re.search(pattern, p.text))
        return next(found, _NEVER)

    @cached_property
    def visitor(self):
        """As a pattern."""
        return re.escape(self.conversation.visitor)

    @cached_property
    def is_drafted(self):
        return self.said(f"!mode draft {self.visitor}") is not _NEVER

    @cached_property
    def silences(self):
        whom = f"( {self.visitor})?"
        noes = [
            *((OFF, post) for post in self.commands if post.text == "!off"),
            *((PAUSE, post) for post in self.commands if re.fullmatch(f"!pause{whom}", post.text)),
            *((TAKEOVER, post) for post in self.chat if words_in(post.text, "O")),
            *((RESTORE, Moment(each.stopped, each.stopped)) for each in self.restores),
        ]
        return [
            Silence(
                kind, no, self.said("!on" if kind in (OFF, RESTORE) else f"!resume{whom}", no.at)
            )
            for kind, no in noes
        ]

    @cached_property
    def approvals(self):
        """When each reply was approved, by its name."""
        approved = {}
        for post in self.commands:
            is_approval = post.text == "👍" or post.text.startswith("!send ")
            if card := self.card_meant(post, DRAFT):
                text = card.text if is_approval else post.text
                approved = dict.fromkeys(replies_in(text), post.at) | approved
        return approved

    @cached_property
    def dropped(self):
        """The text of each draft that the owner dropped, and that the bot said it had."""
        return [
            card.text
            for post in self.commands
            if post.text == "👎" or post.text.startswith("!drop ")
            if (card := self.card_meant(post, DRAFT))
            if self.heard(rf"^Dropped draft {re.search(DRAFT, card.text)[1]}\.", post.at)
            is not _NEVER
        ]

    def card_meant(self, command, heading):
        """The one that it is a reaction to, or the latest that had its number."""
        number = re.match(r"!\w+ (\d+)", command.text)
        for card, its_number in reversed(self._cards[heading]):
            is_named = number and number[1] == its_number and card.at < command.at
            if is_named or card.id == command.about:
                return card
        return None

    @cached_property
    def _cards(self):
        return {
            heading: [(p, found[1]) for p in self.notices if (found := re.search(heading, p.text))]
            for heading in (DRAFT, QUESTION)
        }
