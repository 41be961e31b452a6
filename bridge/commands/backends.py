"""The backends that an owner may choose among, and what they tell theirs."""

from dataclasses import replace

from bridge.commands.request import Refusal, Request
from bridge.companions.protocol import Abilities
from bridge.core.syntax import parse_switch
from bridge.core.vocabulary import spellings
from bridge.texts import Phrase, Quotation, lines

LONGEST_PERSONA = 4000


def backends_for(request: Request) -> list[str]:
    names = request.services.config.backends_for(request.sender)
    if not (names and request.is_admitted):
        raise request.shut_out
    return names


async def backends(request: Request) -> Phrase:
    return lines(Phrase("backends.heading"), *describe_backends(request), *house(request))


def house(request: Request) -> list[Phrase]:
    """The operator's instructions. An owner may read what is followed in their name."""
    text = request.services.config.assistant.house_instructions
    return [Phrase("backends.house", text=Quotation(text))] if text else []


def describe_backends(request: Request) -> list[Phrase]:
    told = []
    for name in backends_for(request):
        kind = Phrase(f"backend.{request.services.config.backends[name].type}")
        mark = "▶" if request.enrolment and request.enrolment.backend == name else "•"
        if request.services.companions[name].abilities.needs_token:
            told.append(Phrase("backends.with_token", mark=mark, backend=name, kind=kind))
        else:
            told.append(Phrase("backends.one", mark=mark, backend=name, kind=kind))
    return told


async def persona(request: Request) -> Phrase:
    rules, text = request.owner.rules, request.invocation.rest
    is_cleared = (
        request.argument.lower().rstrip(".") in spellings("clear", "none")
        or parse_switch(request.words) is False
    )
    if not (_abilities(request).takes_persona or (is_cleared and rules.persona)):
        raise Refusal(Phrase("persona.unused"))
    if len(text) > LONGEST_PERSONA:
        raise Refusal(Phrase("persona.refused", longest=LONGEST_PERSONA))
    if text:
        await request.save(rules := replace(rules, persona="" if is_cleared else text))
    now = Phrase("persona.now", text=Quotation(rules.persona))
    told = [now if rules.persona else Phrase("persona.none")]
    if (before := request.owner.rules.persona) not in ("", rules.persona):
        told.append(Phrase("persona.replaced", text=Quotation(before)))
    return lines(*told)


async def recap(request: Request) -> Phrase:
    rules = request.owner.rules
    if request.words:
        await request.save(rules := replace(rules, recap=request.switch))
        if not rules.recap:
            await (await request.transaction()).inbox.erase_words_of(request.sender)
    return Phrase("recap.on") if rules.recap else Phrase("recap.off")


async def voice(request: Request) -> Phrase:
    rules, is_on = request.owner.rules, request.switch
    if is_on and not (_abilities(request).can_speak or request.services.config.speech.base_url):
        raise Refusal(Phrase("voice.mute"))
    await request.save(replace(rules, speaks=is_on))
    return Phrase("voice.on") if is_on else Phrase("voice.off")


def _abilities(request: Request) -> Abilities:
    companion = request.services.companions.get(request.owner.backend)
    if companion is None:
        raise Refusal(Phrase("command.needs_login"))
    return companion.abilities
