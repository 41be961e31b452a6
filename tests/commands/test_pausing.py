import pytest

from bridge.core.limits import DAY, HOUR
from tests.relay.rig import BOB, CAROL, SECOND


async def test_a_pause_for_all_lasts_until_resume_and_its_messages_are_left(rig, chat):
    await rig.command("!pause")
    await rig.restart(after=9 * DAY)
    await chat.write("one")
    await chat.write("two")
    await rig.command("!resume")
    await chat.write("three")
    assert chat.answers() == ["three"]
    assert len(rig.notices("Answers are paused, so")) == 1


@pytest.mark.parametrize("command", ["!pause 2h", "!pause bob for 2 hours", "!pause until 14:00"])
async def test_a_pause_ends_by_itself(rig, chat, command):
    assert "Mon 2026-01-05 14:00" in await rig.command(command)
    await rig.advance(2 * HOUR - SECOND)
    await chat.write("during")
    await rig.advance(SECOND)
    await chat.write("after")
    assert chat.answers() == ["after"]


@pytest.mark.parametrize(
    "who", [BOB, "@BOB:hs", "Bob", "!abc123", "https://matrix.to/#/%40bob%3Ahs"]
)
async def test_one_person_is_named_by_id_name_room_or_link(rig, who):
    await rig.chat(name="!abc123")
    assert f"Answers to {BOB} are paused" in await rig.command(f"!pause {who}")


async def test_a_name_that_two_people_have_pauses_neither(rig, chat):
    await rig.chat("@bob:example.org")
    assert "Give the full id" in await rig.command("!pause bob")
    assert "paused" not in await rig.command("!status")


async def test_in_a_chat_both_hold_for_it_alone_and_are_confirmed_in_private(rig, any_chat):
    other = await rig.chat(CAROL)
    await any_chat.owner_writes("!pause")
    await any_chat.write("one")
    await other.write("one")
    await any_chat.owner_writes("!resume")
    await any_chat.write("two")
    assert (any_chat.answers(), other.answers()) == (["two"], ["one"])
    assert rig.notices(f"Answers to {BOB} are paused")
    assert rig.notices(f"Resumed the answers to {BOB}")


async def test_a_pause_made_in_a_chat_is_lifted_from_the_control_room(rig, chat):
    await chat.owner_writes("!pause 3h")
    await rig.command("!resume bob")
    await chat.write("hello")
    assert chat.answers() == ["hello"]


async def test_resuming_one_person_does_not_lift_the_pause_for_all(rig, chat):
    await rig.command("!pause")
    assert "still paused" in await rig.command("!resume bob")
    await chat.write("hello")
    assert chat.answers() == []


async def test_a_visitors_commands_are_talk(rig, any_chat):
    commands = ["!pause", "!off", "!status", "!logout"]
    for command in commands:
        await any_chat.write(command)
    assert any_chat.answers() == commands


async def test_the_owners_other_commands_in_a_chat_are_talk(rig, chat):
    told = rig.notices()
    await chat.owner_writes("!status")
    await chat.owner_writes("!pause for a moment, I'm thinking")
    assert chat.answers() == []
    assert rig.notices() == told + rig.notices("I did not run")
    assert "taken over" in await rig.command("!status")


async def test_a_length_of_time_is_told_in_the_owners_language_and_can_be_typed_back(rig):
    assert "for 1h30m." in await rig.command("!takeover 90m")
    await rig.command("!lang zh")
    assert "回避 1 小时 30 分钟。" in await rig.command("!takeover")
    assert "回避 2 天 5 秒。" in await rig.command("!takeover 2 天 5 秒")
