"""Every backend's key gets the same care."""

from dataclasses import replace

import pytest

from tests.relay.rig import ALICE

KEY = "sk-" + "aB3" * 12
ODD_KEY = "an0ddly.shaped"


def backends(base_url="https://one.example/v1"):
    return {"local": {"type": "openai", "base_url": base_url, "model": "any"}}


@pytest.fixture(autouse=True)
async def local(rig):
    rig.companion.abilities = replace(
        rig.companion.abilities, needs_token=False, takes_persona=True
    )
    rig.companions = {"local": rig.companion}
    await rig.reconfigure(backends=backends())
    assert "✅" in await rig.command(f"!login local {ODD_KEY}")


@pytest.mark.parametrize("text", [f"!login local {KEY}", "!logn local s3cret", f"it is {ODD_KEY}"])
async def test_a_key_in_a_chat_is_scrubbed_and_its_owner_warned(rig, any_chat, text):
    await rig.command("!recap on")
    await any_chat.owner_writes(text)
    await rig.command("!resume")
    await any_chat.write("what is that?")
    assert rig.notices("You posted a key")
    assert "[token removed]" in rig.companion.questions[0]
    assert text.split()[-1] not in rig.companion.questions[0]


async def test_the_operators_key_in_a_header_is_scrubbed_and_no_other_header(rig, chat):
    headers = {"Authorization": "Bearer the.operators.own", "X-Title": "The-Neighbourhood"}
    await rig.reconfigure(backends={"local": backends()["local"] | {"headers": headers}})
    await chat.write("is the.operators.own for The-Neighbourhood?")
    assert rig.companion.questions == ["is [token removed] for The-Neighbourhood?"]


async def test_a_visitors_key_is_scrubbed_without_a_word(rig, chat):
    await chat.write(f"is {KEY} valid?")
    assert rig.companion.questions == ["is [token removed] valid?"]
    assert set(rig.rooms) == {rig.control.id, chat.room.id}


@pytest.mark.parametrize(
    "text", [f"!logn local {KEY}", "!logn local s3cret", KEY, f"!persona my key is {ODD_KEY}"]
)
async def test_a_key_in_the_control_room_is_deleted_and_goes_no_further(rig, text):
    event = await rig.say(rig.control, ALICE, text)
    assert event in rig.control.redacted
    assert "I deleted your message" in rig.notices()[-1]
    assert "knows nothing of you" in await rig.command("!persona")


async def test_a_key_goes_only_to_the_origin_that_it_was_given_for(rig, chat):
    await rig.reconfigure(backends=backends("https://one.example/v2"))
    await chat.write("one")
    await rig.reconfigure(backends=backends("https://two.example/v1"))
    await chat.write("two")
    assert len(rig.notices("a new address")) == 1
    assert "a new address" in await rig.command("!on")
    assert rig.companion.questions == ["one"]

    await rig.command(f"!login local {KEY}")
    assert chat.answers() == ["one", "two"]
    assert rig.companion.chat_info.token == KEY


async def test_moving_the_backend_back_needs_no_new_login(rig, chat):
    await rig.reconfigure(backends=backends("https://two.example/v1"))
    await rig.command("!on")
    await chat.write("one")
    await rig.reconfigure(backends=backends())
    assert chat.answers() == ["one"]


async def test_an_owner_without_a_key_follows_the_backend(rig, chat):
    await rig.command("!login local")
    await rig.reconfigure(backends=backends("https://two.example/v1"))
    await chat.write("one")
    assert chat.answers() == ["one"]


async def test_a_key_from_before_keys_were_bound_is_bound_at_the_first_start(rig, chat):
    async with rig.down(), rig.database.transaction() as tx:
        await tx.owners.change(ALICE, origin=None)
    await rig.reconfigure(backends=backends("https://two.example/v1"))
    await chat.write("one")
    assert rig.companion.questions == []


@pytest.mark.parametrize(
    "text",
    ["Hi! Logan here, 555-1234", "Great! login works now", "go to example.org/login at 5pm"],
)
async def test_talk_is_not_taken_for_a_key(rig, chat, text):
    await chat.write(text)
    assert rig.companion.questions == [text]
