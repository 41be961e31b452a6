"""A run: who writes when, and which fault comes after which message, all drawn from one seed."""

import asyncio
import random
import time
from dataclasses import dataclass
from itertools import cycle, islice

from tests.chaos.checker import MARGIN, Verdict, check
from tests.chaos.evidence import Evidence
from tests.chaos.faults import SHARES, Faults
from tests.chaos.owner import NOES
from tests.chaos.rig import PATIENCE, until

_BURSTS = (1, 1, 2, 3, 5)
_WRITERS = 3
_ONE_DRAFTED_IN = 5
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


def some_noes(count):
    return list(islice(cycle(NOES), count))


def plan(seed, conversations, messages, *interruptions):
    """In order: a conversation's number for each message, and a name for each fault or no."""
    dice, steps = random.Random(seed), []
    while len(steps) < messages:
        steps += [dice.randrange(conversations)] * dice.choice(_BURSTS)
    del steps[messages:]
    placed = [
        (int((place + dice.random()) / len(kinds) * messages * _STORMY_SHARE), kind)
        for kinds in interruptions
        for place, kind in enumerate(dice.sample(kinds, len(kinds)))
    ]
    for place, kind in sorted(placed, reverse=True):
        steps.insert(place, kind)
    return steps


async def weather(rig, steps, manner, margin=MARGIN):
    faults, owners = Faults(rig, manner.pauses), rig.owners.values()
    await asyncio.gather(*(_prepare(rig, owner) for owner in owners))
    rig.script.asking_share = manner.asking_share
    async with asyncio.TaskGroup() as tasks:
        beside = [faults.lurk(), *(owner.attend(manner) for owner in owners)]
        beside = [tasks.create_task(each) for each in beside]
        await _take_steps(rig, faults, steps, manner)
        await _finish(rig, faults)
        for task in beside:
            task.cancel()
    return await conclude(rig, faults.struck, margin)


async def _prepare(rig, owner):
    await owner.write_notes()
    for conversation in owner.conversations:
        if (conversation.number + 1) % _ONE_DRAFTED_IN == 0:
            rig.script.drafted.add(conversation.number)
            await owner.command(f"!mode draft {conversation.visitor}", "^Mode for")
    await owner.catch_up()


async def _take_steps(rig, faults, steps, manner):
    """Faults overlap each other and the writing. Only two of one kind wait for each other.

    A no is for the chat of the last message, whose reply is then on its way.
    """
    writers, latest, conversation = asyncio.Semaphore(_WRITERS), {}, rig.conversations[0]

    async def write(conversation):
        await rig.write(conversation)
        writers.release()

    async with asyncio.TaskGroup() as tasks:
        for step in steps:
            if step in SHARES:
                if step in latest:
                    await latest[step]
                latest[step] = tasks.create_task(faults.inflict(step))
            elif step in NOES:
                rig.owners[conversation.owner].say_no(step, conversation)
            else:
                await asyncio.gather(writers.acquire(), asyncio.sleep(1 / manner.per_second))
                tasks.create_task(write(conversation := rig.conversations[step]))


async def _finish(rig, faults):
    """One more message in each room: once that is answered, nothing before it is still due.

    A plan fixes the messages but not the requests, so that is repeated until each fault has struck.
    It gives up when nothing has struck for a long time, so that the checker can say what is wrong.
    """
    began, owners = time.time(), rig.owners.values()
    await _until_idle(owners)
    rig.script.asking_share = 0
    for owner in owners:
        owner.is_closing = True
    while time.time() < max([began, *(at for _, at in faults.struck)]) + PATIENCE:
        await _until_idle(owners)
        faults.aim_at_every_turn()
        if await ask_everywhere(rig) and faults.have_all_struck:
            break
    await _until_idle(owners)


async def _until_idle(owners):
    async def is_idle():
        return all(owner.is_idle for owner in owners)

    await asyncio.gather(*(owner.catch_up() for owner in owners))
    await until(is_idle)


async def ask_everywhere(rig):
    """False if an owner had to link again meanwhile."""

    def recoveries():
        return sum(owner.recoveries for owner in rig.owners.values())

    before = recoveries()
    for conversation in rig.conversations:
        await rig.write(conversation, with_new_key=bool(rig.restores))
    await rig.settle(unless=lambda: recoveries() > before)
    return recoveries() == before


async def conclude(rig, struck=(), margin=MARGIN):
    evidence = await rig.testify()
    verdict = check(evidence, margin)
    assert len(verdict.asked_at) == rig.written.total(), "the checker has missed messages"
    return Outcome(evidence, verdict, list(struck))
