"""However much a visitor causes, the owner gets few notices, and they account for all of it."""

import re

from bridge.companions.protocol import ForOwner, ForOwnerKind
from bridge.core.limits import MINUTE
from bridge.matrix.errors import Unreachable
from tests.relay.rig import CAROL


async def test_notices_of_over_long_messages_are_merged_and_counted(rig, chat):
    for _ in range(40):
        await chat.write("x" * 5000)
    assert len(rig.notices("too long")) == 10
    await rig.restart()
    await rig.advance(MINUTE)
    assert len(rig.notices("too long")) == 11
    assert rig.notices()[-1].endswith("(×30)")


async def test_watched_messages_arrive_together_and_in_order_and_hold_up_nothing_else(rig, chat):
    other = await rig.chat(CAROL)
    await rig.command("!mode watch")
    for number in range(25):
        await chat.write(f"<b>{number}</b>")
    await other.write("urgent")
    assert rig.notices("urgent")
    assert "Commands" in await rig.command("!help")
    await rig.advance(MINUTE)
    assert len(rig.notices("<b>")) == 11
    assert re.findall(r"<b>(\d+)", "".join(rig.notices())) == list(map(str, range(25)))
    assert "<b>" not in rig.control.from_the_bridge()[-1].content["formatted_body"]


async def test_what_does_not_fit_is_counted_and_the_rare_notice_is_kept(rig, chat):
    await chat.write("hello")
    for number in range(40):
        aside = ForOwner(str(number), ForOwnerKind.UNPROMPTED, f"aside {number} " + "x" * 1500)
        await rig.host.pass_to_owner(rig.companion.chat_info, aside)
    rare = ForOwner("rare", ForOwnerKind.CONFIRMATION, "the house is on fire")
    await rig.host.pass_to_owner(rig.companion.chat_info, rare)
    await rig.advance(MINUTE)
    *_, merged = sent = rig.notices("aside ")
    assert len(sent) == 11
    assert "the house is on fire" in merged
    assert 10 + merged.count("aside ") + int(re.search(r"and (\d+) more", merged)[1]) == 40


async def test_a_flood_that_goes_on_gets_one_notice_a_minute(rig, chat):
    await rig.command("!mode watch")
    for _ in range(40):
        await chat.write("again")
        await rig.advance(MINUTE / 10)
    await rig.advance(MINUTE)
    assert len(rig.notices("again")) <= 10 + 5


async def test_held_notices_are_erased_with_their_chat(rig, chat):
    await rig.command("!mode watch")
    for text in ["hello"] * 10 + ["a canary"] * 2:
        await chat.write(text)
    await rig.command("!forget Bob")
    await rig.advance(MINUTE)
    assert "a canary" not in await rig.stored()
    assert not rig.notices("a canary")


async def test_a_new_notice_does_not_pass_those_that_are_held(rig, chat):
    await rig.command("!mode watch")
    rig.control.refuse = lambda content: Unreachable("502") if "r 9" in content["body"] else None
    for number in range(12):
        await chat.write(f"number {number}")
    rig.workers.now += 5 * MINUTE
    await chat.write("number 12")
    rig.control.refuse = lambda _: None
    await rig.advance(15 * MINUTE)
    assert re.findall(r"number (\d+)", "".join(rig.notices())) == list(map(str, range(13)))
