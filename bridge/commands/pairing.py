"""Pairing a visitor's own companion with an owner's: asked for in their chat, done in private."""

from bridge.commands.request import Refusal, Request
from bridge.companions.errors import CompanionError, VisitorTokenRejected
from bridge.core.conversations import Owner
from bridge.core.ids import is_user_id
from bridge.core.limits import MINUTE
from bridge.core.rooms import Role, Roster
from bridge.core.tokens import find_token
from bridge.relay.planning import seat_in
from bridge.store.pairings import Pairing
from bridge.texts import Phrase
from bridge.texts.times import duration_phrase


async def pair(request: Request) -> Phrase | None:
    if request.room.role is Role.CONVERSATION:
        return await _ask(request)
    return await _complete(request)


async def _ask(request: Request) -> Phrase | None:
    """Any visitor can ask, so the answers are rationed: they spend the bot's allowance."""
    room, services, tx = request.room, request.services, await request.transaction()
    owner, expiry = await tx.owners.get(room.person), services.config.pairing.expires_after
    if owner and owner.rules.exclusion(request.sender):
        return None
    if _can_pair(request, owner):
        await tx.pairings.request(
            Pairing(request.sender, room.person, room.key, request.now + expiry)
        )
        answer = Phrase("pair.explain", owner=room.person, expiry=duration_phrase(expiry))
    else:
        answer = Phrase("pair.unavailable", owner=room.person)
    is_news = await services.notices.is_news(
        tx, request.sender, f"{answer.key}:{room.key}", min(MINUTE, expiry)
    )
    return answer if is_news else None


async def _complete(request: Request) -> Phrase:
    services = request.services
    async with services.database.transaction() as tx:
        pairing = _chosen(await tx.pairings.pending(request.sender, request.now), request.words)
        owner = await tx.owners.get(pairing.owner)
        room = await tx.rooms.get(pairing.room)
    if owner is None or not _can_pair(request, owner):
        raise Refusal(Phrase("pair.unavailable", owner=pairing.owner))
    assert room, "a pairing is deleted with its room"
    token = find_token(" ".join(request.words))
    if token is None:
        raise Refusal(Phrase("pair.usage"))
    try:
        await services.companions[owner.backend].pair(seat_in(room, Roster(), owner), token)
    except VisitorTokenRejected:
        raise Refusal(Phrase("pair.bad_token")) from None
    except CompanionError as error:
        raise Refusal(Phrase("pair.failed", owner=owner.id, cause=str(error))) from None

    tx = await request.transaction()
    await tx.pairings.remove(pairing)
    await services.notices.tell(tx, owner.id, Phrase("pair.done_for_owner", visitor=request.sender))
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


def _can_pair(request: Request, owner: Owner | None) -> bool:
    config = request.services.config
    return bool(owner and owner.can_pair and owner.backend in config.backends_for(owner.id))
