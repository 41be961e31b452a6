"""The operator's commands about people, beside a running bridge."""

import json

from nio.crypto.attachments import decrypt_attachment

from tests.e2e.test_check import dailiao
from tests.support.neko import NekoSimulator


async def test_a_visitor_is_explained_exported_and_erased_beside_a_warm_session(rig):
    neko = await rig.stack.enter_async_context(NekoSimulator())
    the_operators = set(neko.characters)
    backend = {"type": "neko", "base_url": neko.url, "template": neko.template}
    rig.bridge.config["backends"]["cat"] = backend
    await rig.bridge.start()
    control = await rig.control(await rig.element("Alice"))
    await control.command("!login cat", "is connected")
    chat = await rig.chat(control, await rig.element("Bob"))
    owner, visitor = chat.owner, chat.visitor.id
    [event] = (await chat.ask("my pin is 4711"))["content"]["dailiao.answers"]

    why = await dailiao(rig, "why", owner.id, visitor)
    assert event in why
    assert "pin" not in why
    await control.command("!export", "The file above")
    heard = owner.heard(rig.bot, control.room)
    [file] = (event["content"]["file"] for event in heard if "file" in event["content"])
    keys = file["key"]["k"], file["hashes"]["sha256"], file["iv"]
    [held] = json.loads(decrypt_attachment(await owner.download(file["url"]), *keys))["chats"]
    assert [message["text"] for message in held["messages"]] == ["my pin is 4711"]

    await dailiao(rig, "visitors", "erase", visitor, "--yes")
    assert set(neko.characters) == the_operators
    await chat.ask("what is my pin?")

    assert chat.answers() == ["my pin is 4711", "what is my pin?"]
    assert ["is 4711" in turn.prompt for turn in neko.ledger] == [True, False]
    await control.flush()
    assert control.notices("operator has erased")
