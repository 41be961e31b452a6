"""What is held of one visitor, across all owners."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from difflib import get_close_matches

from bridge.config import Config
from bridge.core.ids import UserId
from bridge.core.rooms import Room
from bridge.operating.ids import read_id
from bridge.operating.stores import reading
from bridge.store import Transaction


@dataclass(slots=True)
class Holding:
    """What one owner's part of the store has of a visitor."""

    rooms: list[Room] = field(default_factory=list)
    messages: int = 0
    replies: int = 0
    calls: int = 0
    turns: int = 0
    meetings: list[tuple[datetime, datetime]] = field(default_factory=list)
    opt_outs: list[tuple[datetime, datetime | None]] = field(default_factory=list)
    pairing_until: datetime | None = None

    @property
    def is_opted_out(self) -> bool:
        return any(until is None for _, until in self.opt_outs)


@dataclass(frozen=True, slots=True)
class Visitor:
    id: UserId
    holdings: dict[UserId, Holding]
    """By owner."""
    nearest: UserId | None
    """Who may have been meant, if nothing is held."""


async def find_visitor(config: Config, typed: str) -> Visitor:
    async with reading(config) as tx:
        known = await tx.rooms.visitors()
        user = read_id(typed, known)
        holdings = await holdings_of(tx, user)
    near = [] if holdings else get_close_matches(user, known, n=1)
    return Visitor(user, holdings, UserId(near[0]) if near else None)


async def holdings_of(tx: Transaction, visitor: UserId) -> dict[UserId, Holding]:
    found: defaultdict[UserId, Holding] = defaultdict(Holding)
    for room in await tx.rooms.with_visitor(visitor):
        held, (messages, replies, calls) = found[room.person], await tx.transcripts.sizes(room)
        held.rooms.append(room)
        held.messages += messages
        held.replies += replies
        held.calls += calls
    for owner, count in (await tx.transcripts.turns_with(visitor)).items():
        found[owner].turns = count
    for owner, start, end in await tx.meetings.of_visitor(visitor):
        found[owner].meetings.append((start, end))
    for owner, since, until in await tx.opt_outs.of_visitor(visitor):
        found[owner].opt_outs.append((since, until))
    for pairing in await tx.pairings.pending(visitor, tx.now):
        found[pairing.owner].pairing_until = pairing.expires_at
    return dict(sorted(found.items()))
