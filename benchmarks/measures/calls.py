"""Legacy calls with the cascade, on Synapse and coturn, with servers that answer at once."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from benchmarks import counted
from benchmarks.arena import NO_LIMITS, Arena, say
from benchmarks.turns import rest
from benchmarks.usage import children, descriptors, megabytes, until_quiet
from benchmarks.venue import BenchmarkError, check_reply
from bridge.config import Config
from bridge.demo.homeserver import Homeserver
from bridge.demo.pouchy import Simulator
from bridge.matrix.registration import registration
from tests.calls.whole import taking_calls, with_cascade
from tests.e2e.rig import APPSERVICE_TOKEN, Chat, SynapseRig
from tests.support.caller import Caller
from tests.support.coturn import Coturn
from tests.support.speech import tone
from tests.support.waiting import eventually

_PHRASES = ["Wait a moment", "So is she there", "No thank you", "Hello again", "Please go on"]
_REPLY_SECONDS, _GREETING_SECONDS = 4.0, 0.3
_LISTENING_SECONDS = 0.4
_WARM_UP_MESSAGES = 10


@dataclass(slots=True)
class Setting:
    rig: SynapseRig

    @property
    def pid(self) -> int:
        return int(self.rig.bridge.process.pid)

    async def chat(self) -> Chat:
        """A new owner's, with one message answered."""
        control = await taking_calls(self.rig, await self.rig.person("Owner"))
        chat = await self.rig.direct_chat(control, await self.rig.person("Visitor"))
        await chat.ask("Hello")
        return chat


async def delays(arena: Arena) -> dict[str, Any]:
    setting = await _setting(arena)
    answers, silences = [], []
    async with _call(await setting.chat()) as caller:
        await _exchange(caller, _PHRASES[-1])
        say("measuring a caller's waits")
        for number in range(arena.size(30, quick=5)):
            silence, answer = await _exchange(caller, _PHRASES[number % len(_PHRASES)])
            silences.append(silence * 1000)
            answers.append(answer * 1000)
    return {"milliseconds": {"answer": answers, "silence": silences}}


async def beside_text(arena: Arena) -> dict[str, Any]:
    setting, (rounds, count) = await _setting(arena), arena.size((3, 40), quick=(1, 10))
    written, *called = [await setting.chat() for _ in range(3)]
    await _replies(written, _WARM_UP_MESSAGES)
    samples: dict[str, list[float]] = {"calm": [], "calls": []}
    say("measuring text beside calls")
    for _ in range(rounds):
        await until_quiet(setting.pid)
        samples["calm"] += await _replies(written, count)
        async with AsyncExitStack() as stack:
            callers = [await stack.enter_async_context(_call(chat)) for chat in called]
            async with asyncio.TaskGroup() as tasks:
                talks = [tasks.create_task(_keep_talking(caller)) for caller in callers]
                samples["calls"] += await _replies(written, count)
                for talk in talks:
                    talk.cancel()
            if len(children(setting.pid)) < len(callers):
                raise BenchmarkError("a call has ended early")
    return {"milliseconds": samples}


async def many(arena: Arena) -> dict[str, Any]:
    setting = await _setting(arena)
    chat, bridge = await setting.chat(), setting.rig.bridge
    samples: dict[str, list[float]] = {"megabytes": [], "descriptors": [], "processes": []}
    before = len(children(setting.pid))
    say("measuring many calls")
    for _ in range(calls := arena.size(50, quick=4)):
        async with _call(chat) as caller:
            await _exchange(caller, "Hello")
        await until_quiet(setting.pid)
        samples["megabytes"].append(megabytes(setting.pid))
        samples["descriptors"].append(descriptors(setting.pid))
        samples["processes"].append(len(children(setting.pid)) - before)
        bridge.process.send_signal(signal.SIGUSR1)
    await eventually(lambda: len(bridge.logged(counted.EVENT)) == calls)
    return samples | {"tasks": [entry["tasks"] for entry in bridge.logged(counted.EVENT)]}


async def _setting(arena: Arena) -> Setting:
    stack, directory = arena.stack, arena.new_directory()
    matrix = {"homeserver": "http://127.0.0.1", "user_id": "@bot:localhost", "password": "unused"}
    file = directory / "registration.yaml"
    file.write_text(registration(Config.model_validate({"matrix": matrix}), APPSERVICE_TOKEN))
    coturn = stack.enter_context(Coturn(directory))
    overrides = {"app_service_config_files": [str(file)], **coturn.for_synapse}
    homeserver = stack.enter_context(Homeserver(directory, overrides=overrides))
    pouchy = await stack.enter_async_context(Simulator())
    rig = SynapseRig(stack, homeserver, pouchy, arena.new_directory())
    rig.bridge.command = counted.COMMAND
    rig.bridge.config |= {"limits": NO_LIMITS, "log": {"level": "info"}}
    model = await with_cascade(rig)
    model.transcript, model.speech = "Is she there", _speech
    return Setting(rig)


async def _speech(body: dict[str, str]) -> bytes:
    text = body["input"]
    return tone(text, (_REPLY_SECONDS if "You said" in text else _GREETING_SECONDS) / len(text))


@asynccontextmanager
async def _call(chat: Chat) -> AsyncIterator[Caller]:
    """From the end of the greeting. Leaving hangs up, and waits for the owner's report."""
    before = len(chat.control.notices("took a call"))
    async with Caller(chat.visitor, chat.room) as caller:
        await caller.call()
        await caller.hears_silence()
        yield caller
        await caller.hang_up()
    await chat.owner.until(lambda: chat.control.notices("took a call")[before:])


async def _exchange(caller: Caller, words: str) -> tuple[float, float]:
    """Speak, over any reply. Gives the seconds until it fell silent, and until the next began."""
    began, ended = await caller.say(words)
    answered = await caller.hears_sound(after=ended)
    silent = max(at for at in caller.stops if at < answered)
    await asyncio.sleep(_LISTENING_SECONDS)
    return silent - began, answered - ended


async def _keep_talking(caller: Caller) -> None:
    while True:
        for words in _PHRASES:
            await _exchange(caller, words)


async def _replies(chat: Chat, count: int) -> list[float]:
    """By Synapse's clock, since the callers keep this process busy."""
    samples = []
    for number in range(count):
        await rest()
        event = await chat.write(question := f"Are you free on day {number}?")
        reply = await chat.reply_to(event)
        check_reply(question, reply["content"]["body"])
        asked = next(
            each for each in chat.visitor.timelines[chat.room] if each["event_id"] == event
        )
        samples.append(reply["origin_server_ts"] - asked["origin_server_ts"])
    return samples
