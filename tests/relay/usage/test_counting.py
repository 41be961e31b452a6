from dataclasses import replace

import pytest

from bridge.core.limits import DAY, HOUR
from bridge.core.spending import Totals
from tests.relay.rig import ALICE, BOB, TOKEN
from tests.support.openai import Answer, Failure

OPERATORS = ("local", "operator")


def reported(turns):
    return Totals(turns, turns, 100 * turns, 10 * turns)


async def test_a_change_of_key_or_backend_begins_another_row(rig, hosted, chat, ledger):
    await chat.write("one")
    await chat.write("two")
    await rig.command("!login local alices-own-key")
    await chat.write("three")
    await hosted.configure(api_key=None)
    await rig.command("!login local")
    await chat.write("four")
    await rig.command(f"!login pouchy {TOKEN}")
    await chat.write("five")
    assert await ledger() == {
        OPERATORS: reported(2),
        ("local", "owner"): reported(1),
        ("local", "none"): reported(1),
        ("pouchy", "owner"): Totals(turns=1),
    }


async def test_drafts_redrafts_rehearsals_and_sentences_count(rig, hosted, chat, ledger):
    await rig.command("!mode draft")
    await chat.write("one")
    await chat.write("two")
    await rig.command("!try hello")
    await rig.command("let me see things first")
    assert len(hosted.server.ledger) == 4
    assert await ledger() == {OPERATORS: reported(4)}


async def test_a_failed_attempt_counts_only_if_the_model_worked_on_it(rig, hosted, chat, ledger):
    hosted.server.play(*[Failure(503)] * 2)
    await rig.command("!try hello")
    await chat.write("one")
    assert await ledger() == {}
    hosted.server.play(Answer(["Half"], drops_connection=True))
    await rig.advance(HOUR)
    assert chat.answers() == ["one"]
    assert await ledger() == {OPERATORS: replace(reported(1), turns=2)}
    assert "turns 2, tokens at least 110" in await rig.command("!status")


@pytest.mark.parametrize(("remembers_turns", "turns"), [(True, 1), (False, 3)])
async def test_a_repeat_after_a_crash_counts_only_if_it_is_billed(
    rig, chat, ledger, remembers_turns, turns
):
    rig.companion.abilities = replace(rig.companion.abilities, remembers_turns=remembers_turns)
    async with rig.turn_in_flight():
        await chat.write("one")
        await rig.restart()
        await rig.restart()
    assert chat.answers() == ["one"]
    assert await ledger() == {("pouchy", "owner"): Totals(turns=turns)}


async def test_the_ledger_outlives_retention_forgetting_and_leaving(rig, chat, ledger):
    await chat.write("one")
    await rig.command(f"!forget {BOB}")
    await rig.command("!logout")
    async with rig.database.transaction() as tx:
        await tx.upkeep.prune(finished_before=tx.now + 400 * DAY, now=tx.now + 400 * DAY)
        assert await tx.owners.get(ALICE) is None
    assert await ledger() == {("pouchy", "owner"): Totals(turns=1)}


async def test_status_shows_an_owner_this_months_use_in_their_language(rig, chat):
    await chat.write("one")
    shown = "This month on `pouchy`, with your own key: turns 1, tokens unknown, call minutes 0."
    assert shown in await rig.command("!status")
    await rig.command("!lang zh")
    assert "1 轮，词元数量未知" in await rig.command("!status")
    await rig.restart(after=31 * DAY)
    assert "本月尚无用量" in await rig.command("!status")
