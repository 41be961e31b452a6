"""A newcomer who writes only Chinese, and types only what the bot has shown them."""

import re

from tests.e2e.rig import bodies


async def test_from_a_first_word_to_an_approved_draft_and_a_digest(rig):
    await rig.bridge.start()
    owner, visitor = await rig.person("Ai"), await rig.person("Ming")
    control = await rig.control(owner)

    def shown(text):
        return [each for body in control.notices() for each in re.findall(f"`(!{text})`", body)][-1]

    await control.command("你好，这个怎么用？", "第一步")
    english = len(bodies(owner.heard(rig.bot, control.room))) - 1
    await control.command(
        shown("登录 <令牌>").replace("<令牌>", rig.pouchy.issue_token()), "已连接"
    )
    room = await owner.open_room(visitor.id, rig.bot)
    await control.hears(visitor.id)

    await control.command(shown("帮助"), "常用命令")
    await control.command(shown("模式 .*?").split()[0], "先给你过目")
    await control.command(shown("模式 草稿"), "模式：草稿")
    await visitor.say(room, "周六一起吃饭吗？")
    await control.hears("草稿 1")
    assert visitor.heard(rig.bot, room) == []
    await control.command(shown("发送 1"), "正在发送")
    [reply] = await visitor.until(lambda: bodies(visitor.heard(rig.bot, room)))
    assert "AI 伙伴" in reply

    digest = await control.command(shown("摘要"), "消息摘要")
    assert "周六一起吃饭吗？" in digest
    assert "已回复" in digest
    assert not re.search("`![a-z]", "".join(control.notices()[english:]).replace("!lang en", ""))
