import pytest

from bridge import troubles
from bridge.admin.budgets import look_at_budgets
from bridge.core.conversations import Owner
from bridge.core.limits import DAY, HOUR
from bridge.core.spending import Payer, Spender, Totals
from bridge.relay.budgets import Spending, budgets
from tests.relay.rig import ALICE, BOB, BOT, CAROL
from tests.support.openai import Answer, Failure

NEAR, REACHED = "A limit is near", "A limit is reached"
DAN, EVE, FAY = "@dan:hs", "@eve:hs", "@fay:hs"


async def write(chat, count):
    for number in range(count):
        await chat.write(str(number))


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"budget": {"turns": 5}}, "monthly budget was spent"),
        ({"budget": {"tokens": 550}, "api_key": None}, "monthly budget was spent"),
        ({"limits": {"tokens_per_owner_per_month": 550}}, "your monthly limit was reached"),
        (
            {"limits": {"owners": [{"id": ALICE, "turns_per_owner_per_month": 5}]}},
            "your monthly limit was reached",
        ),
    ],
)
async def test_an_owner_hears_once_at_80_percent_and_once_when_all_spending_stops(
    rig, hosted, chat, keys, why
):
    await hosted.configure(**keys)
    heard = []
    for number in range(7):
        await chat.write(str(number))
        heard.append((len(rig.notices(NEAR)), len(rig.notices(REACHED))))
        if number == 5:
            await rig.restart()
    assert heard == [(0, 0)] * 3 + [(1, 0)] + [(1, 1)] * 3
    assert chat.answers() == list("01234")
    assert len(rig.notices("Messages are left to you until the month ends")) == 1
    assert why in await rig.command(f"!why {BOB}")
    for text in ("!try hello", "let me see things first"):
        assert "a limit is reached" in await rig.command(text)
    assert len(hosted.server.ledger) == 5


async def test_it_lifts_with_a_raised_limit_and_with_the_new_month(rig, hosted, chat):
    await hosted.configure(budget={"turns": 1})
    await write(chat, 2)
    await hosted.configure(budget={"turns": 2})
    await write(chat, 2)
    assert "`local`: 2 of 2 turns used" in await rig.command("!status")
    await rig.restart(after=27 * DAY)
    await write(chat, 3)
    assert chat.answers() == ["0", "0", "0", "1"]
    assert len(rig.notices(REACHED)) == 3


@pytest.mark.parametrize(
    ("keys", "answers"),
    [
        ({}, 4),
        ({"budget": {"turns": 2, "includes_own_keys": True}}, 2),
        ({"api_key": None}, 2),
        ({"headers": {"X-Key": "the-operators"}}, 2),
    ],
)
async def test_an_own_key_is_outside_the_budget_only_if_it_replaces_the_operators(
    rig, hosted, chat, keys, answers
):
    await hosted.configure(**{"budget": {"turns": 2}} | keys)
    await write(chat, 1)
    await rig.command("!login local alices-own-key")
    await write(chat, 3)
    async with rig.database.transaction() as tx:
        found = await budgets(tx, rig.config)
    assert len(chat.answers()) == answers
    assert found == [Spending("local", "turns", "2026-01", 1 if answers == 4 else 2, 2)]


async def test_all_who_share_a_budget_spend_it_and_hear_of_it(rig, hosted, chat):
    await hosted.configure(budget={"turns": 10})
    others = [Owner(DAN, "local", ""), Owner(EVE, "local", "own-key"), Owner(FAY, "pouchy", "key")]
    rooms = [rig.add_room(f"!{owner.id}", BOT, owner.id) for owner in others]
    for room, owner in zip(rooms, others, strict=True):
        await rig.say(room, owner.id, "!help")
    async with rig.database.transaction() as tx:
        for owner in others:
            await tx.owners.enrol(owner)
        await tx.ledger.add("2026-01", Spender(DAN, "local", Payer.OPERATOR), Totals(turns=9))
    await write(chat, 2)
    assert chat.answers() == ["0"]
    heard = [sum(REACHED in each.body for each in room.from_the_bridge()) for room in rooms]
    assert heard == [1, 0, 0]


async def test_the_last_turn_of_a_budget_is_tried_again_only_while_it_is_unspent(rig, hosted, chat):
    await hosted.configure(budget={"turns": 1})
    hosted.server.play(Failure(503), Answer(["Half"], drops_connection=True))
    await chat.write("one")
    await rig.advance(HOUR)
    assert (len(hosted.server.ledger), chat.answers()) == (2, [])
    assert rig.notices("monthly budget is spent")


async def test_what_costs_nothing_is_still_sent(rig, chat):
    await rig.reconfigure(limits={"turns_per_owner_per_month": 1})
    await rig.command("!mode draft")
    await chat.write("one")
    await rig.react(rig.drafts()[0], "👍")
    await rig.command("!mode auto")
    await chat.write("!stop")
    assert len(chat.replies()) == 2


@pytest.mark.parametrize(("named", "limit", "answers"), [(ALICE, 1, 1), (CAROL, 500, 2)])
async def test_one_owner_can_have_another_daily_limit(rig, chat, named, limit, answers):
    await rig.reconfigure(limits={"owners": [{"id": named, "turns_per_owner_per_day": 1}]})
    await write(chat, 2)
    assert len(chat.answers()) == answers
    assert f"24 hours: {answers} of {limit}." in await rig.command("!status")
    assert ("requests a day" in await rig.command("!try hello")) == (named == ALICE)


async def test_the_operator_is_to_hear_at_80_percent_and_when_it_is_spent(
    rig, hosted, chat, monkeypatch
):
    monkeypatch.setattr(troubles, "UNTOLD", {})
    await hosted.configure(budget={"turns": 5})
    counts = []
    for _ in range(6):
        await chat.write("hello")
        await look_at_budgets(rig.config, rig.database)
        counts.append(len(troubles.UNTOLD))
    assert counts == [0, 0, 0, 1, 2, 2]
    assert "nearly spent" in next(iter(troubles.UNTOLD.values())).phrase.plain()
