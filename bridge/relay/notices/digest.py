"""The digest: who wrote, what was answered, what is waiting, and the calls that were missed."""

from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest

from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.limits import DAY, clip
from bridge.core.moments import next_daily
from bridge.core.reasons import Reason
from bridge.core.rooms import Role, Room
from bridge.matrix.account import Account
from bridge.relay import notices
from bridge.relay.notices import visitor_link
from bridge.relay.tools import notify_owner
from bridge.relay.tools.definition import text_in
from bridge.store import Database, Transaction
from bridge.store.queries.digests import Entry, Tally
from bridge.texts import Phrase, lines
from bridge.texts.times import moment_phrase

MOST_CHATS_IN_FULL = 30
MOST_CHATS = 300
MOST_LINES_PER_CHAT = 10
_MOST_EARLIER_CALLS = 3
_LONGEST_QUOTATION = 200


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
            if owner is None:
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
    if not tallies:
        return None
    tallies.sort(key=lambda each: (not each.unshown, not each.waiting, -each.last_number))
    named, cut = tallies[:MOST_CHATS], tallies[MOST_CHATS:]
    named.sort(key=lambda each: not each.waiting)

    told = [Phrase("digest.heading", since=moment_phrase(since, owner.rules.zone))]
    for tally in named[:MOST_CHATS_IN_FULL]:
        told.append(await _section(tx, owner, rooms[tally.room], tally, since, now))
    if named[MOST_CHATS_IN_FULL:]:
        told += [Phrase("digest.gap"), Phrase("digest.others")]
    for tally in named[MOST_CHATS_IN_FULL:]:
        chat, at = _title(rooms[tally.room], tally), _time(tally.last_at, owner, now)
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


def _time(moment: datetime, owner: Owner, now: datetime) -> str:
    form = "%m-%d %H:%M" if now - moment > DAY else "%H:%M"
    return moment.astimezone(owner.rules.zone).strftime(form)


async def _section(
    tx: Transaction, owner: Owner, room: Room, tally: Tally, since: datetime, now: datetime
) -> Phrase:
    told = [_title(room, tally)]
    shown = await tx.digests.latest(tally, since, MOST_LINES_PER_CHAT)
    if shown and tally.entries > len(shown):
        told.append(Phrase("digest.earlier", count=tally.entries - len(shown)))
        shown = await tx.digests.calls_before(tally, since, shown[0], _MOST_EARLIER_CALLS) + shown
    for entry, following in zip_longest(shown, shown[1:]):
        at = _time(entry.sent_at, owner, now)
        told.append(_line(entry, following, room, at))
        if entry.called_for_owner:
            for call in await tx.tool_calls.about(room.key, entry.number, notify_owner.NAME):
                note = _short(text_in(call.arguments, "note"))
                told.append(Phrase("digest.called_for", at=at, text=note))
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
    if entry.emptied_at:
        called = Phrase("digest.called_erased") if entry.called_for_owner else None
        return Phrase("digest.erased", at=at, why=called or why_phrase(entry, room))
    if entry.outcome is Reason.ANSWERED:
        return Phrase("digest.said", at=at, text=text)
    return Phrase("digest.unanswered", at=at, text=text, why=why_phrase(entry, room))


def why_phrase(entry: Entry, room: Room) -> Phrase:
    reason = entry.outcome or room.hold
    return Phrase(f"why.{reason}") if reason else Phrase("why.in_hand")


def _short(text: str) -> str:
    return clip(" ".join(text.split()), _LONGEST_QUOTATION)
