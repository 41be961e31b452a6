"""A real model behind the real bridge. Only `make test-model` collects this file, by its name."""

import httpx
import pytest
from aiohttp import web

from bridge.companions.openai.failures import Overflow
from tests.companions.openai.rig import PICTURE, Rig
from tests.support.openai import OpenAiSimulator

PERSONA = "Alice is hiking in Norway and comes back on Monday."
MODEL_SECONDS = 180


@pytest.fixture
async def tap(llama):
    """Notes each request on its way to llama.cpp, and passes the answer back byte for byte."""
    async with (
        httpx.AsyncClient(trust_env=False, timeout=MODEL_SECONDS) as http,
        OpenAiSimulator() as tap,
    ):

        async def forward(request):
            answer = await http.post(f"{llama.url}/chat/completions", json=request.body)
            kind = {"Content-Type": answer.headers["Content-Type"]}
            return web.Response(status=answer.status_code, headers=kind, body=answer.content)

        tap.script = forward
        yield tap


async def enrol(stage, url):
    stage.bridge.config["backends"] = {
        "local": {"type": "openai", "base_url": url, "model": "smol"}
    }
    await stage.bridge.start()
    alice = await stage.control(await stage.person("Alice"))
    await alice.command("!login local", "is connected")
    await alice.person.say(alice.room, f"!persona {PERSONA}")
    await alice.flush()
    return alice


async def ask(chat, text):
    before = len(chat.replies())
    await chat.write(text)
    [event] = await chat.visitor.until(lambda: chat.replies()[before:], MODEL_SECONDS)
    reply = event["content"]["body"]
    print(f"\n> {text}\n{reply}")
    return reply


async def test_a_visitor_gets_the_models_reply(stage, llama):
    bob = await stage.chat(await enrol(stage, llama.url))
    assert "Monday" in await ask(bob, "When does Alice come back?")
    assert "Paris" in await ask(bob, "What is the capital of France?")
    assert len(bob.replies()) == 2


async def test_a_second_visitors_prompt_has_none_of_the_firsts_words(stage, tap):
    alice = await enrol(stage, tap.url)
    bob = await stage.chat(alice)
    carol = await stage.chat(alice, await stage.person("Carol"))

    await ask(bob, "My favourite food is marmalade. Just say OK.")
    await ask(bob, "What is my favourite food?")
    assert "marmalade" in tap.ledger[-1].prompt

    assert "marmalade" not in await ask(carol, "What is my favourite food?")
    assert PERSONA in tap.ledger[-1].prompt
    assert "marmalade" not in tap.ledger[-1].prompt
    assert "Bob" not in tap.ledger[-1].prompt
    assert "marmalade" not in stage.bridge.log_file.read_text()


async def test_the_servers_own_refusals_are_understood(tap):
    rig = Rig(tap)
    await rig.ask("Say hello.", pictures=[PICTURE])
    await rig.ask("Say hello.", pictures=[PICTURE])
    assert [len(request.images) for request in tap.ledger] == [1, 0, 0]

    with pytest.raises(Overflow):
        await rig.ask("word " * 3000)
    assert len(tap.ledger[-1].messages) == 2
