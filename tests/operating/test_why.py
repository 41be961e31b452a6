import re
from datetime import UTC, datetime

import pytest

from bridge.companions.errors import Unavailable
from bridge.config.models import Limits
from bridge.core.limits import HOUR
from bridge.core.reasons import Reason
from bridge.operating.why import explain, sentence_for
from tests.e2e.rig import on_both_databases
from tests.relay.rig import ALICE, BOB, CAROL


@on_both_databases
async def test_each_message_has_its_reason_and_the_chat_its_present_state(rig, chat):
    events = [await chat.write("canary one")]
    await rig.command("!pause 2h")
    events.append(await chat.write("canary two"))

    found = await explain(rig.operator, ALICE, BOB, last=20)

    [told] = found.chats
    assert [(it.event, it.reason) for it in told.messages] == [
        (events[0], Reason.ANSWERED),
        (events[1], Reason.PAUSED),
    ]
    assert (told.now.fate, told.now.reason) == ("left", Reason.PAUSED)
    assert HOUR < told.now.until - rig.clock() <= 2 * HOUR
    assert "canary" not in repr(found)
    [shorter] = (await explain(rig.operator, ALICE, BOB, last=1)).chats
    assert shorter.messages == told.messages[1:]


@pytest.mark.parametrize(
    ("command", "fate", "reason"),
    [
        ("!status", "answered", None),
        ("!mode draft", "drafted", None),
        ("!mode away", "held", Reason.GRACE),
        ("!off", "left", Reason.OFF),
        ("!stop", "left", Reason.PAUSED),
        ("!block bob", "left", Reason.BLOCKED),
    ],
)
async def test_it_foretells_what_the_owners_choice_does(rig, chat, command, fate, reason):
    await rig.command(command)
    [told] = (await explain(rig.operator, ALICE, BOB, last=20)).chats
    assert (told.now.fate, told.now.reason) == (fate, reason)
    assert bool(told.now.until) == (reason is Reason.GRACE)


async def test_a_message_that_waits_for_a_failing_backend_says_so(rig, chat):
    def fail(_):
        raise Unavailable("503")

    rig.companion.script = fail
    await chat.write("one")
    [told] = (await explain(rig.operator, ALICE, BOB, last=20)).chats
    assert [(it.is_waiting, it.reason) for it in told.messages] == [(True, Reason.RETRYING)]
    assert told.now.reason is Reason.RETRYING


async def test_a_visitors_stop_and_an_owner_who_has_logged_out_are_reasons(rig, chat):
    await chat.write("!stop")
    [told] = (await explain(rig.operator, ALICE, BOB, last=20)).chats
    assert told.now.reason is Reason.OPTED_OUT
    await rig.command("!logout")
    await rig.chat(CAROL)
    [told] = (await explain(rig.operator, ALICE, CAROL, last=20)).chats
    assert told.now.reason is Reason.NOT_ENROLLED


async def test_without_a_chat_it_names_the_likely_causes(rig, chat):
    await rig.command("!block @rob:hs")
    found = await explain(rig.operator, ALICE, "@rob:hs", last=20)
    remarks = " ".join(found.remarks)
    assert found.chats == []
    for words in (f"Did you mean {BOB}?", "must invite @bot:hs", "The visitor is blocked."):
        assert words in remarks


def test_every_reason_has_a_sentence_that_does_not_take_the_operator_for_the_owner():
    for reason in Reason:
        assert " " in sentence_for(reason)
        assert not re.search(r"\b(you|I\b|me\b|owner (are|were|have))", sentence_for(reason), re.I)
    assert sentence_for(Reason.NO_CONTROL_ROOM) == "The owner was in no room with the bot."


async def test_an_owners_own_monthly_limit_is_foreseen(rig, chat):
    limits = Limits(owners=[{"id": ALICE, "turns_per_owner_per_month": 1}])
    rig.workers.now = datetime.now(UTC)  # The month may just have turned.
    await chat.write("one")
    [told] = (
        await explain(rig.operator.model_copy(update={"limits": limits}), ALICE, BOB, 1)
    ).chats
    assert (told.now.fate, told.now.reason) == ("left", Reason.OWNER_MONTHLY_LIMIT)
