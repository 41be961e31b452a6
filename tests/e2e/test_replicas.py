"""Two bridges on one PostgreSQL."""

import asyncio
import signal
from itertools import count

import httpx
import pytest

from tests.e2e.rig import PASSWORD, Chat, on_postgresql
from tests.support.element import ENCRYPTION
from tests.support.waiting import eventually

pytestmark = on_postgresql


async def held(bridge):
    return (await bridge.metrics())['dailiao_accounts{state="syncing"}']


async def holding(bridge, accounts):
    async def is_so():
        return await held(bridge) == accounts

    await eventually(is_so)


class Traffic:
    """A visitor in each chat writes numbered messages, and waits for no answer."""

    def __init__(self, chats):
        self.written = {chat.room: [] for chat in chats}
        self._chats = chats
        self._numbers = count()

    async def write(self, rounds):
        for chat in self._chats * rounds:
            text = f"message {next(self._numbers)}"
            self.written[chat.room].append((await chat.write(text), text))

    async def answered(self):
        for chat in self._chats:
            await chat.reply_to(self.written[chat.room][-1][0])

    def check(self, questions):
        for chat in self._chats:
            events, texts = zip(*self.written[chat.room], strict=True)
            listed = (reply["content"]["dailiao.answers"] for reply in chat.replies())
            assert tuple(event for each in listed for event in each) == events
            assert "\n".join(chat.answers()) == "\n".join(texts)
        written = [text for each in self.written.values() for _, text in each]
        assert sorted("\n".join(questions).split("\n")) == sorted(written)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
async def test_every_message_is_answered_once_when_a_replica_fails(rig, fault):
    first, bob = rig.bridge, await rig.element("Bob", cross_signing=False)
    alice, carol = [await rig.linked(await rig.person(name)) for name in ("Alice", "Carol")]
    room = await alice.person.open_room(bob.id, rig.bot, initial_state=[ENCRYPTION])
    await bob.until(lambda: {rig.bot, bob.id} <= bob.members(room))
    encrypted = [Chat(rig, alice, bob, room)]
    encrypted += [await rig.direct_chat(owner, bob) for owner in (alice, carol)]
    traffic = Traffic([*encrypted, await rig.chat(carol, await rig.person("Dave"))])
    second = await rig.replica()
    await holding(second, 1)
    await traffic.write(rounds=1)
    await traffic.answered()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(traffic.write(rounds=4))
        await rig.asked(len(rig.pouchy.ledger) + 3)
        first.process.send_signal(fault)
    await traffic.answered()
    assert await held(second) == 3
    if fault is signal.SIGSTOP:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(traffic.write(rounds=3))
            first.process.send_signal(signal.SIGCONT)
        await eventually(lambda: first.logged("waiting for the database"))
        await holding(second, 2)
    await traffic.write(rounds=1)
    await traffic.answered()

    traffic.check(rig.questions())
    wire_types = {reply["wire_type"] for chat in encrypted for reply in chat.replies()}
    assert wire_types == {"m.room.encrypted"}


async def test_links_commands_and_notices_cross_between_replicas(rig):
    await rig.bridge.start()
    second, bob, chats = await rig.replica(), await rig.person("Bob"), []
    for name in ("Alice", "Carol"):
        control = await rig.enrol(await rig.person(name))
        address = (await control.command("!link", "sign in here")).split()[-1]
        async with httpx.AsyncClient(trust_env=False) as http:
            elsewhere = address.replace(rig.bridge.url, second.url)
            await http.post(elsewhere, data={"password": PASSWORD}, timeout=60)
        await control.hears("Linked.")
        chats.append(await rig.direct_chat(control, bob))
    await holding(second, 1)
    await holding(rig.bridge, 2)

    for chat in chats:
        await chat.ask("one")
        await chat.control.hears("Your companion is answering")
        await chat.control.command("!mode draft", "Mode: draft")
        question = await chat.write("two")
        await chat.control.hears("Draft 1")
        assert chat.answers() == ["one"]
        await chat.control.command("!send 1", "Sending")
        await chat.reply_to(question)

    assert await rig.bridge.stop() == 0
    await holding(second, 3)
    await chats[0].control.flush()
