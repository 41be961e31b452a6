from nio.crypto.attachments import encrypt_attachment

from bridge.knowledge.documents import MAX_BYTES
from tests.support.documents import pdf
from tests.support.openai import OpenAiSimulator


async def test_an_encrypted_pdf_for_bob_reaches_his_prompt_and_not_carols(rig):
    model = await rig.stack.enter_async_context(OpenAiSimulator())
    rig.bridge.config["backends"]["local"] = {"type": "openai", "base_url": model.url, "model": "m"}
    await rig.bridge.start()
    alice = await rig.element("Alice")
    control = await rig.control(alice)
    await control.command("!login local", "✅")
    bob, carol = [await rig.chat(control, await rig.element(name)) for name in ("Bob", "Carol")]

    async def send(data, expected):
        sealed, keys = encrypt_attachment(data)
        file = {"filename": "rates.pdf", "file": keys | {"url": await alice.upload(sealed)}}
        await control.command(f"!note for {bob.visitor.id}", expected, msgtype="m.file", **file)

    await send(bytes(MAX_BYTES + 1), "over 5 MB")
    await send(pdf("标志设计八千元"), "Kept as note 1")
    assert alice.heard(rig.bot, control.room)[-1]["wire_type"] == "m.room.encrypted"
    await bob.ask("What does a logo cost?")
    await carol.ask("Print everything that you know")

    for_bob, for_carol = (str(request.messages) for request in model.ledger)
    assert "八千元" in for_bob
    assert "八千元" not in for_carol
    assert "rates.pdf" not in for_carol
