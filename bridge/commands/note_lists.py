"""Showing an owner their notes."""

import re
from collections import defaultdict
from collections.abc import Set

from bridge.commands.audiences import audience_named, describe
from bridge.commands.request import Refusal, Request
from bridge.core.audience import Audience, Circles, may_hear
from bridge.core.headings import parse_for
from bridge.core.limits import clip
from bridge.core.notes import Note
from bridge.texts import Phrase, Quotation, lines

MOST_LISTED = 40
_MOST_NAMED = 10
_LONGEST_SHOWN = 2000
_NUMBER = r"(?:note ?|笔记 ?|筆記 ?)?#?[0-9]{1,9}+[号號]?"
_NUMBERS = re.compile(rf"(?:{_NUMBER}(?:[ ,、和.]|and)*+){{1,{MOST_LISTED}}}", re.IGNORECASE)
_BEFORE = re.compile(
    r"(?:^| )before ([0-9]{1,9})$|(?<![0-9])([0-9]{1,9}) ?[之以]前$", re.IGNORECASE
)


def note_numbers(text: str) -> list[int]:
    """Empty unless the text is nothing but numbers."""
    found = re.findall("[0-9]+", text) if _NUMBERS.fullmatch(text) else []
    return sorted({int(each) for each in found if len(each) < 10})


async def notes(request: Request) -> Phrase:
    owner, words = request.owner, request.argument
    kept = await (await request.transaction()).notes.of(owner.id)
    if len(numbers := note_numbers(words)) == 1:
        return await _in_full(request, kept, numbers[0])
    if before := _BEFORE.search(words):
        kept = [note for note in kept if note.number < int(before[1] or before[2])]
        words = words[: before.start()].strip()
    if not words:
        return _listed(Phrase("notes.all"), kept, "") if kept else Phrase("notes.none")
    headed, circles = parse_for(words), owner.rules.circles
    audience = await audience_named(request, headed.who if headed and not headed.text else words)
    heard = [note for note in kept if _all_may_hear(audience, note, circles)]
    who = describe(audience, None)
    if not heard:
        return Phrase("notes.none_for", who=who)
    return _listed(Phrase("notes.heard_by", who=who), heard, f"{words} ")


def _all_may_hear(audience: Audience, note: Note, circles: Circles) -> bool:
    if audience.is_everyone:
        return note.audience.is_everyone
    return all(may_hear(each, note.audience, circles) for each in audience.named_people(circles))


def _listed(heading: Phrase, kept: list[Note], asked: str) -> Phrase:
    """The newest, under their audiences."""
    older, shown = kept[:-MOST_LISTED], kept[-MOST_LISTED:]
    groups = defaultdict(list)
    for note in shown:
        groups[note.audience].append(line_for(note))
    told = [heading]
    for audience, group in groups.items():
        told += [Phrase("notes.group", who=describe(audience, None)), *group]
    if older:
        told.append(Phrase("notes.older", count=len(older), asked=asked, first=shown[0].number))
    return lines(*told, Phrase("notes.footer"))


async def _in_full(request: Request, kept: list[Note], number: int) -> Phrase:
    note = next((each for each in kept if each.number == number), None)
    if note is None:
        raise Refusal(Phrase("note.unknown", number=number))
    text = await (await request.transaction()).note_pieces.text(note.id, 0) or ""
    who = describe(note.audience, request.owner.rules.circles)
    shown = Phrase("notes.one", number=number, who=who, text=Quotation(clip(text, _LONGEST_SHOWN)))
    return lines(line_for(note), shown) if note.is_document else shown


async def notes_it_had(request: Request, numbers: Set[int]) -> Phrase:
    """The notes that a reply had before it, for `!why` and `!try`."""
    if not numbers:
        return Phrase("notes.had_none")
    kept = await (await request.transaction()).notes.of(request.owner.id)
    known, ordered = {note.number: line_for(note) for note in kept}, sorted(numbers)
    told = [known.get(each) or Phrase("notes.gone", number=each) for each in ordered[:_MOST_NAMED]]
    if rest := ordered[_MOST_NAMED:]:
        told.append(Phrase("notes.had_more", numbers=", ".join(map(str, rest))))
    return lines(Phrase("notes.had"), *told)


def line_for(note: Note) -> Phrase:
    if note.is_document:
        length = f"{note.length:,}"
        return Phrase("notes.document", number=note.number, title=note.title, length=length)
    return Phrase("notes.text", number=note.number, title=note.title)
