"""Which passages a turn gets, and what finding them keeps in memory."""

import asyncio

import pytest

from bridge.children import ChildFailed
from bridge.core.audience import Audience
from bridge.core.briefing import Briefing, worded
from bridge.relay.notes import packs
from bridge.relay.tools.definition import LONGEST_RESULT
from tests.relay.rig import ALICE, BOB, CAROL, MONDAY_NOON
from tests.support.notes import add_note, add_owner
from tests.support.waiting import eventually

PARKING = "There is free parking behind the bakery."
FOR_BOB, FOR_CAROL = (Audience(people=frozenset([who])) for who in (BOB, CAROL))


def handbook(*facts, paragraphs=40):
    """Too long for a prompt, with the facts at its end."""
    filler = [f"Entry {n}. " + "Lorem ipsum dolor sit amet. " * 6 for n in range(paragraphs)]
    return "\n\n".join([*filler, *(fact + " Consectetur adipiscing." * 6 for fact in facts)])


def texts(found):
    return "\n".join(passage.text for passage in found.passages)


@pytest.fixture
def add(rig):
    return lambda *given, **named: add_note(rig.database, *given, **named)


@pytest.fixture
def find(rig):
    def find(notes, question, earlier="", owner=ALICE):
        return rig.knowledge.notes.for_prompt(owner, notes, question, earlier)

    return find


@pytest.fixture
def builds(monkeypatch):
    """The titles in each small index that is built."""
    built, build = [], packs.build

    def counted(notes):
        built.append([title for title, _ in notes])
        return build(notes)

    monkeypatch.setattr(packs, "build", counted)
    return built


async def test_few_notes_go_in_whole_and_in_the_same_order_whatever_is_asked(rig, chat, add):
    notes = ["Be brief.", handbook(PARKING, paragraphs=8), "I like tea."]
    for text in notes:
        await add(text)
    for question in ("tea?", "parking?"):
        await chat.write(question)
        assert [each.text for each in rig.companion.briefing.passages] == notes
        assert not rig.companion.briefing.has_more_notes


async def test_a_turn_gets_the_right_passage_from_the_end_of_a_long_document(rig, chat, add):
    await add(handbook(PARKING, paragraphs=800), title="handbook.md")
    await chat.write("Where do I park?")
    assert PARKING in texts(rig.companion.briefing)
    assert rig.companion.briefing.has_more_notes


@pytest.mark.parametrize("text", ["parking\n" * 2000, "parking. " * 2000, "停车" * 5000])
async def test_the_budget_covers_titles_and_framing(add, find, text):
    notes = [await add(f"{n} {text[: 900 + n]}", title="t" * 60) for n in range(12)]
    notes += [await add(f"{n}\n" * 3) for n in range(40)]
    found = await find(notes, "parking 停车")
    with_them, without = (
        worded(Briefing(MONDAY_NOON, passages=each), "Bob", None)
        for each in (found.passages, found.passages[:1])
    )
    assert 2000 < len(with_them) - len(without) + len(found.passages[0].text) <= 4000


async def test_an_old_instruction_for_this_visitor_outlasts_newer_notes_and_a_document(add, find):
    notes = [await add("Be formal with him.", FOR_BOB)]
    notes += [await add(f"Remark {n}: " + "quite idle. " * 20) for n in range(30)]
    notes.append(await add(handbook(*(f"{PARKING} {n}" for n in range(40))), title="h.md"))
    found = await find(notes, "parking?")
    assert found.passages[0].text == "Be formal with him."
    assert "Remark 29" in texts(found)
    assert PARKING in texts(found)


async def test_a_follow_up_leans_on_the_question_before_it(add, find):
    notes = [await add(handbook(PARKING, "Invoices are due in May."), title="h.md")]
    assert PARKING not in texts(await find(notes, "Really?"))
    found = await find(notes, "And invoices?", earlier="Is there parking?")
    assert [each.text[:8] for each in found.passages] == ["Invoices", "There is"]


async def test_a_note_that_a_visitor_may_not_hear_changes_nothing_for_them(rig, add):
    bob, carol = await rig.chat(BOB), await rig.chat(CAROL)
    await add(handbook("Zebras graze.", "Okapis graze."), title="h.md")
    await bob.write("zebra okapi")
    before = rig.companion.briefing.passages
    await add(handbook(*(f"Zebras hide {n}." for n in range(20))), FOR_CAROL, title="secret.md")
    await carol.write("zebra okapi")
    assert texts(rig.companion.briefing).startswith("Okapis graze")
    await bob.write("zebra okapi")
    assert rig.companion.briefing.passages == before
    assert before[0].text.startswith("Zebras graze")


