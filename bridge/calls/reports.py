"""What an owner hears of a call, in the transaction that ends it."""

from datetime import timedelta

from bridge.core.calls import CallRecord, Ending
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.relay import notices
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation, lines
from bridge.texts.times import duration_phrase

_NEEDS_NO_REASON = (None, Reason.CALL, Reason.CALL_OVER)


async def finish_call(
    tx: Transaction, call: CallRecord, ending: Ending, reason: Reason | None = None, cause: str = ""
) -> None:
    """`reason` is the rule that has left or ended it, and `cause` what has failed."""
    await tx.locks.rooms(call.room)
    room = await tx.rooms.get(call.room)
    if not await tx.calls.finish(call, ending, tx.now) or room is None or room.visitor is None:
        return
    if ending is not Ending.RULES:
        why = [Phrase(f"call_ending.{ending}", cause=cause or "?")]
    elif reason is Reason.OVERTAKEN:
        why = [Phrase("call.note_taken_back")]
    else:
        why = [] if reason in _NEEDS_NO_REASON else [_because(reason)]
    if call.answered_at:
        await notices.tell_in_full(tx, room, await _transcript(tx, room, call, why))
        return
    has_come = room.owner_wrote_at and room.owner_wrote_at >= call.rang_at
    owner = await tx.owners.get(room.person)
    is_blocked = owner and owner.rules.exclusion(room.visitor) is Reason.BLOCKED
    is_unwanted = is_blocked or reason is Reason.NOT_ENROLLED
    if not (has_come or is_unwanted or ending is Ending.OWNER_CAME):
        missed = Phrase("call.missed", who=notices.visitor_link(room))
        news = missed if ending is Ending.CALLER_LEFT else lines(missed, *why)
        await notices.tell(tx, room.person, news, chat=room.key)


def _because(reason: Reason | None) -> Phrase:
    return Phrase("call.because", why=Phrase(f"why.{reason}"))


async def _transcript(tx: Transaction, room: Room, call: CallRecord, why: list[Phrase]) -> Phrase:
    assert call.answered_at, "only an answered call has a transcript"
    length = timedelta(seconds=max(1, round((tx.now - call.answered_at).total_seconds())))
    heading = Phrase("call.taken", who=notices.visitor_link(room), length=duration_phrase(length))
    language, said = await tx.language_of(room.person), []
    for each in await tx.calls.transcript(call):
        text = " ".join(each.text.split())  # On one line, so that it cannot pose as the other's.
        line = Phrase("call.caller", text=text) if each.is_callers else Phrase("call.ai", text=text)
        said.append(line.plain(language))
    words = Phrase("lines", lines=Quotation("\n".join(said))) if said else Phrase("call.no_words")
    return lines(heading, words, *why)
