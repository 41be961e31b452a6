"""The digest: who wrote, what was answered, what is waiting, and the calls that were missed."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from bridge.core.clock import Clock
from bridge.core.conversations import Owner
from bridge.core.ids import RoomKey, UserId
from bridge.core.limits import DAY
from bridge.core.moments import next_daily
from bridge.core.reasons import Reason
from bridge.core.recap import clip
from bridge.core.rooms import Role, Room
from bridge.matrix.account import Account
from bridge.relay.notices import Notices, visitor_link
from bridge.store import Database, Transaction
from bridge.store.history import Entry
from bridge.texts import Phrase, lines
from bridge.texts.times import moment_phrase

MOST_ENTRIES = 5000
MOST_CHATS = 30
MOST_LINES_PER_CHAT = 10
_LONGEST_QUOTATION = 200
_UNREMARKABLE = (Reason.NOT_TALK, Reason.REDACTED, Reason.AUTOMATED)
_CALLS = (Reason.CALL, Reason.CALLED_FOR_OWNER)
_NEED_NO_ANSWER = (Reason.ANSWERED, Reason.BLOCKED)


class DailyDigests:
    def __init__(self, database: Database, bot: Account, notices: Notices, clock: Clock) -> None:
        self._database = database
        self._bot = bot
        self._notices = notices
        self._clock = clock

    async def step(self, person: UserId) -> datetime | None:
        """One that fell due while the bridge was down is sent late. An empty one is not sent."""
        await self._bot.caught_up()
        async with self._database.transaction() as tx:
            owner, now = await tx.owners.get(person), self._clock()
            if owner is None or owner.digested_at is None or owner.rules.digest_at is None:
                return None
            due = next_daily(owner.rules.digest_at, owner.digested_at, owner.rules.zone)
            if now < due:
                return due
            if digest := await compose_digest(tx, owner, min(owner.digested_at, due - DAY), now):
                await self._notices.tell(tx, person, digest)
            await tx.owners.change(person, digested_at=now)
        return now


async def compose_digest(
    tx: Transaction, owner: Owner, since: datetime, now: datetime
) -> Phrase | None:
    chats: dict[RoomKey, list[Entry]] = defaultdict(list)
    for entry in await tx.history.since(owner.id, since, MOST_ENTRIES):
        if entry.outcome not in _UNREMARKABLE:
            chats[entry.room].append(entry)
    rooms = [
        room
        for room in await tx.rooms.of(owner.id, Role.CONVERSATION)
        if any(not entry.from_owner for entry in chats.get(room.key, ()))
    ]
    if not rooms:
        return None
    rooms.sort(key=lambda room: _waiting(chats[room.key]) == 0)
    heading = Phrase("digest.heading", since=moment_phrase(since, owner.rules.zone))
    sections = [
        await _section(tx, owner, room, chats[room.key], now) for room in rooms[:MOST_CHATS]
    ]
    more = [Phrase("digest.more_chats", count=len(rooms) - MOST_CHATS)]
    return lines(heading, *sections, *(more if len(rooms) > MOST_CHATS else []))


def _waiting(entries: Sequence[Entry]) -> int:
    """What the visitor has had no answer to, from the companion or since from the owner."""
    count = 0
    for entry in entries:
        count = 0 if entry.from_owner else count + (entry.outcome not in _NEED_NO_ANSWER)
    return count


async def _section(
    tx: Transaction, owner: Owner, room: Room, entries: Sequence[Entry], now: datetime
) -> Phrase:
    who, waiting = visitor_link(room), _waiting(entries)
    told = [
        Phrase("digest.waiting", who=who, count=waiting)
        if waiting
        else Phrase("digest.chat", who=who)
    ]
    earlier, shown = entries[:-MOST_LINES_PER_CHAT], entries[-MOST_LINES_PER_CHAT:]
    if earlier:
        told.append(Phrase("digest.earlier", count=len(earlier)))
        shown = [each for each in earlier if each.outcome in _CALLS][-3:] + list(shown)
    for entry, following in zip(shown, [*shown[1:], None], strict=True):
        form = "%m-%d %H:%M" if now - entry.sent_at > DAY else "%H:%M"
        at = entry.sent_at.astimezone(owner.rules.zone).strftime(form)
        told.append(_line(entry, following, room, at))
        is_last_of_turn = following is None or following.turn != entry.turn
        if entry.outcome is Reason.ANSWERED and entry.turn and is_last_of_turn:
            turn = await tx.turns.get(entry.turn)
            if reply := turn and (turn.own_text or turn.reply):
                told.append(Phrase("digest.answer", text=_short(reply)))
    return lines(Phrase("digest.gap"), *told)


def _line(entry: Entry, following: Entry | None, room: Room, at: str) -> Phrase:
    text = _short(entry.text or "🔒")
    if entry.from_owner:
        return Phrase("digest.you", at=at)
    if entry.outcome is Reason.CALL:
        was_taken = following is not None and following.from_owner
        return Phrase("digest.call", at=at) if was_taken else Phrase("digest.missed_call", at=at)
    if entry.outcome is Reason.CALLED_FOR_OWNER:
        return Phrase("digest.called_for", at=at, text=text)
    if entry.outcome is Reason.ANSWERED:
        return Phrase("digest.said", at=at, text=text)
    return Phrase("digest.unanswered", at=at, text=text, why=why_phrase(entry, room))


def why_phrase(entry: Entry, room: Room) -> Phrase:
    reason = entry.outcome or room.hold
    return Phrase(f"why.{reason}") if reason else Phrase("why.in_hand")


def _short(text: str) -> str:
    return clip(" ".join(text.split()), _LONGEST_QUOTATION)
