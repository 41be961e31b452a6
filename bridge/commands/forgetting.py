"""Forgetting a conversation, in the store and at the backends."""

from bridge.commands.people import conversations, find_person, passed_over
from bridge.commands.request import Refusal, Request
from bridge.companions.errors import CompanionError
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.relay.erasing import erase_chats, forget_at_backends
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
    """Have each backend forget. Says what remains."""
    told = []
    results = await forget_at_backends(request.services.companions, owner.id, visitor)
    for name, result in results.items():
        if isinstance(result, CompanionError) and visitor:
            told.append(Phrase("forget.unreachable", backend=name, cause=str(result)))
        elif isinstance(result, CompanionError):
            told.append(Phrase("logout.unreachable", backend=name, cause=str(result)))
        elif name == owner.backend:
            told.append(Phrase("forget.erased") if result else Phrase("forget.remains"))
    if results.get(owner.backend) is True:
        told += [Phrase("forget.former", backend=it) for it in results if results[it] is False]
    return told
