"""The commands in Chinese, and the language that follows the person."""

import re

import pytest

from bridge.commands.registry import COMMANDS
from bridge.core.languages import language_shown_by
from bridge.core.stops import asks_to_stop
from bridge.core.syntax import is_conversation_command, parse_command
from bridge.core.tokens import Keys
from bridge.core.vocabulary import CHINESE_NAMES, COMMAND_CALLED
from bridge.texts import catalogue
from tests.relay.rig import SECOND, TOKEN


def is_chinese(text):
    return len(re.findall("[\u4e00-\u9fff]", text)) > len(re.findall("[a-z]+", text))


def test_every_command_has_chinese_names_of_its_own():
    assert CHINESE_NAMES.keys() == COMMANDS.keys()
    assert len(COMMAND_CALLED) == len(COMMANDS) + sum(map(len, CHINESE_NAMES.values()))


@pytest.mark.parametrize("form", ["!{} 1", "！{}　1", "`！{}` 1", "dailiao：！{}：1"])
def test_a_chinese_name_is_read_as_the_english_one(form):
    for chinese, name in COMMAND_CALLED.items():
        if not chinese.isascii():
            invocation = parse_command(form.format(chinese))
            assert (invocation.name, invocation.words) == (name.replace("pause", "stop"), ["1"])


@pytest.mark.parametrize(
    ("text", "name", "rest"),
    [
        ("！发送3", "send", "3"),
        ("！设定我出差到周一。", "persona", "我出差到周一。"),
        ("！状态？", "status", ""),
        ("！解除关联", "unlink", ""),
        ("！关联", "link", ""),
        ("！关闭语音", "voice", "off"),
    ],
)
def test_no_space_need_follow_a_chinese_name(text, name, rest):
    assert (parse_command(text).name, parse_command(text).rest) == (name, rest)


@pytest.mark.parametrize("text", ["！开心", "！关于明天", "！停车场见", "太好了！继续"])
def test_talk_that_begins_like_a_command_is_none(text):
    assert parse_command(text) is None


@pytest.mark.parametrize("form", ["!{} local s3cret", "！{}local s3cret", "！{}：s3cret"])
def test_a_key_after_a_chinese_login_is_scrubbed(form):
    for name in CHINESE_NAMES["login"]:
        assert "s3cret" not in Keys(["local"]).scrub(form.format(name))


@pytest.mark.parametrize("text", ["我登录不了", "好了！登录 12306 看看", "登录 12306 买票"])
def test_talk_of_logging_in_is_left_whole(text):
    assert Keys(["local"]).scrub(text) == text


def test_each_name_for_stopping_stops_in_a_chat_and_without_its_sign():
    for name in (*CHINESE_NAMES["off"], *CHINESE_NAMES["stop"], *CHINESE_NAMES["pause"]):
        assert asks_to_stop(name), name
        assert is_conversation_command(f"！{name}", from_owner=True)
        assert not is_conversation_command(f"！{name}", from_owner=False)


def test_chinese_texts_show_commands_that_can_be_typed_in_chinese():
    shown = {each for text in catalogue("zh").values() for each in re.findall("`(![^$`]+)`", text)}
    assert {each for each in shown if not parse_command(each).is_chinese} == {"!lang en"}


async def test_the_fixed_words_are_understood_in_chinese(rig):
    await rig.command("！时区 北京")
    for typed, answer in [
        ("！模式 离开 10分钟", "10 ?分钟"),
        ("！模式草稿", "模式：草稿"),
        ("！模式 旁观模式", "模式：旁观"),
        ("！时段 全天", "不限"),
        ("！回复对象 允许名单", "仅限"),
        ("！前情提要 开", "已开启"),
        ("！标识 默认", "AI 伙伴"),
        ("！语言 英文", "English"),
    ]:
        assert re.search(answer, await rig.command(typed)), typed


async def test_a_login_in_chinese_is_deleted_and_never_stored(rig):
    await rig.command("！注销")
    answer = await rig.command(f"！登录{TOKEN}")
    assert "✅" in answer
    assert "删除" in answer
    assert "！登录" not in await rig.stored()


async def test_a_chat_is_paused_and_resumed_in_chinese(rig, any_chat):
    await any_chat.owner_writes("！关闭")
    await any_chat.write("one")
    await any_chat.owner_writes("！恢复")
    await any_chat.write("two")
    assert any_chat.answers() == ["two"]


async def test_another_chinese_command_in_a_chat_is_not_run(rig, chat):
    await chat.owner_writes("！注销")
    assert rig.notices("`!注销` 我没有执行")
    assert "回复已开启" in await rig.command("！状态")


async def test_a_visitors_chinese_command_is_talk(rig, chat):
    await chat.write("！关闭")
    assert chat.answers() == ["！关闭"]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("你好", "zh"),
        ("怎么用 Pouchy？", "zh"),
        ("！帮助", "zh"),
        ("！帮组", "zh"),
        ("help", "en"),
        ("how does this work?", "en"),
        ("why did you answer 王小明 today?", "en"),
        *(("ok", None), ("stop", None), ("!status", None), ("!block 王小明", None)),
        *(("使い方を教えて", None), ("👍", None), ("https://example.org/a b", None)),
    ],
)
def test_only_a_clear_text_shows_a_language(text, language):
    assert language_shown_by(text) == language


async def test_the_language_follows_a_newcomer_until_they_choose(rig):
    await rig.command("!logout")
    assert is_chinese(await rig.command("你好，这是什么？"))
    assert is_chinese(await rig.command("!help"))
    assert not is_chinese(await rig.command("what is this?"))
    assert is_chinese(await rig.command("！帮助"))
    await rig.command("!lang en")
    await rig.restart()
    assert not is_chinese(await rig.command("！帮助"))


async def test_a_reply_to_a_draft_leaves_the_language_alone(rig, chat):
    await rig.command("!mode draft")
    await chat.write("你好")
    await rig.reply(rig.drafts()[0], "我晚点回你")
    assert "Mode: draft" in await rig.command("!status")


@pytest.mark.parametrize(
    ("typed", "meant"), [("！帮组", "帮助"), ("！状况", "状态"), ("！退出", "注销")]
)
async def test_a_mistyped_chinese_command_gets_the_nearest(rig, typed, meant):
    assert f"你是想用 `!{meant}` 吗" in await rig.command(typed)


async def test_a_chinese_pause_can_begin_later_as_an_english_one_can(rig, chat):
    await rig.command("！时区 北京")
    await rig.command("！暂停明天全天")
    await chat.write("today")
    await rig.advance(6 * 3600 * SECOND)
    await chat.write("tomorrow")
    assert chat.answers() == ["today"]


@pytest.mark.parametrize("text", ["！暂停一下", "！暂停，我明天再看", "！暂停 不认识的人"])
async def test_a_chinese_pause_that_names_no_time_is_never_refused(rig, text):
    assert "所有回复已暂停" in await rig.command(text)


@pytest.mark.parametrize("text", ["！停止 明天全天", "！暂停 周一", "！暂停到8点", "！摘要 8点"])
async def test_a_question_about_a_time_offers_commands_in_chinese(rig, text):
    await rig.command("！时区 北京")
    answer = await rig.command(text)
    offered = re.findall("`(!(?:暂停|摘要)[^`]+)`", answer)
    assert not re.search("![a-z]", answer)
    await rig.command("！恢复")
    assert "Asia/Shanghai" in await rig.command(offered[-1])
