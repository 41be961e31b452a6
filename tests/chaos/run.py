"""A run: who writes when, and which fault comes after which message, all drawn from one seed."""

import asyncio
import random
import time
from dataclasses import dataclass

from tests.chaos.checker import Verdict, check
from tests.chaos.evidence import Evidence
from tests.chaos.faults import SHARES, Faults
from tests.chaos.rig import PATIENCE

_BURSTS = (1, 1, 2, 3, 5)
_WRITERS = 3
_STORMY_SHARE = 0.95
"""The last messages are left for the last faults to strike. More follow if they are too few."""


@dataclass(frozen=True)
class Outcome:
    evidence: Evidence
    verdict: Verdict
    struck: list


def some_faults(count, kinds):
    """So many of these kinds, in their shares, with each kind once before any comes twice."""
    ranked = sorted((nth / SHARES[kind], kind) for kind in kinds for nth in range(count))
    return [kind for _, kind in ranked[:count]]


def plan(seed, conversations, messages, faults):
    """In order: a conversation's number for each message, and a name for each fault."""
    dice, steps = random.Random(seed), []
    while len(steps) < messages:
        steps += [dice.randrange(conversations)] * dice.choice(_BURSTS)
    del steps[messages:]
    shuffled = dice.sample(faults, len(faults))
    for place, kind in reversed(list(enumerate(shuffled))):
        steps.insert(int((place + dice.random()) / len(faults) * messages * _STORMY_SHARE), kind)
    return steps


async def weather(rig, steps, per_second):
    faults = Faults(rig)
    async with asyncio.TaskGroup() as tasks:
        lurking = tasks.create_task(faults.lurk())
        await _take_steps(rig, faults, steps, per_second)
        await rig.settle()
        await _write_until_all_have_struck(rig, faults)
        outcome = await conclude(rig, faults.struck)
        lurking.cancel()
    return outcome


async def _take_steps(rig, faults, steps, per_second):
    """Faults overlap each other and the writing. Only two of one kind wait for each other."""
    writers, latest = asyncio.Semaphore(_WRITERS), {}

    async def write(conversation):
        await rig.write(conversation)
        writers.release()

    async with asyncio.TaskGroup() as tasks:
        for step in steps:
            if step in SHARES:
                if step in latest:
                    await latest[step]
                latest[step] = tasks.create_task(faults.inflict(step))
            else:
                await asyncio.gather(writers.acquire(), asyncio.sleep(1 / per_second))
                tasks.create_task(write(rig.conversations[step]))


async def _write_until_all_have_struck(rig, faults):
    """A plan fixes the messages but not the requests: on a slow machine, more share each turn.

    It gives up when nothing has struck for a long time, so that the checker can say what is wrong.
    """
    began = time.time()
    faults.aim_at_every_turn()
    while not faults.have_all_struck:
        if time.time() > max([began, *(at for _, at in faults.struck)]) + PATIENCE:
            return
        await _ask_everywhere(rig)


async def _ask_everywhere(rig):
    for conversation in rig.conversations:
        await rig.write(conversation)
    await rig.settle()


async def conclude(rig, struck=()):
    """One more message in each room: once that is answered, nothing before it is still due."""
    await _ask_everywhere(rig)
    evidence = await rig.testify()
    verdict = check(evidence)
    assert len(verdict.asked_at) == rig.written.total(), "the checker has missed messages"
    return Outcome(evidence, verdict, list(struck))
