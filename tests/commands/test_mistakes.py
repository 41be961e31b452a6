import re

import pytest

from bridge.commands.registry import COMMANDS

BAD_ARGUMENTS = [
    *("!mode sometimes", "!mode away 10", "!mode draft nobody", "!takeover 2", "!recap maybe"),
    *("!pause a while", "!resume nobody", "!hours 25:00-26:00", "!hours someday"),
    *("!timezone Atlantis", "!away", "!away until yesterday", "!allow", "!block nobody"),
    *("!audience some", "!digest soon", "!forget", "!say hello", "!say 1", "!lang xx"),
    "!label " + "x" * 99,
]


async def test_a_bad_argument_gets_an_example_and_changes_nothing(rig, chat):
    status = await rig.command("!status")
    for text in BAD_ARGUMENTS:
        example = rf"`{text.split()[0]} [^`]+`|`@bob:example.org`"
        assert re.search(example, await rig.command(text)), text
    assert await rig.command("!status") == status


async def test_a_grace_period_without_its_unit_gets_the_commands_own_example(rig):
    assert "`!mode away 10m`" in await rig.command("!mode away 10")


async def test_a_mistyped_command_gets_the_nearest_and_is_not_run(rig):
    for typed, meant in [("puase", "pause"), ("diget", "digest"), ("unblock", "unlist")]:
        assert f"Did you mean `!{meant}`" in await rig.command(f"!{typed}")
    assert "paused" not in await rig.command("!status")


@pytest.mark.parametrize("typed", ["unpause", "取消暂停", "解除暂停"])
async def test_the_opposite_of_a_pause_is_not_pointed_to_a_pause(rig, typed):
    await rig.command("!lang en")
    assert "Did you mean `!resume`" in await rig.command(f"!{typed}")


async def test_every_owners_command_asks_a_newcomer_to_log_in(rig):
    await rig.command("!logout")
    for name in sorted(COMMANDS.keys() - {"help", "login", "lang", "pair", "unlink"}):
        words = "1 hello" if name == "say" else "on"
        assert "`!login" in await rig.command(f"!{name} {words}"), name


async def test_the_language_holds_for_answers_notices_and_the_label(rig, chat):
    await rig.command("!lang zh")
    await chat.write("hi")
    await rig.command("!mode watch")
    await chat.write("hi")
    for text in (chat.replies()[0].body, *rig.notices()[-2:]):
        assert re.search("[\u4e00-\u9fff]", text)


async def test_modes_and_zones_have_chinese_names_too(rig):
    assert "Mode: draft" in await rig.command("！mode 草稿")
    assert "Asia/Shanghai" in await rig.command("！timezone 北京")


async def test_the_status_shows_the_lesser_settings_that_were_changed(rig):
    usual = await rig.command("!status")
    for command in ("!takeover 2h", "!recap on", "!label helper", "!digest 08:00"):
        await rig.command(command)
    status = await rig.command("!status")
    for fragment in ("for 2h", "Recap is on", "🤖 helper:", "daily at 08:00"):
        assert fragment in status
        assert fragment not in usual
