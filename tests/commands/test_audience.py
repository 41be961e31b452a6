import pytest

from tests.relay.rig import BOB, CAROL


@pytest.mark.parametrize(
    ("commands", "answered"),
    [
        ([f"!block {BOB}"], [CAROL]),
        (["!block Example.org"], [BOB]),
        (["!block *:hs, carol"], []),
        (["!block example.org", f"!allow {CAROL}"], [BOB, CAROL]),
        (["!block bob", "!unlist bob"], [BOB, CAROL]),
        (["!audience allowed", "!allow example.org"], [CAROL]),
        (["!audience allowed", "!allow *:hs", "!block bob"], []),
        (["!audience allowed", "!audience everyone"], [BOB, CAROL]),
    ],
)
async def test_the_lists_take_people_and_servers(rig, commands, answered):
    chats = [await rig.chat(BOB), await rig.chat(CAROL, is_linked=True)]
    for command in commands:
        await rig.command(command)
    for chat in chats:
        await chat.write("hello")
    assert [chat.visitor for chat in chats if chat.replies()] == answered
    assert len(rig.companion.questions) == len(answered)


async def test_a_name_of_several_words_is_one_person(rig, chat):
    await chat.change(names={BOB: "Bob the Builder"})
    assert f"Blocked: {BOB}" in await rig.command("!block Bob the Builder")


async def test_a_visitor_named_like_a_server_is_not_taken_for_it(rig, chat):
    await chat.change(names={BOB: "example.org"})
    assert f"*:example.org, {BOB}" in await rig.command("!allow example.org")
    assert "Allowed" not in await rig.command("!audience")


async def test_one_unknown_name_changes_nothing(rig, chat):
    await rig.command("!block bob nobody")
    assert "Blocked" not in await rig.command("!audience")


async def test_a_full_stop_is_no_part_of_an_id_or_a_server(rig):
    for words in ("@eve:example.org.", "spam.example."):
        told = await rig.command(f"!block {words}")
    assert told.endswith("Blocked: @eve:example.org, *:spam.example")
