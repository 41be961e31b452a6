"""Pairing a visitor's own companion with an owner's: asked for in their chat, done in private."""

import math
from dataclasses import replace
from datetime import datetime, timedelta

from bridge.commands.people import find_person
from bridge.commands.request import Refusal, Request
from bridge.companions.errors import CompanionError, VisitorTokenRejected
from bridge.companions.protocol import CanPair
from bridge.core.cards import Approval
from bridge.core.conversations import Owner
from bridge.core.ids import UserId, is_user_id
from bridge.core.limits import MINUTE
from bridge.core.reasons import Reason
from bridge.core.rooms import Role
from bridge.core.rules import Mode
from bridge.core.syntax import parse_switch
from bridge.core.tokens import find_token
from bridge.relay import notices
from bridge.relay.accounts.admission import as_admitted
from bridge.relay.notices import visitor_link
from bridge.relay.turns.plan import chat_info
from bridge.store import Transaction
from bridge.store.queries.pairings import Pairing
from bridge.texts import Phrase
from bridge.texts.times import duration_phrase


async def pair(request: Request) -> Phrase | None:
    if request.room.role is Role.CONVERSATION:
        return await _ask(request)
    is_approved = parse_switch(request.words[:1])
    if is_approved is None or find_token(request.said.text):
        return await _complete(request)
    return await _judge(request, is_approved=is_approved)


async def _ask(request: Request) -> Phrase | None:
    """Any visitor can ask, so the answers are rationed: they spend the bot's allowance."""
    room, services, tx = request.room, request.services, await request.transaction()
    owner, expiry = await tx.owners.get(room.person), services.config.pairing.expires_after
    if owner and owner.rules.exclusion(request.sender):
        return None
    if owner and _can_pair(request, owner):
        known = await tx.pairings.pending(request.sender, request.now)
        pairing = next((each for each in known if each.owner == owner.id and each.approval), None)
        if pairing is None:
            pairing = Pairing(request.sender, owner.id, room.key, request.now + expiry)
            await tx.pairings.request(pairing)
        answer = await _obstacle(request, tx, owner, pairing) or _explanation(request, pairing)
    else:
        answer = Phrase("pair.unavailable", owner=room.person)
    is_news = await notices.is_news(
        tx, request.sender, f"{answer.key}:{room.key}", min(MINUTE, expiry)
    )
    return answer if is_news else None


async def _obstacle(
    request: Request, tx: Transaction, owner: Owner, pairing: Pairing
) -> Phrase | None:
    """Why the visitor may not pair now. If the owner's word is wanted, this asks for it."""
    if pairing.approval is Approval.DROPPED or owner.rules.exclusion(pairing.visitor):
        return Phrase("pair.declined", owner=owner.id)
    if pairing.approval is Approval.APPROVED:
        return None
    if pairing.approval is None:
        # A command of the owner's that is yet to run may be a `!mode draft`.
        has_command = await tx.commands.has_any(owner.id)
        if _acts_alone(owner, pairing.visitor, request.now) and not has_command:
            return None
        room = await tx.rooms.get(pairing.room)
        assert room, "a pairing is deleted with its room"
        await _record(request, tx, pairing, Approval.PENDING)
        question = Phrase("pair.approve", who=visitor_link(room), visitor=pairing.visitor)
        await notices.tell(tx, owner.id, question)
    return Phrase("pair.awaiting", owner=owner.id)


def _acts_alone(owner: Owner, visitor: UserId, now: datetime) -> bool:
    """Whether the owner lets their companion deal with this visitor without asking."""
    is_supervised = owner.rules.mode_for(visitor) in (Mode.DRAFT, Mode.WATCH)
    return owner.is_on and not is_supervised and not owner.rules.is_paused(visitor, now)


async def _judge(request: Request, *, is_approved: bool) -> Phrase:
    """The name is required, since someone else may have asked in the meantime."""
    owner, tx = request.owner, await request.transaction()
    asked = {each.visitor: each for each in await tx.pairings.to_approve(owner.id, request.now)}
    if not asked:
        raise Refusal(Phrase("pair.nobody_asked"))
    visitor = await find_person(request, request.words[1:]) if request.words[1:] else None
    if visitor is None or visitor not in asked:
        raise Refusal(Phrase("pair.whom", visitors=", ".join(asked), first=next(iter(asked))))
    approval = Approval.APPROVED if is_approved else Approval.DROPPED
    if asked[visitor].approval is not approval:
        pairing = await _record(request, tx, asked[visitor], approval)
        declined = Phrase("pair.declined", owner=owner.id)
        news = _explanation(request, pairing) if is_approved else declined
        await notices.tell(tx, visitor, news)
    if is_approved:
        return Phrase("pair.approved", visitor=visitor)
    return Phrase("pair.refused", visitor=visitor)


async def _record(
    request: Request, tx: Transaction, pairing: Pairing, approval: Approval
) -> Pairing:
    """Either of the two may be asleep, so each gets as long as a draft would wait."""
    expires_at = request.now + request.services.config.limits.max_draft_age
    pairing = replace(pairing, approval=approval, expires_at=expires_at)
    await tx.pairings.request(pairing)
    return pairing


def _explanation(request: Request, pairing: Pairing) -> Phrase:
    seconds_left = math.ceil((pairing.expires_at - request.now).total_seconds())
    expiry = duration_phrase(timedelta(seconds=seconds_left))
    return Phrase("pair.explain", owner=pairing.owner, expiry=expiry)


async def _complete(request: Request) -> Phrase:
    services = request.services
    async with services.database.transaction() as tx:
        pairing = _chosen(await tx.pairings.pending(request.sender, request.now), request.words)
        owner = await tx.owners.get(pairing.owner)
        conversation = await tx.conversations.get(pairing.room)
        if owner is None or not _can_pair(request, owner):
            raise Refusal(Phrase("pair.unavailable", owner=pairing.owner))
        obstacle = await _obstacle(request, tx, owner, pairing)  # The mode may have changed.
    if obstacle:
        return obstacle
    companion = services.companions[owner.backend]
    if not (conversation and isinstance(companion, CanPair)):
        raise Refusal(Phrase("pair.unavailable", owner=pairing.owner))
    token = find_token(request.argument)
    if token is None:
        raise Refusal(Phrase("pair.usage"))
    try:
        await companion.pair(chat_info(conversation, owner), token)
    except VisitorTokenRejected:
        raise Refusal(Phrase("pair.bad_token")) from None
    except CompanionError as error:
        raise Refusal(Phrase("pair.failed", owner=owner.id, cause=str(error))) from None

    tx = await request.transaction()
    await tx.pairings.remove(pairing)
    await notices.tell(tx, owner.id, Phrase("pair.done_for_owner", visitor=request.sender))
    return Phrase("pair.done", owner=owner.id)


def _chosen(pending: list[Pairing], words: list[str]) -> Pairing:
    if not pending:
        raise Refusal(Phrase("pair.none_pending"))
    named = {word.lower() for word in words if is_user_id(word)}
    chosen = [each for each in pending if each.owner.lower() in named or not named]
    if len(chosen) != 1:
        owners = ", ".join(each.owner for each in pending)
        raise Refusal(Phrase("pair.which", owners=owners, first=pending[0].owner))
    return chosen[0]


def _can_pair(request: Request, owner: Owner) -> bool:
    admitted = as_admitted(owner, request.services.config)
    return bool(admitted and owner.can_pair and admitted.fault is not Reason.BACKEND_MOVED)