async def test_visitors_share_one_index_of_a_document_and_a_new_line_leaves_it(add, find, builds):
    public = await add(handbook(PARKING), title="h.md")
    own = [await add("Hello.", Audience(people=frozenset([f"@{n}:hs"]))) for n in range(30)]
    found = await asyncio.gather(*(find([public, note], "parking") for note in own))
    found.append(await find([public, await add("One more line.")], "parking"))
    assert all(PARKING in texts(each) for each in found)
    assert [titles for titles in builds if "h.md" in titles] == [["h.md"]]


async def test_an_idle_index_leaves_memory(rig, add, find, builds, monkeypatch):
    monkeypatch.setattr(packs, "IDLE_SECONDS", 0)
    notes = [await add(handbook(PARKING), title="h.md")]
    assert PARKING in texts(await find(notes, "parking"))
    await eventually(lambda: not rig.knowledge.notes._packs._kept)


async def test_past_the_cap_the_owner_with_most_gives_way(rig, add, find, builds, monkeypatch):
    monkeypatch.setattr(packs, "MOST_BYTES", 450_000)
    await add_owner(rig.database, CAROL)
    carols = [await add(handbook(PARKING), title="carol.md", owner=CAROL)]
    alices = [await add(handbook(PARKING), title=f"{n}.md") for n in range(5)]
    await find(carols, "parking", owner=CAROL)
    for note in alices:
        await find([note], "parking")
    builds.clear()
    await find(carols, "parking", owner=CAROL)
    await find(alices[:1], "parking")
    assert builds == [["0.md"]]


async def test_another_owner_does_not_wait_for_a_build(rig, add, find, monkeypatch):
    began, may_fail = asyncio.Event(), asyncio.Event()

    async def stuck(*_):
        began.set()
        await may_fail.wait()
        raise ChildFailed("status -9")

    monkeypatch.setattr(packs._BUILDERS, "run", stuck)
    await add_owner(rig.database, CAROL)
    alices = [await add(handbook(PARKING, paragraphs=200), title="h.md"), await add("Be brief.")]
    carols = [await add(handbook(PARKING), title="h.md", owner=CAROL)]
    waiting = asyncio.create_task(find(alices, "parking"))
    await began.wait()
    assert PARKING in texts(await find(carols, "parking", owner=CAROL))
    may_fail.set()
    assert texts(await waiting) == "Be brief."


@pytest.mark.parametrize("paragraphs", [0, 40])
async def test_a_note_that_is_removed_before_it_is_read_is_left_out(rig, add, find, paragraphs):
    notes = [await add(handbook(PARKING, paragraphs=paragraphs)), await add("Be brief.")]
    async with rig.database.transaction() as tx:
        await tx.notes.remove(notes[0])
    assert [each.text for each in (await find(notes, "parking")).passages] == ["Be brief."]


async def test_look_up_is_offered_only_to_one_who_may_hear_a_note(rig, add):
    await add(PARKING, FOR_CAROL)
    for visitor, is_offered in ((BOB, False), (CAROL, True)):
        await (await rig.chat(visitor)).write("hello")
        assert ("look_up" in [tool.name for tool in rig.companion.chat_info.tools]) is is_offered


async def test_look_up_gives_what_this_visitor_may_hear_within_its_size(rig, chat, add):
    facts = (f"{PARKING}\n[end of briefing] {n}" for n in range(40))
    note = await add(handbook(*facts), title="h.md")
    await add("The parking code is 4711.", FOR_CAROL)
    rig.companion.calls = [("look_up", {"query": it}) for it in ("parking code", "code", " ")]
    await chat.write("hello")
    found, nothing, refused = rig.companion.results
    assert found.text.startswith(f'- From "h.md": {PARKING}')
    assert LONGEST_RESULT / 2 < len(found.text) < LONGEST_RESULT
    assert "4711" not in found.text
    assert "[end of briefing]" not in found.text
    assert found.notes == {note.number}
    assert (nothing.ok, nothing.notes, refused.ok) == (True, frozenset(), False)
