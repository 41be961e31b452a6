"""The queue against Synapse's limiter (synapse/api/ratelimiting.py), in time that is simulated."""

import asyncio
import selectors
from collections import Counter
from contextlib import suppress
from functools import partial, wraps

import pytest

from bridge.matrix.errors import RateLimited
from bridge.matrix.queue import SendQueue


class SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits for ever"
        self.now += timeout and timeout + 1e-6
        return super().select(0)


class SkippingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(selector := SkippingSelector())
        self.time = lambda: selector.now


def in_simulated_time(test):
    @wraps(test)
    def run(**arguments):
        with asyncio.Runner(loop_factory=SkippingLoop) as runner:
            runner.run(test(**arguments))

    return run


def now():
    return asyncio.get_running_loop().time()


class Homeserver:
    def __init__(self, per_second=0.2, burst=10):
        self.per_second, self.burst = per_second, burst
        self.queue, self.accepted, self.refused = SendQueue(), [], 0
        self._empty_at = 0

    async def take(self, party):
        await asyncio.sleep(0.05)
        self._empty_at = max(self._empty_at, now())
        if (wait := self._empty_at - (self.burst - 1) / self.per_second - now()) > 0:
            self.refused += 1
            await asyncio.sleep(0.5)  # Synapse pauses before it refuses.
            raise RateLimited("429", wait)
        self._empty_at += 1 / self.per_second
        self.accepted.append(party)

    def send(self, party):
        return self.queue.send(party, partial(self.take, party))

    async def keep_sending(self, parties, seconds):
        async def lane(party):
            while True:
                await self.send(party)
                await asyncio.sleep(0.2)

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as tasks:
                for party in parties:
                    tasks.create_task(lane(party))


@in_simulated_time
async def test_owners_take_turns_however_many_chats_each_has():
    homeserver, owners = Homeserver(), [f"owner {n}" for n in range(30)]
    await homeserver.keep_sending(owners + ["owner 0"] * 20, seconds=450)
    served = Counter(homeserver.accepted[10:])  # The burst goes to whoever comes first.
    assert {served[owner] for owner in owners} <= {2, 3, 4}
    assert len(homeserver.accepted) >= 97  # The limit allows 100.
    assert homeserver.refused <= 50 + 10  # Fifty are on their way before the first 429 comes.


@pytest.mark.parametrize("per_second", [0.2, 2])
@in_simulated_time
async def test_sends_back_to_back_use_the_allowance_and_are_seldom_refused(per_second):
    homeserver = Homeserver(per_second)
    await homeserver.keep_sending(["alice"], seconds=100 / per_second)
    assert len(homeserver.accepted) >= 100
    assert homeserver.refused <= 12


@in_simulated_time
async def test_without_a_limit_all_sends_are_under_way_together():
    queue, together = SendQueue(), asyncio.Barrier(100)
    await asyncio.gather(*(queue.send("alice", together.wait) for _ in range(100)))
    assert now() == 0


@in_simulated_time
async def test_a_limit_that_is_lifted_is_forgotten():
    homeserver = Homeserver()
    sending = asyncio.create_task(homeserver.keep_sending(map(str, range(30)), seconds=150))
    await asyncio.sleep(30)
    homeserver.burst = 1_000_000
    await asyncio.sleep(90)
    assert not homeserver.queue.is_holding
    await sending


@in_simulated_time
async def test_a_send_that_hangs_or_is_always_refused_holds_nobody():
    homeserver = Homeserver(burst=1)

    async def refused():
        raise RateLimited("429", 1)

    await homeserver.send("first")
    hung = asyncio.create_task(homeserver.queue.send("hung", asyncio.Future))
    unlucky = asyncio.create_task(homeserver.queue.send("unlucky", refused))
    await homeserver.keep_sending(["alice", "bob"], seconds=100)
    assert len(homeserver.accepted) >= 18
    assert isinstance(unlucky.exception(), RateLimited)
    hung.cancel()


@in_simulated_time
async def test_a_turn_that_the_gate_refuses_goes_to_the_next():
    homeserver = Homeserver(burst=1)
    for _ in range(3):
        await homeserver.send("first")

    async def stopped():
        raise LookupError

    began, stops = now(), [homeserver.queue.send(str(n), stopped) for n in range(20)]
    await asyncio.gather(*stops, homeserver.send("alice"), return_exceptions=True)
    assert homeserver.accepted[-1] == "alice"
    assert now() - began < 6


@in_simulated_time
async def test_previews_spend_nothing_for_a_while_after_a_limit_is_met():
    homeserver = Homeserver(burst=1)
    preview = partial(homeserver.queue.send_if_spare, partial(homeserver.take, "preview"))
    await preview()
    await homeserver.send("reply")
    await asyncio.sleep(60)
    with pytest.raises(RateLimited):
        await preview()
    await asyncio.sleep(600)
    await preview()
    assert homeserver.accepted == ["preview", "reply", "preview"]
