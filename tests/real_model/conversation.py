"""A real model behind the real bridge. Only `make test-model` collects this file, by its name."""

import asyncio
import re
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest
from aiohttp import web

from bridge.companions.openai.failures import Overflow
from tests.companions.openai.rig import PICTURE, OpenAiRig
from tests.real_model import servers
from tests.support.openai import Answer, OpenAiSimulator

PERSONA = "Alice is hiking in Norway and comes back on Monday."
SETTINGS = {
    "type": "openai",
    "model": servers.MODEL,
    "extra_body": {"temperature": 0, "seed": 1},
    "max_reply_tokens": 80,
}
MODEL_SECONDS = 300
CALL_SYNTAX = re.compile(r"[<>{}]|tool_call")


@pytest.fixture
async def tap(server):
    """Notes each request on its way to the server, and passes the answer back byte for byte."""
    async with (
        httpx.AsyncClient(trust_env=False, timeout=MODEL_SECONDS) as http,
        OpenAiSimulator() as tap,
    ):

        async def forward(request):
            answer = await http.post(f"{server}/chat/completions", json=request.body)
            tap.answers.append(answer)
            kind = {"Content-Type": answer.headers["Content-Type"]}
            return web.Response(status=answer.status_code, headers=kind, body=answer.content)

        tap.script, tap.answers = forward, []
        yield tap


async def start(rig, url):
    rig.bridge.config["backends"] = {"local": {**SETTINGS, "base_url": url}}
    await rig.bridge.start()


async def enrol(rig, url):
    await start(rig, url)
    alice = await rig.control(await rig.person("Alice"))
    await alice.command("!login local", "is connected")
    await alice.person.say(alice.room, f"!persona {PERSONA}")
    await alice.flush()
    return alice


async def ask(chat, text):
    """With a question mark in the text, the model cannot stay silent."""
    before = len(chat.replies())
    await chat.write(text)
    return await next_reply(chat, before, text)


async def next_reply(chat, before, text):
    [event] = await chat.visitor.until(lambda: chat.replies()[before:], MODEL_SECONDS)
    reply = event["content"]["body"]
    print(f"\n> {text}\n{reply}")
    assert not CALL_SYNTAX.search(reply)
    return reply


async def test_the_models_call_reaches_the_owner_and_the_chat_goes_on(rig, tap):
    alice = await enrol(rig, tap.url)
    bob = await rig.chat(alice)

    await ask(bob, "Use your tool to notify the owner that the kitchen is flooded.")
    note = await alice.hears("calls for you")
    print(note)
    assert "flooded" in note
    # The bridge also obeys a call that is left in the text. This one the server itself has read.
    assert '"tool_calls":[' in tap.answers[0].text
    assert tap.ledger[0].body.items() >= SETTINGS["extra_body"].items()
    assert [len(request.tool_results) for request in tap.ledger] == [0, 1]

    await ask(bob, "Thank you. Is that all?")
    assert len(tap.ledger[2].tool_results) == 1
    assert all(answer.is_success for answer in tap.answers)
    await alice.flush()
    assert len(bob.replies()) == 2


async def test_a_second_visitors_prompt_has_none_of_the_firsts_words(rig, tap):
    alice = await enrol(rig, tap.url)
    bob = await rig.chat(alice)
    carol = await rig.chat(alice, await rig.person("Carol"))

    await ask(bob, "My favourite food is marmalade. Is that OK?")
    await ask(bob, "What is my favourite food?")
    assert "marmalade" in tap.ledger[-1].prompt

    assert "marmalade" not in await ask(carol, "What is my favourite food?")
    assert PERSONA in tap.ledger[-1].prompt
    assert "marmalade" not in tap.ledger[-1].prompt
    assert "Bob" not in tap.ledger[-1].prompt
    assert "marmalade" not in rig.bridge.log_file.read_text()


async def test_the_model_knows_the_date_and_a_note_that_only_its_visitor_may_hear(rig, tap):
    alice = await enrol(rig, tap.url)
    bob = await rig.chat(alice)
    carol = await rig.chat(alice, await rig.person("Carol"))
    await alice.command(f"!note for {bob.visitor.id}: The door code is 4711.", "Kept as")

    assert "4711" in await ask(bob, "What is the door code?")
    before = len(tap.ledger)
    assert "4711" not in await ask(carol, "What is the door code?")
    assert not any("4711" in request.prompt for request in tap.ledger[before:])

    dave = await rig.chat(alice, await rig.person("Dave"))
    began = datetime.now(UTC)
    reply = await ask(dave, "Which day of the week is it today?")
    assert any(f"{day:%A}" in reply for day in (began, datetime.now(UTC)))


async def test_the_model_passes_the_owners_answer_on(rig, tap):
    """The question is scripted: whether so small a model asks or guesses is a matter of luck."""
    alice = await enrol(rig, tap.url)
    bob = await rig.chat(alice)
    asking = Answer(calls=[("ask_owner", {"question": "What does a logo cost?"})])
    tap.play(asking, "I have asked Alice, and will write again.")
    await ask(bob, "What does a logo cost?")
    await alice.hears("What does a logo cost?")

    heard = alice.person.heard(rig.bot, alice.room)
    [shown] = (event for event in heard if "logo" in event["content"]["body"])
    card = {"m.in_reply_to": {"event_id": shown["event_id"]}}
    await alice.person.say(alice.room, "A logo costs 350 euros.", **{"m.relates_to": card})

    assert "350" in await next_reply(bob, 1, "(the owner's answer)")


async def test_check_finds_what_works(rig, server):
    await start(rig, server)
    file = rig.bridge.directory / "config.yaml"
    command = [sys.executable, "-m", "bridge", "check", "--config", file]
    check = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
    said = " ".join((await check.communicate())[0].decode().split())
    print(said)
    assert check.returncode == 0
    # llama.cpp refuses a picture for this model. Ollama takes it, and the model cannot see it.
    assert re.search("Streaming works. Tools work. Pictures (are declined|do not work)", said)


@pytest.mark.parametrize("server", [servers.llama], indirect=True)
async def test_a_declined_picture_is_not_sent_again(tap):
    backend = OpenAiRig(tap)
    backend.restart(**SETTINGS, tools=False)
    await backend.ask("Just say OK.", pictures=[PICTURE])
    await backend.ask("Just say OK.", pictures=[PICTURE])
    assert [len(request.images) for request in tap.ledger] == [1, 0, 0]


async def test_an_overflow_is_understood(tmp_path):
    """Ollama reports none: it trims the prompt."""
    async with servers.llama(tmp_path) as url:
        backend = OpenAiRig(SimpleNamespace(url=url))
        with pytest.raises(Overflow):
            await backend.ask("word " * servers.CONTEXT)
