import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from bridge.core.lanes import ConversationLane
from bridge.core.limits import DAY
from bridge.matrix.errors import Unreachable
from bridge.relay.lanes import Lanes
from tests.support.waiting import PATIENCE

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ONE, OTHER = ConversationLane(1), ConversationLane(2)


class Steps:
    """Each step lasts until the test gives it an outcome."""

    def __init__(self):
        self.lanes = Lanes(self._step, lambda: NOW)
        self._begun = asyncio.Queue()
        self.running = asyncio.create_task(self.lanes.run())

    async def _step(self, work, woken):
        outcome = asyncio.Future()
        self._begun.put_nowait((work, woken, outcome))
        return await outcome

    async def next(self, expected):
        work, self.woken, outcome = await asyncio.wait_for(self._begun.get(), PATIENCE)
        assert work == expected
        return outcome

    async def assert_none_is_due(self):
        """Another lane goes round several times, which any step that was due would interrupt."""
        self.lanes.wake(OTHER)
        for due in (NOW, NOW, NOW, None):
            (await self.next(OTHER)).set_result(due)


@pytest.fixture
async def steps():
    steps = Steps()
    steps.lanes.wake(ONE)
    yield steps
    steps.running.cancel()
    await asyncio.wait([steps.running])
    assert steps.running.cancelled()


async def test_a_busy_lane_gets_no_second_worker_and_delays_no_other(steps):
    await steps.next(ONE)
    steps.lanes.wake(ONE)
    await steps.assert_none_is_due()


async def test_wakes_during_a_step_reach_it_and_bring_one_more(steps):
    outcome = await steps.next(ONE)
    assert not steps.woken.is_set()
    steps.lanes.wake(ONE)
    steps.lanes.wake(ONE)
    assert steps.woken.is_set()
    outcome.set_result(None)
    (await steps.next(ONE)).set_result(None)
    await steps.assert_none_is_due()


@pytest.mark.parametrize("due", [None, NOW + DAY], ids=["finished", "resting"])
async def test_a_quiet_lane_steps_again_when_woken(steps, due):
    (await steps.next(ONE)).set_result(due)
    await steps.assert_none_is_due()
    steps.lanes.wake(ONE)
    await steps.next(ONE)


@pytest.mark.parametrize("due", [NOW - DAY, NOW, NOW + timedelta(milliseconds=10)])
async def test_a_lane_steps_again_when_its_moment_comes(steps, due):
    (await steps.next(ONE)).set_result(due)
    await steps.next(ONE)


@pytest.mark.parametrize("failure", [RuntimeError("a bug"), Unreachable("429", wait=0.01)])
async def test_a_failed_step_is_tried_again(steps, failure):
    (await steps.next(ONE)).set_exception(failure)
    await steps.next(ONE)


async def test_a_wake_does_not_cut_short_the_wait_that_a_homeserver_asked_for(steps):
    (await steps.next(ONE)).set_exception(Unreachable("429", wait=3600))
    steps.lanes.wake(ONE)
    await steps.assert_none_is_due()


@pytest.mark.parametrize("ticks", range(3))
@pytest.mark.parametrize("due", [None, NOW + DAY], ids=["finished", "resting"])
async def test_a_cancellation_that_comes_with_a_wake_ends_the_lanes(steps, due, ticks):
    (await steps.next(ONE)).set_result(due)
    await steps.assert_none_is_due()
    steps.running.cancel()
    for _ in range(ticks):  # The cancellation takes that long to reach a lane.
        await asyncio.sleep(0)
    steps.lanes.wake(ONE)
    await asyncio.wait([steps.running], timeout=PATIENCE)
    assert steps.running.cancelled()


async def test_a_lane_that_was_woken_for_nothing_pauses_but_misses_no_wake(steps, monkeypatch):
    pause_is_over, sleep = asyncio.Event(), asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda time: pause_is_over.wait() if time else sleep(0))
    for _ in range(2):
        (await steps.next(ONE)).set_result(NOW + DAY)
        steps.lanes.wake(ONE)
    await steps.assert_none_is_due()
    pause_is_over.set()
    await steps.next(ONE)


async def test_the_lanes_stop_though_a_step_fails_as_it_is_cancelled():
    """A `TaskGroup` raises its task's error in place of a cancellation that comes with it."""
    has_begun = asyncio.Event()

    async def step(_lane, _woken):
        has_begun.set()
        try:
            await asyncio.Future()
        except asyncio.CancelledError:
            raise Unreachable("it was cut short") from None

    lanes = Lanes(step, lambda: NOW)
    lanes.wake(ONE)
    running = asyncio.create_task(lanes.run())
    await has_begun.wait()
    running.cancel()

    await asyncio.wait([running], timeout=PATIENCE)
    assert running.cancelled()
