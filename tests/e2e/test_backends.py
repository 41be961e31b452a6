from tests.support.neko import NekoSimulator
from tests.support.openai import MODEL, OpenAiSimulator


async def chat_through(stage, name, login, **keys):
    stage.bridge.config["backends"][name] = keys
    await stage.bridge.start()
    control = await stage.control(await stage.person("Alice"))
    await control.command(login, "is connected")
    return await stage.chat(control)


async def test_an_owner_answers_through_a_model_with_a_key_of_their_own(stage):
    model = await stage.stack.enter_async_context(OpenAiSimulator())
    model.keys = {key := "alices-own-key"}
    keys = {"type": "openai", "base_url": model.url, "model": MODEL}
    chat = await chat_through(stage, "local", f"!login local {key}", **keys)

    await chat.ask("Hello")

    assert chat.answers() == ["Hello"]
    assert [request.key for request in model.ledger] == [key]
    assert "Alice" in model.ledger[0].prompt
    assert key not in stage.bridge.log_file.read_text()
    assert stage.questions() == []


async def test_a_visitor_reads_neither_reasoning_nor_the_note_for_the_owner(stage, chat):
    async def script(turn):
        return (
            "<thought>Her notes say to put Bob off.</thought>She needs 2*3*4 litres.<tool_call>"
            "<function=notify_owner><parameter=note>Bob is pushy</parameter></function></tool_call>"
        )

    stage.pouchy.script = script
    content = (await chat.ask("Hello"))["content"]

    assert content["body"].endswith(": She needs 2*3*4 litres.")
    assert content["formatted_body"].endswith(": She needs 2*3*4 litres.")
    await chat.control.hears("Bob is pushy")


async def test_an_owner_answers_through_neko_and_forgetting_deletes_the_character(stage):
    neko = await stage.stack.enter_async_context(NekoSimulator())
    the_operators = set(neko.characters)
    keys = {"type": "neko", "base_url": neko.url, "template": neko.template}
    chat = await chat_through(stage, "cat", "!login cat", **keys)

    reply = await chat.ask("my pin is 4711")
    assert reply["content"]["body"].endswith("You said: my pin is 4711")
    assert "Yuki" in reply["content"]["body"]
    assert set(neko.characters) - the_operators == {neko.ledger[0].character}

    await chat.control.command("!forget Bob", "memory of it is gone")
    assert set(neko.characters) == the_operators

    await chat.ask("what is my pin?")
    assert ["4711" in turn.prompt for turn in neko.ledger] == [True, False]


async def test_a_neko_whose_master_profile_is_filled_in_is_refused_at_login(stage):
    neko = await stage.stack.enter_async_context(NekoSimulator())
    neko.master["住址"] = "12 Elm Street"
    keys = {"type": "neko", "base_url": neko.url, "template": neko.template}
    stage.bridge.config["backends"]["cat"] = keys
    await stage.bridge.start()
    control = await stage.control(await stage.person("Alice"))

    await control.command("!login cat", "delete all its fields but the name")

    del neko.master["住址"]
    await control.command("!login cat", "is connected")
