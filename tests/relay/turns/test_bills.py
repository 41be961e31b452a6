"""Each request that may be billed is counted, and a turn gets three of them."""

from dataclasses import replace

import pytest

from bridge.companions.errors import Unavailable
from bridge.core.limits import HOUR


def failing(*, may_be_billed):
    def script(_text):
        error = Unavailable("the stream broke off")
        error.may_be_billed = may_be_billed
        raise error

    return script


def attempts(rig):
    return sum(map(len, rig.companion.turns.values()))


@pytest.fixture
def plain_model(rig):
    rig.companion.abilities = replace(rig.companion.abilities, remembers_turns=False)


async def test_a_stream_that_always_breaks_is_tried_three_times(rig, chat, plain_model):
    rig.companion.script = failing(may_be_billed=True)
    await chat.write("one")
    await rig.advance(HOUR)
    assert attempts(rig) == 3
    assert rig.notices("failed to answer")
    assert "24 hours: 3 of" in await rig.command("!status")


async def test_a_refused_connection_costs_nothing(rig, chat, plain_model):
    echo, rig.companion.script = rig.companion.script, failing(may_be_billed=False)
    await chat.write("one")
    await rig.advance(HOUR / 12)
    rig.companion.script = echo
    await rig.advance(HOUR / 12)
    assert attempts(rig) > 3
    assert chat.answers() == ["one"]
    assert "24 hours: 1 of" in await rig.command("!status")


@pytest.mark.parametrize(("remembers_turns", "answers"), [(False, []), (True, ["one"])])
async def test_an_attempt_that_a_crash_cut_short_counts_unless_the_backend_remembers_it(
    rig, chat, remembers_turns, answers
):
    rig.companion.abilities = replace(rig.companion.abilities, remembers_turns=remembers_turns)
    async with rig.turn_in_flight():
        await chat.write("one")
        for _ in range(5):
            await rig.restart()
    assert chat.answers() == answers
    assert attempts(rig) == (6 if remembers_turns else 3)


async def test_a_billed_repeat_stays_within_the_daily_limit(rig, chat, plain_model):
    await rig.reconfigure(limits={"turns_per_owner_per_day": 4})
    rig.companion.script = failing(may_be_billed=True)
    for text in ("one", "two", "three"):
        await chat.write(text)
        await rig.advance(HOUR)
    assert attempts(rig) == 4
    assert rig.notices("daily limit")
