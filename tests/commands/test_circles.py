import pytest

from bridge.commands import circles
from tests.commands.note_rig import heard, kept
from tests.relay.rig import ALICE, BOB, CAROL


async def circles_of(rig):
    async with rig.database.transaction() as tx:
        return (await tx.owners.get(ALICE)).rules.circles


async def test_a_circles_notes_follow_its_members(rig):
    bob, carol = await rig.chat(BOB), await rig.chat(CAROL)
    await rig.command("!circle Clients add bob")
    assert f"the circle clients ({BOB})" in await rig.command("!note for CLIENTS: rates")
    assert (await heard(bob), await heard(carol)) == (["rates"], [])
    assert "may all hear: 1" in await rig.command("!circle clients add carol")
    assert "may still remember" in await rig.command("!circle clients remove Bob")
    assert (await heard(bob), await heard(carol)) == ([], ["rates"])
    assert f"clients (1) {CAROL}" in await rig.command("!circle")


async def test_a_change_is_read_as_people_write_it(rig, chat):
    await (await rig.chat(CAROL)).change(names={CAROL: "Carol Ann"})
    for command, name, members in (
        ("!circle family ADD bob carol", "family", {BOB, CAROL}),
        ("!circle `close friends` add Carol Ann", "close friends", {CAROL}),
        (f"!circle vip add: {CAROL}, @New:hs", "vip", {CAROL, "@new:hs"}),
        ("！圈子新加坡客户添加bob、carol", "新加坡客户", {BOB, CAROL}),
        ("！圈子新加坡客户移除bob", "新加坡客户", {CAROL}),
        ("!圈子家人加bob", "家人", {BOB}),
    ):
        await rig.command(command)
        assert (await circles_of(rig))[name] == members, command


async def test_a_change_that_is_in_doubt_changes_nothing(rig, chat):
    await rig.command("!circle clients add bob")
    for words, cause in {
        "everyone add bob": "cannot be a number",
        "所有人 add bob": "cannot be a number",
        "@bob:hs add bob": "cannot be a number",
        "add bob": "like this",
        "clients add": "like this",
        "clients add everyone": "holds people",
        "vip add clients": "holds people",
        "clients add bob dave": "“dave”",
        f"clients remove bob {CAROL}": f"does not have {CAROL}",
        "client remove bob": "no circle of that name",
    }.items():
        assert cause in await rig.command(f"!circle {words}"), words
    assert await circles_of(rig) == {"clients": {BOB}}


async def test_an_emptied_circle_stays_while_a_note_names_it(rig, chat):
    await chat.change(names={BOB: "clients"})
    await rig.command(f"!circle clients add {CAROL}")
    await rig.command("!note for clients: rates")
    await rig.command("!circle clients remove everyone")
    assert "Nobody is in the circle" in await rig.command("!note for clients: more")
    assert len(await kept(rig)) == 1
    await rig.command("!unnote 1")
    assert await circles_of(rig) == {}


@pytest.mark.parametrize(
    ("limit", "name"), [("MAX_CIRCLES", "b"), ("MAX_MEMBERS", "a"), ("MAX_MEMBERS_IN_ALL", "b")]
)
async def test_a_circle_past_a_limit_is_refused(rig, monkeypatch, limit, name):
    monkeypatch.setattr(circles, limit, 1)
    await rig.command(f"!circle a add {BOB}")
    assert "changed nothing" in await rig.command(f"!circle {name} add {CAROL}")
    assert await circles_of(rig) == {"a": {BOB}}
