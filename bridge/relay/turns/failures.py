"""What each failure of a backend does to a turn, and to its owner."""

from datetime import timedelta

from bridge.companions import errors
from bridge.companions.protocol import ChatInfo
from bridge.core.backoff import backoff
from bridge.core.reasons import Reason
from bridge.core.turns import Turn
from bridge.relay import notices
from bridge.store import Transaction
from bridge.texts import Phrase

PATIENCE = timedelta(minutes=2)
"""How long a backend may be down before its owner hears of it."""
_BETWEEN_OUTAGE_NOTICES = timedelta(hours=6)
_SHORTEST_HOLD = 0.5


async def record_failure(
    tx: Transaction, chat: ChatInfo, turn: Turn, error: errors.CompanionError
) -> Reason | None:
    """The turn's outcome if it is lost, or None if it will be tried again."""
    await tx.turns.record_cost(turn, is_billed=error.may_be_billed)
    match error:
        case errors.Moderated():
            return Reason.MODERATED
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
        await notices.tell(tx, owner.id, fault_phrase(fault, scopes))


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
    needs_operator = isinstance(error, errors.Misconfigured | errors.Redirected)
    if needs_operator or (turn.failures and tx.now - turn.started_at >= PATIENCE):
        outage = Phrase("fault.unreachable", cause=str(error))
        await notices.tell_once(tx, chat.owner, "outage", outage, _BETWEEN_OUTAGE_NOTICES)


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
