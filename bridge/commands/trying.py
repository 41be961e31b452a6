"""`!try`: the reply that someone would get, shown to the owner alone."""

from bridge.commands.audiences import audience_named
from bridge.commands.note_lists import notes_it_had
from bridge.commands.request import Refusal, Request
from bridge.commands.spending import asking_a_model
from bridge.companions.errors import CompanionError
from bridge.core.headings import folded, parse_as
from bridge.core.ids import UserId
from bridge.core.limits import clip, utf16_length
from bridge.core.reasons import Reason
from bridge.core.rules import Mode
from bridge.core.turns import ToolUse
from bridge.relay.accounts.admission import as_admitted
from bridge.relay.turns.failures import fault_phrase, with_reason
from bridge.relay.turns.rehearsals import Rehearser
from bridge.texts import Phrase, Quotation, lines

_STRANGERS = ("stranger", "a stranger", "陌生人")
_MOST_TOOLS_SHOWN = 10
_LONGEST_ARGUMENTS = 300


async def try_out(request: Request) -> Phrase:
    services = request.services
    owner = as_admitted(request.owner, services.config)
    if owner is None:
        raise Refusal(Phrase("command.needs_login"))
    if owner.fault:
        raise Refusal(fault_phrase(owner.fault))
    async with request:  # Which ends its transaction.
        visitor, text = await _visitor_and_text(request)
    companion = services.companions[owner.backend]
    if utf16_length(text) > (longest := companion.abilities.max_question_length):
        raise Refusal(Phrase("try.too_long", longest=longest))
    server = services.config.backends[owner.backend].base_url
    try:
        async with asking_a_model(request, owner.backend, owner.token) as meter:
            rehearser = Rehearser(services.database, services.knowledge, companion, server, meter)
            tried = await rehearser.rehearse(owner, request.name, request.room, visitor, text)
    except CompanionError as error:
        raise Refusal(
            with_reason(Phrase("try.failed", cause=str(error) or error.kind), error)
        ) from None
    who = visitor or Phrase("try.stranger")
    reply = Phrase("try.reply", who=who, reply=Quotation(tried.reply))
    told = [reply if tried.reply.strip() else Phrase("try.silent", who=who)]
    told.append(await notes_it_had(request, tried.notes))
    if tried.uses:
        told += [Phrase("try.tools"), *map(_tool_line, tried.uses[:_MOST_TOOLS_SHOWN])]
    return lines(*told, *await _what_stands_in_the_way(request, visitor))


async def _visitor_and_text(request: Request) -> tuple[UserId | None, str]:
    """No visitor stands for a stranger."""
    text = request.invocation.rest
    headed = parse_as(text)
    if not (headed.text if headed else text):
        raise Refusal(Phrase("try.usage"))
    if headed is None:
        return None, text
    if not headed.has_colon:
        raise Refusal(Phrase("try.usage"))
    if folded(headed.who) in _STRANGERS:
        return None, headed.text
    try:
        audience = await audience_named(request, headed.who)
    except Refusal as refusal:
        raise Refusal(lines(refusal.phrase, Phrase("try.usage"))) from None
    people = sorted(audience.named_people(request.owner.rules.circles))
    if audience.circles or people[1:]:
        raise Refusal(Phrase("try.one_person", person=people[0]))
    return next(iter(people), None), headed.text


async def _what_stands_in_the_way(request: Request, visitor: UserId | None) -> list[Phrase]:
    owner, tx = request.owner, await request.transaction()
    rules = owner.rules
    if visitor is None:
        reason = Reason.NOT_ALLOWED if rules.only_allowed else None
    elif await tx.opt_outs.covers(owner.id, visitor, tx.now):
        reason = Reason.OPTED_OUT
    else:
        reason = rules.exclusion(visitor)
    if reason:
        return [Phrase("try.never", why=Phrase(f"why.{reason}"))]
    is_watching = (rules.mode_for(visitor) if visitor else rules.mode) is Mode.WATCH
    is_resting = rules.is_paused(visitor, tx.now) or not rules.is_on_duty(tx.now)
    return [Phrase("try.not_now")] if not owner.is_on or is_watching or is_resting else []


def _tool_line(use: ToolUse) -> Phrase:
    arguments = " ".join(", ".join(map(str, use.call.arguments.values())).split())
    return Phrase("try.tool", call=clip(f"{use.call.name}({arguments})", _LONGEST_ARGUMENTS))
