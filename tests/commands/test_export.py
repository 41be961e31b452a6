import base64
import json
from unittest.mock import AsyncMock

from bridge.core.conversations import Owner
from bridge.core.limits import MINUTE
from bridge.matrix.media import PAYLOAD
from bridge.relay import exports
from bridge.relay.erasing import erase_visitor
from bridge.relay.large_files import erase_spent, set_aside
from tests.relay.rig import ALICE, BOB, CAROL, TOKEN


def files(rig):
    sent = (event.content for event in rig.control.from_the_bridge())
    return [base64.b64decode(each[PAYLOAD]) for each in sent if "filename" in each]


def texts(rows):
    return [row["text"] for row in rows]


async def flood(rig, chat, messages):
    await rig.command(f"!block {chat.visitor}")
    for number in range(messages):
        await chat.write(f"{number} " + "x" * 60_000)


async def test_the_file_has_what_is_held_of_theirs_and_no_secret(rig, chat, monkeypatch):
    monkeypatch.setattr(exports, "_ROWS_PER_READ", 2)
    address = "https://calendar.example.org/secret-address"
    await rig.command(f"!circle family add {BOB}")
    await rig.command("!note for family: 钥匙在垫子下面")
    await rig.command(f"!note My calendar is at {address}")
    async with rig.database.transaction() as tx:
        await tx.owners.change(ALICE, calendar=address)
    for text in "abcd":
        await chat.write(text)
    await rig.command("!mode draft")
    await chat.write("e")

    assert "上面的文件" in await rig.command("！导出")

    [file] = files(rig)
    found = json.loads(file)
    assert (found["settings"]["mode"], found["settings"]["circles"]) == ("draft", {"family": [BOB]})
    assert found["notes"][0]["text"] == "钥匙在垫子下面"
    assert found["notes"][0]["audience"]["circles"] == ["family"]
    [held] = found["chats"]
    assert texts(held["messages"]) == [*"abcde"]
    assert texts(held["replies"]) == [f"You said: {text}" for text in "abcde"]
    assert [(card["kind"], card["visitor"]) for card in found["cards"]] == [("draft", BOB)]
    assert TOKEN.encode() not in file
    assert b"secret-address" not in file
    assert not any("filename" in event.content for event in chat.replies())


async def test_it_has_nothing_of_another_owners(rig, chat):
    room = rig.add_room("!other", rig.accounts.bot.user, "@ann:hs", BOB)
    async with rig.database.transaction() as tx:
        await tx.owners.enrol(Owner("@ann:hs", "pouchy", "pchy_anns"))
    await rig.sync()
    await rig.say(room, BOB, "for Ann alone")
    await rig.command("!export")
    assert "for Ann alone" in await rig.stored()
    assert b"Ann" not in files(rig)[0]


async def test_one_export_in_five_minutes(rig):
    await rig.command("!export")
    await rig.advance(2 * MINUTE)
    assert "again in 3m" in await rig.command("!export")
    await rig.advance(3 * MINUTE)
    await rig.command("!export")
    assert len(files(rig)) == 2


async def test_a_chat_that_does_not_fit_is_named_and_keeps_out_no_other(rig, chat, monkeypatch):
    monkeypatch.setattr(exports, "MOST_BYTES", 100_000)
    await chat.write("hello")
    await flood(rig, await rig.chat(CAROL), 2)

    assert "not complete" in await rig.command("!export")
    await rig.advance(5 * MINUTE)
    assert "I have made none" in await rig.command("!export carol")
    assert "not complete" not in await rig.command("!export bob")

    whole, alone = map(json.loads, files(rig))
    assert whole["left_out"] == [f"chat with {CAROL}"]
    assert [each["visitor"] for each in whole["chats"]] == [BOB]
    assert alone["chats"] == whole["chats"]


async def test_a_large_file_outlives_the_sweep_and_a_restart_and_is_then_erased(
    rig, chat, monkeypatch
):
    async def set_aside_and_sweep(*arguments):
        content = await set_aside(*arguments)
        await erase_spent(rig.database)
        return content

    monkeypatch.setattr("bridge.commands.exporting.set_aside", set_aside_and_sweep)
    await flood(rig, chat, 8)
    rig.accounts.bot.can_be_read_by = AsyncMock(return_value=False)
    await rig.command("!export")
    await rig.advance(6 * MINUTE)
    await rig.command("!export")
    await erase_spent(rig.database)
    rig.accounts.bot.can_be_read_by.return_value = True
    await rig.restart()

    [file] = files(rig)
    assert len(json.loads(file)["chats"][0]["messages"]) == 8
    assert rig.notices("still on its way")
    async with rig.database.transaction() as tx:
        assert await tx.file_pieces.erase_one()


async def test_it_holds_up_no_chat_and_has_nothing_that_is_erased_meanwhile(rig, chat, monkeypatch):
    async def slowly(*arguments):
        await gate.go_through()
        return await set_aside(*arguments)

    monkeypatch.setattr("bridge.commands.exporting.set_aside", slowly)
    (gate := rig.workers.gate()).close()
    await chat.write("canary")
    await rig.command("!export")
    await chat.write("meanwhile")
    assert "off" in await rig.command("!off")
    async with rig.database.transaction() as tx:
        await erase_visitor(tx, ALICE, BOB)
    gate.open()
    await rig.workers.settle()

    assert chat.answers() == ["canary", "meanwhile"]
    [file] = files(rig)
    assert b"canary" not in file
