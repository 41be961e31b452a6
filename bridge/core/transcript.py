"""What was really said in one conversation: edits are applied, and deleted messages are gone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bridge.core.ids import TurnId
from bridge.core.reasons import Reason
from bridge.core.turns import ToolUse, Turn


@dataclass(frozen=True, slots=True)
class Said:
    """A message whose fate is settled."""

    from_owner: bool
    text: str = field(repr=False)
    """Empty if it has been deleted."""
    outcome: Reason | None = None
    turn: TurnId | None = None
    is_edited: bool = False
    is_on_a_card: bool = False
    """The owner said it to the companion, for one turn. Its text is left out."""


@dataclass(frozen=True, slots=True)
class Transcript:
    """The latest part of a conversation, oldest first."""

    messages: Sequence[Said] = ()
    turns: Sequence[Turn] = ()
    """Those that have ended with a reply, whether or not it was delivered."""
    tool_uses: Mapping[TurnId, Sequence[ToolUse]] = field(default_factory=dict)

    def in_order(self) -> Iterator[tuple[Sequence[Said], Turn | None]]:
        """Each turn with its messages, and each message that no turn replied to by itself."""
        turns = {turn.id: turn for turn in self.turns}
        last = {message.turn: place for place, message in enumerate(self.messages)}
        covered: dict[TurnId, list[Said]] = {}
        for place, message in enumerate(self.messages):
            if message.turn is None or message.turn not in turns:
                yield [message], None
                continue
            covered.setdefault(message.turn, []).append(message)
            if last[message.turn] == place:
                yield covered[message.turn], turns[message.turn]
