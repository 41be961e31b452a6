"""Forgetting a conversation, and the label that every reply wears."""

import unicodedata
from dataclasses import replace

from bridge.commands.people import conversations, find_person
from bridge.commands.request import Refusal, Request
from bridge.core.syntax import parse_switch
from bridge.core.tokens import find_token
from bridge.texts import Phrase

ROBOT = "🤖"
LONGEST_LABEL = 80
_JOINER = "\u200d"


async def forget(request: Request) -> Phrase:
    owner = request.owner
    if not request.words:
        raise Refusal(Phrase("forget.usage"))
    visitor = await find_person(request, request.words)
    rooms = await conversations(request, visitor)
    if not rooms:
        return Phrase("forget.nothing", who=visitor)
    await (await request.transaction()).upkeep.erase_conversations(owner.id, request.now, visitor)
    for companion in request.services.companions.values():
        companion.dismiss(owner.id)
    return Phrase("forget.done", who=visitor)


async def label(request: Request) -> Phrase:
    """The owner chooses the words. The robot is not theirs to remove."""
    rules = request.owner.rules
    if request.invocation.rest:
        visible = (
            each
            for each in " ".join(request.invocation.rest.split())
            if each == _JOINER or not unicodedata.category(each).startswith("C")
        )
        text = "".join(visible).strip(" `\"'“”")
        if not text or text.lower() == "none" or parse_switch([text]) is False:
            raise Refusal(Phrase("labelling.stays"))
        if len(text) > LONGEST_LABEL or find_token(text):
            raise Refusal(Phrase("labelling.too_long", longest=LONGEST_LABEL))
        worded = text if ROBOT in text else f"{ROBOT} {text}"
        await request.save(
            rules := replace(rules, label=None if text.lower() == "default" else worded)
        )
    return Phrase("labelling.now", label=rules.label or Phrase("label", owner=request.name))
