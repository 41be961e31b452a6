"""The operator's commands about people, beside a running bridge."""

import json

from tests.e2e.test_backends import chat_through
from tests.e2e.test_check import dailiao
from tests.support.neko import NekoSimulator


async def test_a_visitor_is_explained_exported_and_erased_beside_a_warm_session(rig):
    neko = await rig.stack.enter_async_context(NekoSimulator())
    the_operators = set(neko.characters)
    keys = {"type": "neko", "base_url": neko.url, "template": neko.template}
    chat = await chat_through(rig, "cat", "!login cat", **keys)
    owner, visitor = chat.owner, chat.visitor.id
    [event] = (await chat.ask("my pin is 4711"))["content"]["dailiao.answers"]

    why = await dailiao(rig, "why", owner.id, visitor)
    assert event in why
    assert "pin" not in why
    await chat.control.command("!export", "The file above")
    [file] = (it["content"] for it in owner.heard(rig.bot) if "filename" in it["content"])
    [held] = json.loads(await owner.download(file["url"]))["chats"]
    assert [message["text"] for message in held["messages"]] == ["my pin is 4711"]

    await dailiao(rig, "visitors", "erase", visitor, "--yes")
    assert set(neko.characters) == the_operators
    await chat.ask("what is my pin?")

    assert chat.answers() == ["my pin is 4711", "what is my pin?"]
    assert ["is 4711" in turn.prompt for turn in neko.ledger] == [True, False]
    await chat.control.flush()
    assert chat.control.notices("operator has erased")
