"""The owner's word on a draft. A reaction, or a reply to the draft, comes here too."""

from bridge.commands.cards import card_meant, card_number, pass_to_chat, room_of
from bridge.commands.people import conversations, find_person
from bridge.commands.request import Refusal, Request
from bridge.core.cards import Approval, Card, CardKind
from bridge.core.turns import Cause
from bridge.relay import notices
from bridge.relay.notices import visitor_link
from bridge.relay.turns.replies import marked, render
from bridge.texts import Phrase, Quotation, lines


async def send(request: Request) -> Phrase:
    """Send the text of the message that it is on, or else the companion's."""
    async with request:  # Which ends its transaction, before the rendering.
        draft = await _pending(request, request.words)
        offer = await _offer(request, draft)
    if offer and not request.words:
        return await _rewrite(request, [], offer)
    draft, tx = await _pending(request, request.words), await request.transaction()
    number, shown = draft.number, await tx.outbox.notices_of(draft.id)
    is_named = card_number(request.words) is not None or (request.said.card and not request.words)
    if offer == "":
        raise Refusal(Phrase("draft.no_offer", number=number))
    if offer or (not is_named and any(notice.offer for notice in shown)):
        raise Refusal(Phrase("draft.which_text", number=number))
    if any(notice.offer is None and notice.event is None for notice in shown):
        raise Refusal(Phrase("draft.unseen", number=number))
    await tx.cards.judge(draft, Approval.APPROVED)
    return Phrase("draft.approved", number=number)


async def drop(request: Request) -> Phrase:
    draft, tx = await _pending(request, request.words), await request.transaction()
    if not request.words and (offer := await _offer(request, draft)):
        await tx.outbox.discard_offer(draft.id, offer)
        return Phrase("draft.discarded", number=draft.number)
    await tx.cards.judge(draft, Approval.DROPPED)
    return Phrase("draft.dropped", number=draft.number)


async def say(request: Request) -> Phrase:
    """The number is required, since the text might itself begin with one."""
    number = card_number(request.words[:1])
    if request.said.card:
        async with request:  # Which ends its transaction, before the rendering.
            draft = await _pending(request, [])
        if number != draft.number:
            return await _rewrite(request, [], request.invocation.rest)
    text = request.invocation.rest.split(maxsplit=1)[1:]
    if not text or number is None:
        raise Refusal(Phrase("draft.say_usage"))
    return await _rewrite(request, request.words[:1], text[0])


async def redo(request: Request) -> Phrase:
    """Have the draft rewritten. As a reaction, it takes the owner's text that it is on."""
    text, named = request.invocation.rest, request.words[:1]
    on = await card_meant(request, [])
    number = card_number(named)
    if number is not None and (on is None or on.number == number):
        text = "".join(text.split(maxsplit=1)[1:])
    else:
        named = []
    draft = await _pending(request, named)
    if not (text := text or await _offer(request, draft) or ""):
        raise Refusal(Phrase("draft.redo_usage", number=draft.number))
    await pass_to_chat(request, draft, Cause.REDO, text)
    return Phrase("draft.redone", number=draft.number)


async def reply(request: Request) -> None:
    """Offer both readings. "Yes" or "shorter" is meant for the bot, not for the visitor."""
    text = request.said.text
    _check(text)
    draft, tx = await _pending(request, []), await request.transaction()
    room = await room_of(request, draft)
    shown = Phrase(
        "draft.confirm", who=visitor_link(room), text=Quotation(text), number=draft.number
    )
    await notices.tell(tx, request.sender, shown, draft.id, offer=text)


async def _offer(request: Request, draft: Card) -> str | None:
    """The `CardNotice.offer` of the message that the command is on. None if it is on none."""
    if request.said.card != draft.id or request.said.about is None:
        return None
    shown = await (await request.transaction()).outbox.notices_of(draft.id)
    return next((each.offer for each in shown if each.event == request.said.about), "")


def _check(text: str) -> None:
    if not text.strip():
        raise Refusal(Phrase("draft.say_usage"))


async def _rewrite(request: Request, words: list[str], text: str) -> Phrase:
    _check(text)
    parts = await render(text, Phrase("own_label", owner=request.name).plain(request.language))
    draft, tx = await _pending(request, words), await request.transaction()
    answered = [each for each in await tx.inbox.waiting(draft.room) if each.turn == draft.turn]
    parts = marked(parts, request.sender, answered)
    await tx.outbox.withdraw(draft.turn, request.now)
    await tx.outbox.add_reply(draft.room, draft.turn, parts, request.now, version="own")
    await tx.turns.record_own_text(draft.turn, text)
    await tx.cards.judge(draft, Approval.REWRITTEN)
    return Phrase("draft.rewritten", number=draft.number)


async def _pending(request: Request, words: list[str]) -> Card:
    if card_number(words) is not None or (request.said.card and not words):
        draft = await card_meant(request, words)
    else:
        draft = await _only_one(request, words)
    if draft is None or draft.kind is not CardKind.DRAFT:
        raise Refusal(Phrase("draft.none"))
    if draft.outcome:
        why = Phrase(f"why.{draft.outcome}")
        raise Refusal(Phrase("draft.closed", number=draft.number, why=why))
    if draft.approval is not Approval.PENDING:
        raise Refusal(Phrase("draft.decided", number=draft.number))
    return draft


async def _only_one(request: Request, words: list[str]) -> Card | None:
    visitor = await find_person(request, words) if words else None
    rooms = {room.key: room for room in await conversations(request, visitor)}
    drafts = [
        draft
        for draft in await (await request.transaction()).cards.pending(
            CardKind.DRAFT, request.sender
        )
        # One made since the command was typed is one that the owner has not seen.
        if draft.room in rooms and draft.created_at <= request.said.sent_at
    ]
    if len(drafts) > 1:
        listed = [
            Phrase("draft.listed", number=each.number, who=visitor_link(rooms[each.room]))
            for each in drafts
        ]
        raise Refusal(lines(Phrase("draft.which", name=request.command_name), *listed))
    return next(iter(drafts), None)
