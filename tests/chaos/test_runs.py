"""Short runs, with the harness and the checker of `make chaos`."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.chaos import faults, report
from tests.chaos.checker import check
from tests.chaos.launcher import STEPS, TRIGGER
from tests.chaos.manner import BRISK
from tests.chaos.owner import NOES
from tests.chaos.rig import open_rig, until
from tests.chaos.run import ask_everywhere, conclude, plan, weather
from tests.chaos.script import Script
from tests.chaos.servers import Servers, synapse, two_synapses
from tests.support.proxy import error
from tests.support.waiting import eventually

FOUR_KINDS = 4
QUICK = 0.2
CALM = replace(BRISK, asking_share=0)
MARGIN_UNDER_LOAD = 10
"""Beside other tests, Synapse may take seconds over a reply that was sent in time."""


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with synapse(tmp_path_factory.mktemp("synapse")) as homeserver:
        yield Servers(homeserver)


async def test_faults_and_noes_leave_every_count_at_zero(tmp_path, postgres):
    """But for the two slowest. A restore would also excuse most of so short a run."""
    kinds = [kind for kind in faults.SHARES if kind not in (faults.FAR_RESTART, faults.RESTORE)]
    steps = plan(1, 2 * FOUR_KINDS, 100, kinds, NOES)
    with two_synapses(tmp_path / "synapse") as (near, far):
        servers = Servers(near, far, postgres)
        async with open_rig(tmp_path, servers, Script(1, QUICK), 2 * FOUR_KINDS) as rig:
            outcome = await weather(rig, steps, BRISK, MARGIN_UNDER_LOAD)

    assert outcome.verdict.wrongs.found() == {}
    assert sorted(kind for kind, _ in outcome.struck) == sorted(kinds)
    assert outcome.verdict.seen["drafts sent"]
    assert outcome.verdict.seen["notes that a visitor was told"]
    assert re.search(rf"^messages +{rig.written.total()}$", report.summary(outcome), re.MULTILINE)
    marks = ElementTree.fromstring(report.chart(outcome)).findall("{*}rect[@x]")
    assert len(marks) == len(kinds)


async def test_faults_strike_though_the_planned_messages_have_run_out(tmp_path, servers):
    """The fourth of each kind is for a request that a warm, plain conversation never makes."""
    late = [faults.POUCHY_429, faults.SYNAPSE_429] * 4
    async with open_rig(tmp_path, servers, Script(1, 0), 1) as rig:
        await rig.write(rig.conversations[0])
        await rig.settle()
        outcome = await weather(rig, late, CALM)

    assert sorted(kind for kind, _ in outcome.struck) == sorted(late)
    assert outcome.verdict.wrongs.found() == {}


async def test_the_checker_catches_a_bridge_without_its_dedupe(tmp_path, servers):
    async with open_rig(tmp_path, servers, Script(1, QUICK), 1, patch="no-dedupe") as rig:
        reply = f"{rig.conversations[0].room}/send/"
        rig.gateway.on(reply, error(504, "M_UNKNOWN"), after_effect=True)
        outcome = await weather(rig, [faults.POUCHY_LOST, 0], CALM)

    assert outcome.verdict.wrongs.found() == {"answered_twice": [(0, 1)], "billed_twice": [(0, 1)]}


async def test_a_crash_at_each_step_of_the_flow_changes_nothing(tmp_path, servers):
    trigger = tmp_path / TRIGGER
    async with open_rig(tmp_path, servers, Script(1, 0), FOUR_KINDS, patch="crashes") as rig:
        for round, step in enumerate(STEPS):
            trigger.write_text(step)
            for place in range(round, round + FOUR_KINDS):
                await rig.write(rig.conversations[place % FOUR_KINDS])
            await eventually(lambda: not trigger.exists())
            await rig.settle()
        await ask_everywhere(rig)
        outcome = await conclude(rig)

    assert len(rig.bridge.logged("crashed")) == len(STEPS)
    assert outcome.verdict.wrongs.found() == {}
    assert outcome.verdict.billed_again_after_expiry == []


async def test_synapses_default_rate_limits_and_sync_cache_change_nothing(tmp_path):
    with synapse(tmp_path / "synapse", as_shipped=True) as homeserver:
        async with open_rig(tmp_path, Servers(homeserver), Script(1, 0), FOUR_KINDS) as rig:
            for conversation in rig.conversations:
                await rig.write(conversation)

            async def is_limited():
                refusals = rig.bridge.logged("sending is rate limited")
                if (
                    not refusals and len(rig.script.asked) == rig.written.total()
                ):  # Each needs a reply of its own.
                    await rig.write(rig.conversations[0])
                return refusals

            await until(is_limited)
            await rig.bridge.kill()
            await rig.bridge.spawn()
            await rig.settle()
            verdict = check(await rig.testify())

    assert rig.gateway.statuses[429]
    assert verdict.wrongs.found() == {}
    assert len(verdict.answered_at) == rig.written.total()
