"""Synapse's default rate limit, floods of notices and a crash loop, each at full length."""

import asyncio
import re
import sys
import tracemalloc
from contextlib import AsyncExitStack

import pytest

from bridge.core.limits import MINUTE
from bridge.demo.homeserver import Homeserver
from bridge.demo.pouchy import Settings, Simulator, echo
from tests.e2e.rig import SynapseRig
from tests.relay.rig import TOKEN, open_rig
from tests.support.waiting import eventually

OWNERS, VISITORS, SECONDS = 30, 10, 150
POISONED = """
import asyncio, os
from bridge.cli.commands import cli
from bridge.companions.output import OutputFilter

ask = OutputFilter.ask

async def ask_or_die(self, companion, chat, question):
    if question.text == "poison":
        await asyncio.sleep(1)
        os._exit(137)
    return await ask(self, companion, chat, question)

OutputFilter.ask = ask_or_die
cli()
"""


class LimitableHomeserver(Homeserver):
    async def restart_with_default_limit(self):
        del self._config["rc_message"]
        await asyncio.to_thread(self.stop)
        await asyncio.to_thread(self.start)


@pytest.fixture
async def rig(tmp_path):
    async with AsyncExitStack() as stack:
        homeserver = stack.enter_context(LimitableHomeserver(tmp_path / "synapse"))
        pouchy = await stack.enter_async_context(Simulator(Settings()))
        pouchy.companion_name = None
        yield SynapseRig(stack, homeserver, pouchy, tmp_path)


async def refusals(rig):
    return (await rig.bridge.metrics())["dailiao_homeserver_rate_limited_total"]


async def test_thirty_owners_share_synapses_default_limit(rig):
    await rig.bridge.start()
    visitors, chats = [await rig.person("Bob") for _ in range(VISITORS)], []
    for number in range(OWNERS):
        chats.append(chat := await rig.chat(visitor=visitors[number % VISITORS]))
        await chat.ask("hello")
        await chat.control.hears("is answering")
    await rig.homeserver.restart_with_default_limit()
    await eventually(rig.bridge.is_ready)

    for _ in range(SECONDS // 15):  # As fast as the visitors' own limits allow.
        await asyncio.gather(asyncio.sleep(15), *(chat.write("more") for chat in chats))

    replies, refused = sorted(len(chat.replies()) - 1 for chat in chats), await refusals(rig)
    print(f"\n{sum(replies)} replies, {replies[0]} to {replies[-1]} each; {refused:.0f} refusals")
    assert 1 <= replies[0] <= replies[-1] <= 2
    assert refused <= OWNERS + 10
    assert not any(chat.control.notices("I keep trying") for chat in chats)


async def test_commands_back_to_back_are_all_answered_and_a_visitor_is_too(rig):
    chat = await rig.chat()
    await rig.bridge.stop()
    for _ in range(25):
        await chat.owner.say(chat.control.room, "!takeover")
    await rig.homeserver.restart_with_default_limit()
    told = len(chat.control.notices())
    await rig.bridge.start()
    await eventually(lambda: rig.bridge.logged("sending is rate limited"))
    await chat.ask("hello")
    overtaken = told + 25 - len(chat.control.notices())
    await chat.owner.until(lambda: len(chat.control.notices()) >= told + 25, patience=120)

    print(f"\nthe reply overtook {overtaken} answers; {await refusals(rig):.0f} refusals")
    assert overtaken > 5
    assert await refusals(rig) <= 5


async def test_a_turn_that_kills_the_process_is_given_up_and_a_slow_one_beside_it_is_not(rig):
    chat = await rig.chat()
    other = await rig.chat(visitor=await rig.person("Carol"))
    proceed = asyncio.Event()

    async def script(turn):
        await proceed.wait()
        return await echo(turn)

    rig.pouchy.script = script
    await other.write("innocent")
    await rig.asked(1)
    await rig.bridge.kill()
    (launcher := rig.bridge.directory / "poisoned.py").write_text(POISONED)
    rig.bridge.command = [sys.executable, launcher]
    await chat.write("poison")
    for starts in range(1, 10):
        if starts == 3:
            proceed.set()
        await rig.bridge.spawn()
        await eventually(
            lambda: rig.bridge.process.returncode or chat.control.notices("given it up")
        )
        if rig.bridge.process.returncode is None:
            break

    await other.visitor.until(other.replies)
    print(f"\ngiven up at start {starts}")
    assert chat.control.notices("given it up")
    assert other.answers() == ["innocent"]


@pytest.mark.parametrize(("mode", "count", "length"), [("auto", 1500, 5000), ("watch", 1000, 3000)])
async def test_ten_times_the_usual_flood_gives_eleven_notices(tmp_path, mode, count, length):
    async with open_rig(tmp_path) as rig, asyncio.timeout(300):
        await rig.command(f"!login {TOKEN}")
        chat = await rig.chat()
        await rig.command(f"!mode {mode}")
        told = len(rig.notices())
        for number in range(count):
            await chat.write(f"{number} ".ljust(length, "x"))
        tracemalloc.start()
        await rig.advance(MINUTE)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    *single, merged = rig.notices()[told:]
    counted = sum(map(int, re.findall(r"(?:×|…and )(\d+)", merged)))
    print(f"\n{len(single) + 1} notices for {count} messages; {peak / 1e6:.1f} MB to merge them")
    assert len(single) == 10
    assert 10 + counted + merged.count("wrote:") == count
    assert peak < 20e6
