"""tests/cli/test_visitors.py has the command line, and tests/e2e/test_people.py a real bridge."""

import json
from datetime import timedelta
from unittest.mock import AsyncMock, Mock

import pytest
from sqlalchemy import select

from bridge.companions.errors import Unavailable
from bridge.core.calls import CallRecord
from bridge.core.cards import CardKind
from bridge.core.events import Message
from bridge.core.limits import HOUR, MINUTE
from bridge.core.media import File
from bridge.core.rooms import Presence, Role
from bridge.matrix.media import file_content
from bridge.operating.visitors import find_visitor
from bridge.operating.visitors.erasure import erase_everywhere
from bridge.operating.visitors.export import export_visitor
from bridge.relay import notices
from bridge.relay.exports import as_json
from bridge.store.tables import metadata
from bridge.texts import Phrase
from tests.e2e.rig import on_both_databases
from tests.relay.rig import ALICE, BOB, BOT, CAROL


async def tables_with(rig, word):
    async with rig.database.transaction() as tx:
        tables = metadata.tables.items()
        return {name for name, table in tables if word in repr(await tx.upkeep._run(select(table)))}


def hold_notices(rig):
    rig.accounts.bot.can_be_read_by = AsyncMock(return_value=False)


async def release_notices(rig):
    rig.accounts.bot.can_be_read_by.return_value = True
    await rig.restart(after=2 * MINUTE)


async def live_a_little(rig):
    """Bob leaves a trace wherever he can. All that he says or is told holds `canary`."""
    chat, linked, carols = await rig.chat(), await rig.chat(is_linked=True), await rig.chat(CAROL)
    await carols.write("from Carol")
    await linked.write("canary one")
    rig.companion.calls = [("ask_owner", {"question": "canary, or not?"})]
    await chat.write("canary two")
    await chat.write("!pair")
    async with rig.database.transaction() as tx:
        room = (await tx.rooms.by_id(BOT, [chat.room.id]))[chat.room.id]
        await tx.calls.add(CallRecord(room.key, "$ring", tx.now))
        card = await tx.cards.add(CardKind.MEETING, room, None, tx.now, "canary meeting")
        await tx.meetings.add(card, ALICE, BOB, tx.now + HOUR, tx.now + 2 * HOUR)
        await tx.owners.save_language(BOB, "zh")
    await rig.command("!mode draft")
    return chat, carols


@on_both_databases
async def test_an_erasure_leaves_nothing_but_the_id_beside_their_rooms(rig):
    chat, carols = await live_a_little(rig)
    hold_notices(rig)
    await chat.write("canary three")
    await carols.write(f"Carol knows {BOB}")
    for command in ("!digest", "!why bob", "!export"):
        await rig.command(command)
    async with rig.database.transaction() as tx:
        invitation = File("m.ics", "text/calendar", f"DESCRIPTION:@bo\r\n {BOB[3:]}".encode())
        await tx.outbox.add_notice(ALICE, [file_content(invitation, "📅")], tx.now)
        room = (await tx.rooms.by_id(BOT, [chat.room.id]))[chat.room.id]
        await tx.commands.add(room.key, Message("$late", BOB, "!pair canary", tx.now))
    assert {"inbox", "turns", "outbox", "cards", "tool_calls"} <= await tables_with(rig, "canary")
    assert {"pairings", "meetings", "commands", "told", "languages"} <= await tables_with(rig, BOB)

    await erase_everywhere(rig.operator, BOB)

    assert await tables_with(rig, "canary") == await tables_with(rig, "Bob") == set()
    await release_notices(rig)
    assert f"Carol knows {BOB}" in rig.drafts()[-1].body
    assert not [each for each in rig.control.timeline if "filename" in each.content]
    assert not rig.notices("canary three")
    assert "withdrawn unsent messages" in rig.notices("operator has erased")[0]
    await rig.command(f"!forget {CAROL}")
    assert await tables_with(rig, BOB) == {"rooms"}


async def test_the_end_of_a_long_notice_goes_although_its_beginning_has_their_name(rig, chat):
    await chat.write("canary")
    rig.control.sends_left = 1
    async with rig.database.transaction() as tx:
        await notices.tell(tx, ALICE, Phrase("lines", lines=f"{BOB}\n" + "canary\n" * 12_000))
    await rig.workers.settle()

    await erase_everywhere(rig.operator, BOB)

    assert await tables_with(rig, "canary") == set()


async def test_a_notice_about_someone_with_a_longer_id_stays(rig, chat):
    hold_notices(rig)
    await rig.command(f"!block {BOB}.example.org")
    await erase_everywhere(rig.operator, BOB)
    await release_notices(rig)
    assert rig.notices(f"{BOB}.example.org")


