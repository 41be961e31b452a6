"""The top of the digest, and what the owner's word on a card does to the rest of it."""

from datetime import UTC

import pytest

from bridge.core.cards import CardKind
from bridge.core.ids import link_to
from bridge.core.limits import DAY, HOUR
from bridge.core.rooms import Presence, Role
from bridge.knowledge.calendars.intervals import Interval
from bridge.knowledge.calendars.proposals import Proposal
from bridge.relay.notices import needs
from tests.relay.notices.test_digest import days_pass
from tests.relay.rig import ALICE, BOB, CAROL

ASK = ("ask_owner", {"question": "Are you free in March?"})


async def offer(rig, stranger):
    async with rig.database.transaction() as tx:
        state = Role.IGNORED, Presence.OFFERED
        room = await tx.rooms.add(ALICE, f"!{stranger}", ALICE, *state, tx.now)
        await tx.rooms.change(room, visitor=stranger)


async def test_what_needs_the_owner_comes_first_then_the_left_then_the_handled(rig, chat):
    carol, dan, eve = [await rig.chat(each) for each in (CAROL, "@dan:hs", "@eve:hs")]
    await offer(rig, "@zed:far")
    await eve.write("hello")
    rig.companion.calls = [("notify_owner", {"note": "The roof leaks"})]
    await dan.write("tell her")
    await rig.post(dan.room, "@dan:hs", {}, "m.call.invite")
    await rig.command("!mode draft carol")
    await carol.write("price?")
    rig.companion.calls = [ASK]
    await chat.write("March?")
    async with rig.database.transaction() as tx:
        [room] = [
            each for each in await tx.rooms.of(ALICE, Role.CONVERSATION) if each.visitor == BOB
        ]
        meeting = Proposal(Interval(tx.now + DAY, tx.now + DAY + HOUR), "Logo").as_text(UTC)
        turn = await tx.turns.get((await tx.cards.numbered(ALICE, 3)).turn)
        await tx.cards.add(CardKind.MEETING, room, turn, tx.now, meeting)

    digest = await rig.command("!digest")
    facts = [
        *("Needs you", "“Are you free in March?” → `!answer 3 <text>`"),
        *("Meeting 4", "2026-01-06 12:00", "“Logo” → `!send 4` or `!drop 4`"),
        *("“You said: price?” → `!send 2`", "“The roof leaks”", "missed call from Dan", "@zed:far"),
        *("Left to you", "Handled", "Eve"),
    ]
    places = [digest.index(fact) for fact in facts]
    assert places == sorted(places)


async def test_the_daily_one_comes_while_a_question_waits_though_nobody_wrote(rig, chat):
    rig.companion.calls = [ASK]
    await chat.write("March?")
    await rig.command("!digest 08:00")
    await rig.advance(3 * DAY)
    assert len(rig.notices("Needs you")) == 3
    await rig.command("!drop 1")
    await rig.advance(2 * DAY)
    assert len(rig.notices("Digest since")) == 3


async def test_an_answer_given_days_later_shows_with_its_reply_and_ends_the_wait(rig, any_chat):
    rig.companion.calls = [ASK]
    await any_chat.write("March?")
    await rig.advance(2 * DAY)
    rig.companion.script = lambda _: "She is free from the 3rd."
    await rig.command("!answer 1 from the 3rd")
    assert (await rig.command("!digest")).splitlines()[2:] == [
        "Handled",
        f"Bob ({BOB}) <{link_to(any_chat.room.id)}>",
        "12:00 you told your companion: “from the 3rd”",
        "↳ answered: “She is free from the 3rd.”",
    ]


@pytest.mark.parametrize("word", ["!drop 1", "!answer 1 yes"])
async def test_a_settled_question_does_not_wait_again_when_its_card_is_erased(rig, chat, word):
    rig.companion.calls = [ASK]
    await chat.write("March?")
    await rig.command(word)
    await days_pass(rig, 9)
    assert "waiting" not in await rig.command("!digest 14d")


async def test_an_answer_to_one_question_leaves_other_messages_waiting(rig, chat):
    rig.companion.calls = [ASK]
    await chat.write("March?")
    await rig.post(chat.room, BOB, {}, "m.call.invite")
    await rig.command("!answer 1 yes")
    digest = await rig.command("!digest")
    assert "waiting for you: 1" in digest
    assert "missed call from Bob" in digest


async def test_a_message_that_the_companion_let_pass_is_handled(rig, chat):
    await chat.write("hello")
    rig.companion.calls = [("stay_silent", {})]
    await chat.write("ok, thanks")
    left, _, handled = (await rig.command("!digest")).partition("Handled")
    assert "Bob" not in left
    assert "“ok, thanks” (your companion saw no need for a reply)" in handled


async def test_a_visitors_stop_shows_and_waits_for_nobody(rig, chat):
    await chat.write("!stop")
    digest = await rig.command("!digest")
    assert "they said `!stop`" in digest
    assert "waiting" not in digest


async def test_a_flood_of_invitations_is_counted_and_a_blocked_one_is_left_out(rig):
    await rig.command("!block *:spam.example")
    for number in range(needs.MOST_OF_A_KIND + 2):
        await offer(rig, f"@u{number}:far")
    await offer(rig, "@seller:spam.example")
    digest = await rig.command("!digest")
    assert digest.count("stranger's invitation") == needs.MOST_OF_A_KIND
    assert "and 2 more" in digest
    assert "seller" not in digest


async def test_the_status_counts_what_waits_and_names_who_has_said_stop(rig, chat):
    rig.companion.calls = [ASK]
    await chat.write("March?")
    await (await rig.chat(CAROL)).write("!stop")
    await rig.command("!note I design logos")
    assert "No calendar" in await rig.command("!status")
    async with rig.database.transaction() as tx:
        await tx.owners.change(ALICE, calendar="https://calendar.example/canary.ics")
    await rig.command("!resume carol")
    status = await rig.command("!status")
    for fact in ("Notes: 1", "Open questions: 1", "A calendar is", f"replies: {CAROL}. Only they"):
        assert fact in status
    assert "canary" not in status
