"""A real model behind the real bridge. Only `make test-model` collects this file, by its name."""

import httpx
import pytest
from aiohttp import web

from bridge.companions.openai.failures import Overflow
from tests.companions.openai.rig import PICTURE, OpenAiRig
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


async def enrol(rig, url):
    rig.bridge.config["backends"] = {"local": {"type": "openai", "base_url": url, "model": "smol"}}
    await rig.bridge.start()
    alice = await rig.control(await rig.person("Alice"))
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


async def test_a_visitor_gets_the_models_reply(rig, llama):
    bob = await rig.chat(await enrol(rig, llama.url))
    assert "Monday" in await ask(bob, "When does Alice come back?")
    assert "Paris" in await ask(bob, "What is the capital of France?")
    assert len(bob.replies()) == 2


async def test_a_second_visitors_prompt_has_none_of_the_firsts_words(rig, tap):
    alice = await enrol(rig, tap.url)
    bob = await rig.chat(alice)
    carol = await rig.chat(alice, await rig.person("Carol"))

    await ask(bob, "My favourite food is marmalade. Just say OK.")
    await ask(bob, "What is my favourite food?")
    assert "marmalade" in tap.ledger[-1].prompt

    assert "marmalade" not in await ask(carol, "What is my favourite food?")
    assert PERSONA in tap.ledger[-1].prompt
    assert "marmalade" not in tap.ledger[-1].prompt
    assert "Bob" not in tap.ledger[-1].prompt
    assert "marmalade" not in rig.bridge.log_file.read_text()


async def test_the_servers_own_refusals_are_understood(tap):
    backend = OpenAiRig(tap)
    await backend.ask("Say hello.", pictures=[PICTURE])
    await backend.ask("Say hello.", pictures=[PICTURE])
    assert [len(request.images) for request in tap.ledger] == [1, 0, 0]

    with pytest.raises(Overflow):
        await backend.ask("word " * 3000)
    assert len(tap.ledger[-1].messages) == 2