@pytest.mark.parametrize("is_in_flight", [True, False])
async def test_the_backend_may_let_go_of_an_erased_turn(rig, chat, is_in_flight):
    settled = []
    rig.companion.settle = lambda room, turn: settled.append(turn)
    if is_in_flight:
        async with rig.turn_in_flight():
            await chat.write("canary")
            await erase_everywhere(rig.operator, BOB)
    else:
        rig.companion.script = Mock(side_effect=Unavailable("503"))
        await chat.write("canary")
        assert settled == []
        await erase_everywhere(rig.operator, BOB)
    await rig.advance(MINUTE)
    assert settled == list(rig.companion.turns) != []


async def test_a_turn_in_flight_is_dropped_and_the_next_message_answered(rig, any_chat):
    async with rig.turn_in_flight():
        await any_chat.write("canary")
        await erase_everywhere(rig.operator, BOB)
        rig.companion.calls = [("notify_owner", {"note": "canary"})]
    assert any_chat.sees_typing
    async with rig.database.transaction() as tx:  # The sweep.
        await tx.upkeep.wake_unfinished()
    await rig.workers.settle()
    assert not any_chat.sees_typing

    await rig.advance(5 * MINUTE)
    await any_chat.write("afresh")

    assert any_chat.answers() == ["afresh"]
    assert await tables_with(rig, "canary") == set()
    assert len(rig.notices("operator has erased")) == 1


async def test_what_they_wrote_while_the_bridge_was_down_is_never_taken_in(rig, chat):
    async with rig.down(HOUR):
        await chat.write("canary")
        await erase_everywhere(rig.operator, BOB)
    assert chat.answers() == []
    assert await tables_with(rig, "canary") == set()


async def test_a_stop_and_an_owners_choices_outlive_an_erasure_and_are_named(rig, chat):
    await chat.write("!stop")
    await rig.command(f"!note for {BOB}: The key is under the mat")

    remains = "\n".join((await erase_everywhere(rig.operator, BOB)).remains)
    await erase_everywhere(rig.operator, BOB)
    await rig.restart(after=HOUR)
    await chat.write("hello?")

    assert f"!stop to {ALICE}" in remains
    assert f"audiences of {ALICE}" in remains
    assert "`pouchy` remembers" in remains
    assert rig.companion.questions == []
    assert len(rig.notices("operator has erased")) == 1


async def test_erasing_an_owner_as_a_visitor_spares_what_is_theirs_as_an_owner(rig, chat):
    await chat.write("from Bob")
    await rig.command("!lang zh")
    async with rig.database.transaction() as tx:
        room = await tx.rooms.add(BOT, "!x", CAROL, Role.CONVERSATION, Presence.PRESENT, tx.now)
        await tx.rooms.change(room, visitor=ALICE)
    remains = (await erase_everywhere(rig.operator, ALICE)).remains
    assert any("owners remove" in each for each in remains)
    assert {"inbox", "turns"} == await tables_with(rig, "from Bob")
    assert await tables_with(rig, "'zh'") == {"languages"}


@on_both_databases
async def test_an_export_has_their_words_and_none_of_the_owners_private_matters(rig):
    chat, _ = await live_a_little(rig)
    await rig.command(f"!circle private-circle add {BOB}")
    await rig.command("!note for private-circle: A private note")
    await rig.command("!recap on")
    rig.companion.script = lambda _: "A private draft"
    await chat.write("canary three")
    await rig.command("!say 3 In her own words")
    question = next(each for each in rig.control.timeline if "canary, or not?" in each.body)
    await rig.reply(question, "A private answer")
    await chat.owner_writes("A private recap")
    await rig.command(f"!block {BOB}")
    await rig.advance(timedelta(seconds=1))
    await chat.write("canary four")
    stored = await rig.stored()
    assert all(f"A private {it}" in stored for it in ("draft", "answer", "recap"))

    text = as_json(await export_visitor(rig.operator, BOB))

    [theirs] = json.loads(text)["owners"]
    invited, linked = theirs["chats"]
    assert [it["text"] for it in invited["messages"]] == [
        f"canary {number}" for number in ("two", "three", "four")
    ]
    assert [it["text"] for it in invited["replies"]] == ["You said: canary two", "In her own words"]
    assert [it["text"] for it in linked["replies"]] == ["You said: canary one"]
    assert (len(invited["calls"]), len(theirs["meetings"]), theirs["asked_to_pair"]) == (1, 1, True)
    for word in ("private", "Carol", "or not?", "blocked", "takeover", "pchy"):
        assert word not in text
    held = (await find_visitor(rig.operator, "Bob:HS")).holdings[ALICE]
    assert (len(held.rooms), held.messages, held.calls) == (2, 4, 1)
