"""What a visitor may be handed of their own data.

It has what they said and what they were sent. Why a message went unanswered, a draft, and whether
the owner or the companion wrote a reply are the owner's private matters.
"""

from pathlib import Path

from bridge.config import Config
from bridge.core.ids import UserId
from bridge.core.reasons import Reason
from bridge.core.rooms import Room
from bridge.core.turns import Cause
from bridge.core.wire import Json
from bridge.operating import Refusal, files
from bridge.operating.stores import reading
from bridge.operating.visitors import Holding, holdings_of
from bridge.relay.exports import as_json, said
from bridge.store import Transaction, disk

_ALL = 2**31 - 1


async def export_visitor(config: Config, visitor: UserId) -> Json:
    async with reading(config) as tx:
        holdings = await holdings_of(tx, visitor)
        return {
            "visitor": visitor,
            "at": tx.now,
            "language": await tx.owners.language(visitor),
            "owners": [await _with_owner(tx, owner, held) for owner, held in holdings.items()],
        }


def save(export: Json, path: Path) -> None:
    """Only this user can read the file."""
    if path.exists() or path.is_symlink():
        raise Refusal(f"{path} exists already. Name a new file.")
    with files.writing(path), disk.atomic_write(path) as temporary:
        temporary.write_text(as_json(export) + "\n", "utf-8", "replace")


async def _with_owner(tx: Transaction, owner: UserId, held: Holding) -> Json:
    return {
        "owner": owner,
        "chats": [await _chat(tx, room) for room in held.rooms],
        "meetings": [{"start": start, "end": end} for start, end in held.meetings],
        "opt_outs": [{"since": since, "until": until} for since, until in held.opt_outs],
        "asked_to_pair": held.pairing_until is not None,
    }


async def _chat(tx: Transaction, room: Room) -> Json:
    return {
        "room": room.id,
        "name": room.visitor_name,
        "messages": [
            said(each)
            for each in await tx.inbox.page(room.key, None, _ALL)
            if each.sender == room.visitor and each.cause in (Cause.MESSAGES, Cause.SPEECH)
        ],
        "replies": [
            {"at": turn.started_at, "text": turn.own_text or turn.reply}
            for turn in await tx.transcripts.replies(room.key, None, _ALL)
            if turn.outcome is Reason.ANSWERED
        ],
        "calls": [
            {"rang_at": call.rang_at, "answered_at": call.answered_at, "ended_at": call.finished_at}
            for call in await tx.transcripts.calls(room.key, None, _ALL)
        ],
    }
