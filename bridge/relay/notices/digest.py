"""The digest: what needs the owner, then the chats that were left to them, then the others."""

from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, zip_longest

from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.limits import DAY
from bridge.core.moments import next_daily
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room
from bridge.core.turns import Cause
from bridge.matrix.account import Account
from bridge.relay import notices
from bridge.relay.notices import visitor_link
from bridge.relay.notices.needs import clock_time, needs_of, short
from bridge.store import Database, Transaction
from bridge.store.queries.digests import Entry, Tally
from bridge.texts import Phrase, lines
from bridge.texts.times import moment_phrase

MOST_CHATS_IN_FULL = 30
MOST_CHATS = 300
MOST_LINES_PER_CHAT = 10
MOST_LINES_PER_HANDLED_CHAT = 4


@dataclass(frozen=True, slots=True)
class DigestWorker:
    """Sends the digests that come unasked: each day, and when `!away` ends."""

    database: Database
    bot: Account

    async def step(self, person: UserId) -> datetime | None:
        """One that fell due while the bridge was down is sent late."""
        await self.bot.caught_up()
        async with self.database.transaction() as tx:
            await tx.locks.owner(person)
            owner, now = await tx.owners.get(person), tx.now
            if owner is None or owner.barred_at:
                return None
            due = [await self._after_away(tx, owner, now), await self._daily(tx, owner, now)]
        return min(filter(None, due), default=None)

    async def _after_away(self, tx: Transaction, owner: Owner, now: datetime) -> datetime | None:
        if owner.away_since is None:
            return None
        if owner.rules.away_until and now < owner.rules.away_until:
            return owner.rules.away_until
        digest = await compose_digest(tx, owner, owner.away_since, now)
        digest = digest or empty_digest(owner, owner.away_since)
        await notices.tell(tx, owner.id, lines(Phrase("away.over"), digest))
        await tx.owners.change(owner.id, away_since=None)
        return None

    async def _daily(self, tx: Transaction, owner: Owner, now: datetime) -> datetime | None:
        """An empty one is not sent."""
        if owner.digested_at is None or owner.rules.digest_at is None:
            return None
        due = next_daily(owner.rules.digest_at, owner.digested_at, owner.rules.zone)
        if now < due:
            return due
        if digest := await compose_digest(tx, owner, min(owner.digested_at, due - DAY), now):
            await notices.tell(tx, owner.id, digest)
        await tx.owners.change(owner.id, digested_at=now)
        return now


async def compose_digest(
    tx: Transaction, owner: Owner, since: datetime, now: datetime
) -> Phrase | None:
    """What it names counts as shown, so it must be sent in the same transaction."""
    rooms = {room.key: room for room in await tx.rooms.of(owner.id, Role.CONVERSATION)}
    tallies = [each for each in await tx.digests.tallies(owner.id, since) if each.room in rooms]
    tallies.sort(key=lambda each: (not each.unshown, not each.waiting, -each.last_number))
    named, cut = tallies[:MOST_CHATS], tallies[MOST_CHATS:]
    named.sort(key=lambda each: not each.waiting)
    needs = await needs_of(tx, owner, rooms, named, since)
    if not (needs or named):
        return None

    told = [Phrase("digest.heading", since=moment_phrase(since, owner.rules.zone))]
    if needs:
        told += [Phrase("digest.gap"), Phrase("digest.needs"), *needs]
    for is_left, group in groupby(named[:MOST_CHATS_IN_FULL], lambda each: each.waiting > 0):
        told.append(Phrase("digest.gap"))
        told.append(Phrase("digest.left") if is_left else Phrase("digest.handled"))
        for place, tally in enumerate(group):
            told += [Phrase("digest.gap")] if place else []
            told += await _section(tx, owner, rooms[tally.room], tally, since, now)
    if named[MOST_CHATS_IN_FULL:]:
        told += [Phrase("digest.gap"), Phrase("digest.others")]
    for tally in named[MOST_CHATS_IN_FULL:]:
        chat, at = _title(rooms[tally.room], tally), clock_time(tally.last_at, owner, now)
        told.append(Phrase("digest.brief", chat=chat, count=tally.entries, at=at))
    if cut:
        told.append(Phrase("digest.more_chats", count=len(cut)))
    for tally in named:
        await tx.digests.mark_shown(tally, since)
    return lines(*told)


def empty_digest(owner: Owner, since: datetime) -> Phrase:
    return Phrase("digest.empty", since=moment_phrase(since, owner.rules.zone))


def _title(room: Room, tally: Tally) -> Phrase:
    if tally.waiting:
        return Phrase("digest.waiting", who=visitor_link(room), count=tally.waiting)
    return Phrase("digest.chat", who=visitor_link(room))


async def _section(
    tx: Transaction, owner: Owner, room: Room, tally: Tally, since: datetime, now: datetime
) -> list[Phrase]:
    told = [_title(room, tally)]
    most = MOST_LINES_PER_CHAT if tally.waiting else MOST_LINES_PER_HANDLED_CHAT
    shown = await tx.digests.latest(tally, since, most)
    if tally.entries > len(shown):
        told.append(Phrase("digest.earlier", count=tally.entries - len(shown)))
    for entry, following in zip_longest(shown, shown[1:]):
        told.append(_line(entry, following, room, clock_time(entry.sent_at, owner, now)))
        is_last_of_turn = following is None or following.turn != entry.turn
        if entry.outcome is Reason.ANSWERED and entry.turn and is_last_of_turn:
            turn = await tx.turns.get(entry.turn)
            if reply := turn and (turn.own_text or turn.reply):
                told.append(Phrase("digest.answer", text=short(reply)))
    return told


def _line(entry: Entry, following: Entry | None, room: Room, at: str) -> Phrase:
    text = short(entry.text or "🔒")
    if entry.cause is Cause.OPT_OUT:
        return Phrase("digest.opted_out", at=at)
    if entry.cause is not Cause.MESSAGES:
        return _word_on_a_card(entry, room, at)
    if entry.from_owner:
        return Phrase("digest.you", at=at)
    if entry.outcome is Reason.CALL_TAKEN:
        return Phrase("digest.call_taken", at=at)
    if entry.outcome is Reason.CALL:
        was_taken = following and following.from_owner and following.cause is Cause.MESSAGES
        return Phrase("digest.call", at=at) if was_taken else Phrase("digest.missed_call", at=at)
    if entry.emptied_at:
        called = Phrase("digest.called") if entry.called_for_owner else None
        return Phrase("digest.erased", at=at, why=called or why_phrase(entry, room))
    if entry.outcome is not Reason.ANSWERED:
        return Phrase("digest.unanswered", at=at, text=text, why=why_phrase(entry, room))
    if entry.called_for_owner:
        return Phrase("digest.unanswered", at=at, text=text, why=Phrase("digest.called"))
    return Phrase("digest.said", at=at, text=text)


def _word_on_a_card(entry: Entry, room: Room, at: str) -> Phrase:
    """A meeting's row holds the line for the visitor, which is shown as the reply."""
    if entry.cause is Cause.MEETING or not entry.text:
        word = Phrase("digest.you_decided", at=at)
    else:
        word = Phrase("digest.you_answered", at=at, text=short(entry.text))
    if entry.outcome is Reason.ANSWERED:
        return word
    return Phrase("digest.not_passed_on", word=word, why=why_phrase(entry, room))


def why_phrase(entry: Entry, room: Room) -> Phrase:
    reason = entry.outcome or room.hold
    return Phrase(f"why.{reason}") if reason else Phrase("why.in_hand")
