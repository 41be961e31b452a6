"""Forgetting a conversation, in the store and at the backends."""

from bridge.commands.people import conversations, find_person, passed_over
from bridge.commands.request import Refusal, Request
from bridge.companions.errors import CompanionError
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.relay.erasing import erase_chats
from bridge.texts import Phrase, lines


async def forget(request: Request) -> Phrase:
    owner = request.owner
    if not request.words:
        raise Refusal(Phrase("forget.usage"))
    async with request:  # Which ends its transaction, before the network.
        visitor = await find_person(request, request.words)
        if not await conversations(request, visitor) + await passed_over(request, visitor):
            return Phrase("forget.nothing", who=visitor)
    remains = await erase_at_backends(request, owner, visitor)
    tx = await request.transaction()
    remains += await erase_chats(tx, owner.id, visitor, request.said.sent_at)
    return lines(Phrase("forget.done", who=visitor), *remains)


async def erase_at_backends(request: Request, owner: Owner, visitor: UserId | None) -> list[Phrase]:
    """Have each backend forget, since the owner may have used another before. Says what remains."""
    told, keepers, is_gone = [], [], False
    for name, companion in request.services.companions.items():
        companion.dismiss(owner.id, visitor)
        try:
            is_erased = await companion.forget(owner.id, visitor)
        except CompanionError as error:
            if visitor:
                told.append(Phrase("forget.unreachable", backend=name, cause=str(error)))
            else:
                told.append(Phrase("logout.unreachable", backend=name, cause=str(error)))
        else:
            if name == owner.backend:
                told.append(Phrase("forget.erased") if is_erased else Phrase("forget.remains"))
                is_gone = is_erased
            elif not is_erased:
                keepers.append(name)
    return told + [Phrase("forget.former", backend=name) for name in keepers if is_gone]
