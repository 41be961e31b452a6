"""The lanes, one step at a time and by a clock that only the test moves."""

import asyncio

from tests.support.waiting import PATIENCE

_MOST_STEPS = 1000


class Gate:
    """A place where a step waits for the test, while the others go on."""

    def __init__(self, changed):
        self.is_open = True
        self._changed = changed
        self._waiters = []

    @property
    def waiting(self):
        return sum(not waiter.done() for waiter in self._waiters)

    def close(self):
        self.is_open = False

    def open(self):
        self.is_open = True
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def go_through(self):
        if not self.is_open:
            self._waiters.append(waiter := asyncio.Future())
            self._changed.set()
            await waiter


class Workers:
    def __init__(self, step, now):
        self.now = now
        self._step = step
        self._due = {}
        self._running = {}
        self._gates = []
        self._changed = asyncio.Event()

    def gate(self):
        self._gates.append(Gate(self._changed))
        return self._gates[-1]

    def wake(self, work):
        self._due[work] = self.now
        if work in self._running:
            self._running[work][1].set()

    async def settle(self):
        """Step until every lane has ended, rests, or waits at a gate."""
        for _ in range(_MOST_STEPS):
            await self._until_still()
            work = next((work for work, due in self._resting() if due <= self.now), None)
            if work is None:
                return
            del self._due[work]
            woken = asyncio.Event()
            task = asyncio.create_task(self._step(work, woken))
            task.add_done_callback(lambda _: self._changed.set())
            self._running[work] = task, woken
        raise AssertionError(f"{work} never comes to rest")

    async def advance(self, duration):
        end = self.now + duration
        while self.now < end:
            self.now = max(self.now, min([end, *(due for _, due in self._resting())]))
            await self.settle()

    async def stop(self):
        tasks = [task for task, _ in self._running.values()]
        self._due, self._running = {}, {}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _resting(self):
        return [(work, due) for work, due in self._due.items() if work not in self._running]

    async def _until_still(self):
        while True:
            self._changed.clear()
            for work, (task, _) in list(self._running.items()):
                if task.done():
                    del self._running[work]
                    if due := task.result():
                        self._due.setdefault(work, due)
            if len(self._running) == sum(gate.waiting for gate in self._gates):
                return
            await asyncio.wait_for(self._changed.wait(), PATIENCE)
