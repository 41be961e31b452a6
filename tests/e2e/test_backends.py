from tests.support.neko import NekoSimulator
from tests.support.openai import MODEL, OpenAiSimulator
from tests.support.replies import without_hint


async def chat_through(rig, name, login, **keys):
    rig.bridge.config["backends"][name] = keys
    await rig.bridge.start()
    control = await rig.control(await rig.person("Alice"))
    await control.command(login, "is connected")
    return await rig.chat(control)


async def test_an_owner_answers_through_a_model_with_a_key_of_their_own(rig):
    model = await rig.stack.enter_async_context(OpenAiSimulator())
    model.keys = {key := "alices-own-key"}
    keys = {"type": "openai", "base_url": model.url, "model": MODEL}
    chat = await chat_through(rig, "local", f"!login local {key}", **keys)

    await chat.ask("Hello")

    assert chat.answers() == ["Hello"]
    assert [request.key for request in model.ledger] == [key]
    assert "Alice" in model.ledger[0].prompt
    assert key not in rig.bridge.log_file.read_text()
    assert rig.questions() == []


async def test_a_visitor_reads_neither_reasoning_nor_the_note_for_the_owner(rig, chat):
    async def script(turn):
        return (
            "<thought>Her notes say to put Bob off.</thought>She needs 2*3*4 litres.<tool_call>"
            "<function=notify_owner><parameter=note>Bob is pushy</parameter></function></tool_call>"
        )

    rig.pouchy.script = script
    content = (await chat.ask("Hello"))["content"]

    assert without_hint(content["body"]).endswith(": She needs 2*3*4 litres.")
    assert ": She needs 2*3*4 litres.<" in content["formatted_body"]
    assert "Bob" not in content["formatted_body"]
    await chat.control.hears("Bob is pushy")


async def test_an_owner_answers_through_neko_and_forgetting_deletes_the_character(rig):
    neko = await rig.stack.enter_async_context(NekoSimulator())
    the_operators = set(neko.characters)
    keys = {"type": "neko", "base_url": neko.url, "template": neko.template}
    chat = await chat_through(rig, "cat", "!login cat", **keys)

    reply = await chat.ask("my pin is 4711")
    assert without_hint(reply["content"]["body"]).endswith("You said: my pin is 4711")
    assert "Yuki" in reply["content"]["body"]
    assert set(neko.characters) - the_operators == {neko.ledger[0].character}

    await chat.control.command("!forget Bob", "memory of it is gone")
    assert set(neko.characters) == the_operators

    await chat.ask("what is my pin?")
    assert ["4711" in turn.prompt for turn in neko.ledger] == [True, False]


async def test_a_neko_whose_master_profile_is_filled_in_is_refused_at_login(rig):
    neko = await rig.stack.enter_async_context(NekoSimulator())
    neko.master["住址"] = "12 Elm Street"
    keys = {"type": "neko", "base_url": neko.url, "template": neko.template}
    rig.bridge.config["backends"]["cat"] = keys
    await rig.bridge.start()
    control = await rig.control(await rig.person("Alice"))

    await control.command("!login cat", "delete all its fields but the name")

    del neko.master["住址"]
    await control.command("!login cat", "is connected")
