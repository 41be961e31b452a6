"""The bridge's own words: the language that the bot speaks, and the label on every reply."""

import unicodedata
from dataclasses import replace

from bridge.commands.request import Refusal, Request
from bridge.core.syntax import parse_switch
from bridge.core.vocabulary import spellings
from bridge.relay.turns.replies import label_for
from bridge.texts import Phrase, lines

ROBOT = "🤖"
LONGEST_LABEL = 80
_JOINER = "\u200d"
_LANGUAGES = {
    **dict.fromkeys(spellings("en", "english"), "en"),
    **dict.fromkeys(spellings("zh", "cn", "chinese"), "zh"),
}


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
        if len(text) > LONGEST_LABEL:
            raise Refusal(Phrase("labelling.too_long", longest=LONGEST_LABEL))
        worded = text if ROBOT in text else f"{ROBOT} {text}"
        if worded[-1].isalnum():  # Or it would run into the reply.
            worded += ":" if worded[-1].isascii() else "："
        is_default = text.lower() in spellings("default")
        await request.save(rules := replace(rules, label=None if is_default else worded))
    shown = label_for(replace(request.owner, rules=rules), request.name)
    told = [Phrase("labelling.now", label=shown)]
    if (before := request.owner.rules.label) and before != rules.label:
        told.append(Phrase("labelling.replaced", label=before))
    return lines(*told)


async def lang(request: Request) -> Phrase:
    name = request.argument.lower().replace("_", "-").partition("-")[0]
    if name not in _LANGUAGES:
        raise Refusal(Phrase("language.usage"))
    request.language = _LANGUAGES[name]
    await (await request.transaction()).owners.save_language(request.sender, request.language)
    return Phrase("language.set")
