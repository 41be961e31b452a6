"""What someone hears who does not know the commands yet."""

import re

import pytest

from bridge.commands.registry import COMMANDS, SECTIONS
from bridge.commands.small_talk import MOST_SMALL_TALK
from tests.relay.rig import SECOND


def explained(text):
    return re.findall(r"^`!(\w+)", text, re.MULTILINE)


async def test_help_leads_with_a_few_commands_and_names_the_topics(rig):
    first, _, topics = (await rig.command("!help")).partition("More, by topic")
    assert explained(first) == ["status", "note", "try", "mode", "pause", "resume", "digest"]
    assert re.findall(r"`!help (\w+)`", topics) == list(SECTIONS)
    await rig.command("!logout")
    assert explained(await rig.command("!help"))[0] == "login"


async def test_each_topic_lists_its_commands_in_either_language(rig):
    assert explained(await rig.command("!help all")) == list(COMMANDS)
    for topic, commands in SECTIONS.items():
        assert explained(await rig.command(f"!help {topic.title()}")) == list(commands)
    topics = re.findall(r"`(!帮助 \w+)`", await rig.command("！帮助"))
    counts = [len(explained(await rig.command(topic))) for topic in topics]
    assert counts == [len(commands) for commands in SECTIONS.values()]


@pytest.mark.parametrize("text", ["!help !logout", "!help logot", "!logout ?", "!logout?"])
async def test_asking_about_a_command_explains_it_and_does_not_run_it(rig, text):
    assert explained(await rig.command(text)) == ["logout"]
    assert "Answering is on" in await rig.command("!status")


async def test_a_question_mark_sends_no_draft_but_does_not_hinder_a_stop(rig, chat):
    await rig.command("!lang en")
    await rig.command("!mode draft")
    await chat.write("one")
    assert explained(await rig.command("！发送？")) == ["send"]
    assert chat.answers() == []
    assert "are paused" in await rig.command("!pause?")
    assert "are paused" in await rig.command("!status?")


@pytest.mark.parametrize("text", ["!logout bob", "logout", "！注销小明"])
async def test_less_than_a_whole_logout_erases_nothing(rig, text):
    await rig.command("!lang en")
    assert "logout" in explained(await rig.command(text))
    assert "Answering is on" in await rig.command("!status")


@pytest.mark.parametrize("text", ["help", "Help!", "/help", "?"])
async def test_help_needs_no_sign(rig, text):
    assert await rig.command(text) == await rig.command("!help")


@pytest.mark.parametrize("text", ["hello", "help", "status", "！你好"])
async def test_talk_is_answered_each_time_but_another_bot_runs_dry(rig, text):
    await rig.command("!lang en")
    answers = [await rig.command(text) for _ in range(MOST_SMALL_TALK + 2)]
    assert [bool(each) for each in answers] == [True] * MOST_SMALL_TALK + [False] * 2
    assert "I always answer a command" in answers[MOST_SMALL_TALK - 1]
    assert "are paused" in await rig.command("stop")
    await rig.command("!status")
    assert await rig.command(text)


async def test_talk_is_answered_again_after_a_rest(rig):
    while await rig.command("hello"):
        pass
    await rig.advance(300 * SECOND)
    assert await rig.command("hello")
