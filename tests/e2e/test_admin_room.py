"""The admin room, on a real homeserver."""

import asyncio
import resource

import pytest

from bridge.operating.check.findings import Verdict
from tests.e2e.rig import PASSWORD, on_postgresql
from tests.e2e.test_backends import chat_through
from tests.e2e.test_check import token_of, tried
from tests.support.openai import MODEL, OpenAiSimulator
from tests.support.person import Person
from tests.support.waiting import eventually


class Operator:
    def __init__(self, person, sender):
        self.person, self.sender = person, sender

    def alerts(self, fragment=""):
        bodies = (event["content"]["body"] for event in self.person.heard(self.sender))
        return [body for body in bodies if fragment in body]

    async def hears(self, fragment):
        return (await self.person.until(lambda: self.alerts(fragment)))[0]

    @property
    def room(self):
        return self.person.heard(self.sender)[0]["room_id"]


@pytest.fixture
async def operator(rig):
    person, sender = await rig.person("Olga"), rig.register("alerts")
    rig.bridge.config["admin"] = {"invite": [person.id], "user_id": sender, "password": PASSWORD}
    return Operator(person, sender)


async def test_it_hears_once_that_the_operators_key_is_refused_and_of_no_person(rig, operator):
    model = await rig.stack.enter_async_context(OpenAiSimulator())
    model.keys = {key := "the-operators-key"}
    keys = {"type": "openai", "base_url": model.url, "model": MODEL, "api_key": key}
    rig.bridge.config["access"] = {"owners": ["*:localhost"]}
    chat = await chat_through(rig, "local", "!login local", **keys)
    model.keys = {"another"}
    question = await chat.write("my secret")

    assert "check api_key" in await operator.hears("`local` needs you")
    await rig.bridge.stop()
    rig.bridge.log_file.write_text("")
    await rig.bridge.start()
    await eventually(lambda: rig.bridge.logged("turn failed"))
    assert (await rig.bridge.metrics())['dailiao_misconfigured_total{service="local"}'] >= 1
    model.keys = {key}
    await chat.reply_to(question)

    assert len(operator.alerts()) == 2  # With the welcome.
    told = " ".join(operator.alerts())
    assert not any(word in told for word in (key, "my secret", chat.owner.id, chat.visitor.id))


async def test_it_hears_that_a_budget_is_spent(rig, operator):
    rig.bridge.config["backends"]["pouchy"]["budget"] = {"turns": 1}
    await (await rig.chat()).ask("one")
    assert "`pouchy`: 1 of 1 turns" in await operator.hears("A budget is spent")
    ratio = 'dailiao_budget_used_ratio{backend="pouchy",measure="turns"}'
    assert (await rig.bridge.metrics())[ratio] == 1


async def test_it_hears_of_a_full_disk_while_nothing_can_be_stored(rig, operator):
    chat = await rig.chat()
    resource.prlimit(rig.bridge.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    await chat.write("one")
    await operator.hears("its disk is full")


async def test_it_hears_that_the_bot_is_signed_out_and_that_it_then_cannot_start(rig, operator):
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as bot:
        token = token_of(bot)
    rig.bridge.config["matrix"] |= {"password": None, "access_token": token}
    await rig.bridge.start()
    async with Person(rig.homeserver.url, rig.bot, PASSWORD) as bot:
        await bot.call("POST", "/logout/all", {})
        await operator.hears("bot was signed out")
        bot._syncing.cancel()

    await rig.bridge.stop()
    await rig.bridge.spawn()
    assert await rig.bridge.exit_status() == 2
    await operator.hears("has exited")


@on_postgresql
async def test_replicas_share_one_room_which_follows_the_list_of_people(rig, operator):
    await asyncio.gather(rig.bridge.start(), operator.hears("This room hears"))
    successor = await rig.person("Sven")
    rig.bridge.config["admin"]["invite"] = [successor.id]
    await rig.replica()

    await Operator(successor, operator.sender).hears("This room hears")
    assert list(successor.timelines) == [operator.room]
    await successor.until(lambda: operator.person.id not in successor.members(operator.room))
    assert len(successor.heard(operator.sender)) == 1


async def test_check_tries_its_login(rig, operator):
    assert operator.person.id in await tried(rig, "admin room", Verdict.OK)
    rig.bridge.config["admin"]["password"] = "canary"
    assert "refuses admin.password" in await tried(rig, "admin room", Verdict.FAILED)
