import json

from tests.e2e.rig import on_postgresql
from tests.support.forking import start_process
from tests.support.openai import MODEL, OpenAiSimulator


async def usage(rig):
    config, output = rig.bridge.directory / "config.yaml", rig.bridge.directory / "usage.json"
    command = [*rig.bridge.command, "usage", "--json", "--config", config]
    assert await (await start_process(command, output)).wait() == 0
    rows = json.loads(output.read_text())
    columns = ("owner", "backend", "key", "turns", "input_tokens", "output_tokens")
    return [tuple(row[name] for name in columns) for row in rows]


async def test_a_turn_that_a_kill_interrupts_counts_once(rig, chat):
    release = rig.hold_turns()
    event = await chat.write("one")
    await rig.asked()
    await rig.bridge.kill()
    release.set()
    await rig.bridge.start()
    await chat.reply_to(event)

    assert await usage(rig) == [(chat.owner.id, "pouchy", "owner", 1, 3, len("You said: one"))]


@on_postgresql
async def test_a_spent_budget_leaves_a_message_to_its_owner(rig):
    model = await rig.stack.enter_async_context(OpenAiSimulator())
    keys = {"type": "openai", "base_url": model.url, "model": MODEL}
    rig.bridge.config["backends"]["local"] = keys | {"budget": {"turns": 9, "tokens": 200}}
    await rig.bridge.start()
    control = await rig.control(await rig.person("Alice"))
    await control.command("!login local", "is connected")
    chat = await rig.chat(control)

    await chat.ask("one")
    await chat.ask("two")
    await control.hears("220 of 200 tokens")
    await chat.write("three")
    await control.hears("monthly budget is spent")

    assert chat.answers() == ["one", "two"]
    assert await usage(rig) == [(chat.owner.id, "local", "none", 2, 200, 20)]
