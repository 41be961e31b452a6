"""What each failure of a backend does to a turn, and to its owner."""

from datetime import datetime, timedelta

from bridge import troubles
from bridge.companions import errors
from bridge.companions.protocol import ChatInfo
from bridge.core.backoff import backoff
from bridge.core.limits import MAX_BILLS
from bridge.core.reasons import Reason
from bridge.core.turns import Turn
from bridge.relay import notices
from bridge.store import Transaction
from bridge.texts import Phrase, Quotation, lines

PATIENCE = timedelta(minutes=2)
"""How long a backend may be down before its owner hears of it."""
_SHORTEST_HOLD = 0.5


async def record_failure(
    tx: Transaction, chat: ChatInfo, turn: Turn, error: errors.CompanionError
) -> Reason | None:
    """The turn's outcome if it is lost, or None if it will be tried again."""
    await tx.turns.record_cost(turn, is_billed=error.may_be_billed)
    match error:
        case errors.Moderated():
            return Reason.MODERATED
        case errors.ReplyTooLong():
            return Reason.REPLY_TOO_LONG
        case errors.Rejected():
            return Reason.REJECTED
        case errors.Refused():
            await record_refusal(tx, chat, error)
        case _:
            await _retry_later(tx, chat, turn, error)
    return None


async def record_refusal(tx: Transaction, chat: ChatInfo, error: errors.Refused) -> None:
    """Stop the owner's turns, and tell them once."""
    owner, fault = await tx.owners.get(chat.owner), _fault_of(error)
    if owner and owner.token == chat.token and await tx.owners.note_fault(owner.id, fault):
        scopes = ", ".join(error.scopes) if isinstance(error, errors.MissingScopes) else ""
        await notices.tell(tx, owner.id, with_reason(fault_phrase(fault, scopes), error))


async def _retry_later(
    tx: Transaction, chat: ChatInfo, turn: Turn, error: errors.CompanionError
) -> None:
    wait = backoff(turn.failures + 1)
    if isinstance(error, errors.RateLimited) and error.wait is not None:
        wait = max(error.wait, _SHORTEST_HOLD)
    retry_at = tx.now + timedelta(seconds=wait)
    await tx.turns.record_failure(turn, retry_at)
    if isinstance(error, errors.RateLimited):
        await tx.owners.change(chat.owner, held_until=retry_at)
    outage, kind = Phrase("fault.unreachable", cause=str(error)), error.kind
    owner = await tx.owners.get(chat.owner)
    backend = owner.backend if owner else ""
    if isinstance(error, errors.Misconfigured | errors.Redirected):
        errors.report_if_operators(backend, error)
        outage = lines(outage, Phrase("companion.needs_operator"))  # The log has the reason.
    elif isinstance(error, errors.Forbidden):
        outage = with_reason(lines(outage, Phrase("companion.needs_owner")), error)
    elif turn.failures and tx.now - turn.started_at >= PATIENCE:
        outage, kind = with_reason(outage, error), ""
        if not (isinstance(error, errors.RateLimited) and chat.token):  # That limit is the owner's.
            troubles.note(
                f"down:{backend}", Phrase("admin.down", service=backend, cause=str(error))
            )
    else:
        return
    await notices.tell_of_outage(tx, chat.owner, turn.id, outage, kind)


async def was_last_attempt(tx: Transaction, chat: ChatInfo) -> bool:
    turn = await tx.turns.open_in(chat.conversation)
    return bool(turn and turn.is_billed and turn.bills >= MAX_BILLS)


def patience_left(turn: Turn, now: datetime) -> timedelta:
    """A turn that has been held for longer gives its backend the whole time anew."""
    left = turn.started_at + PATIENCE - now
    return left if left > timedelta() else PATIENCE


async def record_silence(tx: Transaction, chat: ChatInfo) -> None:
    """An attempt is still under way, and may be for minutes before it fails."""
    if turn := await tx.turns.open_in(chat.conversation):
        await notices.tell_of_outage(tx, chat.owner, turn.id, Phrase("companion.silent"))


def with_reason(phrase: Phrase, error: errors.CompanionError) -> Phrase:
    reason = Phrase("companion.reason", reason=Quotation(error.reason))
    return lines(phrase, reason) if error.reason else phrase


def fault_phrase(fault: Reason, scopes: str = "") -> Phrase:
    return Phrase(f"fault.{fault}", scopes=scopes or "chat, events.subscribe, represent")


def _fault_of(error: errors.Refused) -> Reason:
    match error:
        case errors.MissingScopes():
            return Reason.MISSING_SCOPE
        case errors.NotRepresentative():
            return Reason.NOT_REPRESENTATIVE
        case errors.QuotaSpent():
            return Reason.QUOTA_SPENT
    return Reason.BAD_TOKEN
