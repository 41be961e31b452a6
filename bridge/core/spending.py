"""What is spent at a backend, and by whom."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from math import ceil

from bridge.core.ids import UserId

_MOST_TOKENS = 100_000_000
"""Far more than any request holds. A server's larger figure could overflow the month's sum."""


class Payer(StrEnum):
    """Whose key the backend was given."""

    OPERATOR = "operator"
    OWNER = "owner"
    NONE = "none"


class Measure(StrEnum):
    TURNS = "turns"
    TOKENS = "tokens"
    CALL_MINUTES = "call_minutes"


@dataclass(frozen=True, slots=True)
class Spender:
    owner: UserId
    backend: str
    payer: Payer


@dataclass(frozen=True, slots=True)
class Totals:
    turns: int = 0
    """Each attempt that may have been billed is one."""
    reported_turns: int = 0
    """Those for which the backend has reported all tokens."""
    input_tokens: int = 0
    output_tokens: int = 0
    call_seconds: int = 0

    @property
    def tokens(self) -> int:
        """0 means unknown, since no request is free of them."""
        return self.input_tokens + self.output_tokens

    @property
    def unreported_turns(self) -> int:
        return max(0, self.turns - self.reported_turns)

    @property
    def call_minutes(self) -> float:
        """Rounded up to a tenth, so that the shortest call shows."""
        return ceil(self.call_seconds / 6) / 10

    def used(self, measure: Measure) -> int:
        """In whole units, to be compared with a limit."""
        if measure is Measure.CALL_MINUTES:
            return self.call_seconds // 60
        return self.turns if measure is Measure.TURNS else self.tokens


@dataclass(frozen=True, slots=True)
class TokenCount:
    input: int
    output: int


def token_count(read: int | None, written: int | None) -> TokenCount | None:
    """None unless a server's figures are credible. Some send zeros when they have not counted."""
    if read is None or written is None or not 0 < read + written <= _MOST_TOKENS:
        return None
    return TokenCount(read, written)


@dataclass(slots=True)
class Meter:
    """What one attempt turns out to cost. Unlike a reply, it is there after a failure too."""

    counts: list[TokenCount | None] = field(default_factory=list)
    """One for each request that the model worked on. None where the server gave no figures."""
    is_free: bool = False
    """The model did no work for this attempt."""

    def note_failure(self, *, may_be_billed: bool) -> None:
        self.is_free = not (may_be_billed or self.counts)

    @property
    def correction(self) -> Totals:
        """What to add to the ledger, which took the attempt for one turn when it began."""
        known = [each for each in self.counts if each]
        return Totals(
            turns=-1 if self.is_free else 0,
            reported_turns=1 if known and all(self.counts) else 0,
            input_tokens=sum(each.input for each in known),
            output_tokens=sum(each.output for each in known),
        )


def month_of(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m}"
