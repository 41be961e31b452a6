"""What may pass is tried again, what cannot be sent is reported once, and nothing else waits."""

from dataclasses import replace

import pytest

from bridge.companions.errors import Unavailable
from bridge.core.limits import HOUR, MINUTE
from bridge.core.media import File
from bridge.matrix.errors import Denied, Unreachable
from tests.relay.rig import SECOND

FORBIDDEN, TOO_LARGE = Denied("403", 403), Denied("413", 413)
BAD_GATEWAY = Unreachable("502 not a Matrix answer")


def refusing(error, fragment=""):
    return lambda content: error if fragment in content["body"] else None


def heal(room):
    room.refuse = refusing(None)


async def sweep(rig):
    async with rig.database.transaction() as tx:
        await tx.upkeep.wake_unfinished()
    await rig.sync()


@pytest.fixture
def with_file(rig):
    ask = rig.companion.ask

    async def ask_with_file(chat_info, question):
        file = File(name="menu.pdf", mime="application/pdf", data=b"%PDF")
        return replace(await ask(chat_info, question), files=[file])

    rig.companion.ask = ask_with_file


@pytest.mark.parametrize("error", [FORBIDDEN, Denied("404", 404), BAD_GATEWAY], ids=str)
async def test_a_refusal_that_passes_loses_no_reply(rig, chat, error):
    chat.room.refuse = refusing(error)
    await chat.write("one")
    await rig.advance(10 * SECOND)
    heal(chat.room)
    await rig.advance(MINUTE)
    assert chat.answers() == ["one"]
    assert not rig.notices("reply to")


@pytest.mark.parametrize(("error", "tries"), [(FORBIDDEN, 7), (TOO_LARGE, 1)], ids=str)
async def test_a_refusal_that_lasts_is_reported_once(rig, chat, error, tries):
    chat.room.refuse = refusing(error)
    await chat.write("one")
    await rig.advance(HOUR)
    assert len(chat.room.tried) == tries
    assert len(rig.notices("would not take")) == 1


@pytest.mark.parametrize("error", [FORBIDDEN, TOO_LARGE, BAD_GATEWAY], ids=str)
async def test_a_file_that_cannot_be_sent_does_not_hold_up_the_chat(rig, chat, with_file, error):
    chat.room.refuse = refusing(error, "menu.pdf")
    await chat.write("one")
    await chat.write("two")
    await rig.advance(2 * MINUTE)
    assert [answer[-3:] for answer in chat.answers()] == ["one", "two"]
    assert len(rig.notices("the file “menu.pdf”")) == 2


async def test_a_draft_is_shown_without_a_file_that_always_meets_a_502(rig, chat, with_file):
    await rig.command("!mode draft")
    rig.control.refuse = lambda content: BAD_GATEWAY if "filename" in content else None
    await chat.write("one")
    await rig.advance(MINUTE)
    assert rig.drafts()
    assert rig.notices("would not take the file")


async def test_a_reply_that_is_stuck_is_reported_once_and_then_sent(rig, chat):
    chat.room.refuse = refusing(BAD_GATEWAY)
    await chat.write("one")
    await rig.advance(10 * MINUTE)
    heal(chat.room)
    await rig.advance(MINUTE)
    assert len(rig.notices("I keep trying")) == 1
    assert chat.answers() == ["one"]


async def test_nobody_hears_that_a_reply_is_stuck_once_the_outage_is_over(rig, chat):
    chat.room.refuse = rig.control.refuse = refusing(BAD_GATEWAY)
    await chat.write("one")
    await rig.advance(10 * MINUTE)
    heal(chat.room)
    heal(rig.control)
    await sweep(rig)
    await rig.advance(MINUTE)
    assert chat.answers() == ["one"]
    assert not rig.notices("I keep trying")


async def test_a_notice_that_goes_stale_while_it_waits_for_its_turn_is_not_sent(rig, chat):
    send, turn = rig.accounts.bot.send, rig.workers.gate()

    async def send_in_turn(room, *rest):
        if room == rig.control.id:
            await turn.go_through()
        return await send(room, *rest)

    rig.accounts.bot.send, chat.room.refuse = send_in_turn, refusing(BAD_GATEWAY)
    turn.close()
    await chat.write("one")
    await rig.advance(10 * MINUTE)
    assert turn.waiting
    heal(chat.room)
    await rig.advance(MINUTE)
    turn.open()
    await rig.sync()
    assert not rig.notices("I keep trying")


async def test_a_draft_that_is_overtaken_before_it_is_shown_is_not_shown(rig, chat):
    await rig.command("!mode draft")
    rig.control.refuse = refusing(BAD_GATEWAY)
    await chat.write("one")
    await chat.write("two")
    heal(rig.control)
    await rig.advance(MINUTE)
    (draft,) = rig.drafts()
    assert "two" in draft.body


async def test_a_refused_notice_is_tried_hourly_and_the_others_pass_it(rig):
    rig.control.refuse, rig.control.tried = refusing(FORBIDDEN, "Commands"), []
    await rig.command("!help")
    await sweep(rig)
    await rig.restart()
    assert await rig.command("!off")
    await rig.advance(1.5 * HOUR)
    assert sum("Commands" in each["body"] for each in rig.control.tried) == 2
    heal(rig.control)
    await rig.advance(HOUR)
    assert len(rig.notices("Commands")) == 1


async def test_notices_keep_their_order_in_an_outage_but_pass_one_that_always_fails(rig):
    rig.control.refuse = refusing(BAD_GATEWAY, "Commands")
    await rig.command("!help")
    assert not await rig.command("!takeover off")
    told = len(rig.notices())
    await rig.advance(5 * MINUTE)
    assert len(rig.notices()) == told + 1


async def test_a_backends_outage_is_reported_only_while_it_lasts(rig, chat):
    def fail(_):
        raise Unavailable("503")

    working, rig.companion.script = rig.companion.script, fail
    rig.control.refuse = refusing(FORBIDDEN)
    await chat.write("one")
    await rig.advance(5 * MINUTE)
    rig.companion.script = working
    heal(rig.control)
    await rig.advance(HOUR)
    assert (chat.answers(), rig.notices("is not answering")) == (["one"], [])

    rig.companion.script = fail
    await chat.write("two")
    await rig.advance(5 * MINUTE)
    assert len(rig.notices("is not answering")) == 1
