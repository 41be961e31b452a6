"""The faults. One counts only once it has struck: a spoiled request must really have been made."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from tests.chaos.rig import until
from tests.support.proxy import error

KILL = "kill -9 of the bridge"
SYNAPSE_RESTART = "restart of Synapse"
POSTGRES_RESTART = "crash and restart of PostgreSQL"
STREAMS_CUT = "streams cut"
STREAMS_STALLED = "streams stalled"
STREAMS_REPLAYED = "streams replayed"
SESSIONS_EXPIRED = "sessions expired"
POUCHY_LOST = "Pouchy's response lost"
POUCHY_LOST_AND_EXPIRED = "Pouchy's response lost, then sessions expired"
POUCHY_429 = "429 from Pouchy"
POUCHY_5XX = "5xx from Pouchy"
SYNAPSE_LOST = "Synapse's response lost"
SYNAPSE_429 = "429 from Synapse"
SYNAPSE_5XX = "5xx from Synapse"

SHARES = {
    KILL: 5,
    SYNAPSE_RESTART: 2,
    POSTGRES_RESTART: 3,
    STREAMS_CUT: 3,
    STREAMS_STALLED: 3,
    STREAMS_REPLAYED: 3,
    SESSIONS_EXPIRED: 3,
    POUCHY_LOST: 6,
    POUCHY_LOST_AND_EXPIRED: 1,
    POUCHY_429: 3,
    POUCHY_5XX: 4,
    SYNAPSE_LOST: 6,
    SYNAPSE_429: 3,
    SYNAPSE_5XX: 5,
}
"""In 50 faults."""

# Each kind goes round its list, which begins with a request that every turn makes.
_POUCHY_ROUTES = ("input", "stream", "input", "session")
_SYNAPSE_PATHS = ("/send/", "/sync", "/send/", "/sendToDevice/", "/keys/", "/messages", "/state")
_POSTGRES_PAUSES = (0, 2, 10)
"""The last is longer than a replica's lease."""
_GLANCE = 0.05
_LONGEST_AIM = 30


async def _hang_up():
    raise asyncio.CancelledError  # aiohttp then closes the connection without a word.


class Faults:
    def __init__(self, rig):
        self._rig = rig
        self._pouchy = pouchy = rig.pouchy
        self._rounds = Counter()
        self._for_streams = asyncio.Queue()
        self._cues = []
        self.struck = []
        """Each fault's kind and time."""
        self._strikes = {
            KILL: self._kill,
            SYNAPSE_RESTART: self._restart_synapse,
            POSTGRES_RESTART: self._restart_postgres,
            STREAMS_CUT: partial(self._spoil_streams, pouchy.cut_streams),
            STREAMS_STALLED: partial(self._spoil_streams, pouchy.stall_streams),
            STREAMS_REPLAYED: partial(self._spoil_streams, pouchy.replay_streams),
            SESSIONS_EXPIRED: partial(self._spoil_streams, pouchy.expire_sessions),
            POUCHY_LOST: self._lose_pouchy,
            POUCHY_LOST_AND_EXPIRED: self._lose_and_expire,
            POUCHY_429: self._limit_pouchy,
            POUCHY_5XX: self._fail_pouchy,
            SYNAPSE_LOST: self._lose_synapse,
            SYNAPSE_429: self._limit_synapse,
            SYNAPSE_5XX: self._fail_synapse,
        }

    async def inflict(self, kind):
        """Return when what it stopped runs again, or when the request to spoil is marked."""
        self._rounds[kind] += 1
        await self._strikes[kind](kind, self._rounds[kind] - 1)

    @property
    def have_all_struck(self):
        return len(self.struck) == self._rounds.total()

    def aim_at_every_turn(self):
        """Move the marks to requests that each turn makes. The others may never be made again."""
        for fault in self._pouchy.faults:
            fault.route = _POUCHY_ROUTES[0]
        for cue in self._cues:
            cue.fragment = _SYNAPSE_PATHS[0]

    def _note(self, kind):
        self.struck.append((kind, time.time()))

    async def _aim(self):
        """Wait for a turn to begin, since to stop what stands idle would prove little."""
        billed = len(self._pouchy.ledger)

        async def is_due():
            return len(self._pouchy.ledger) > billed or self._rig.is_all_asked

        with suppress(TimeoutError):
            await asyncio.wait_for(until(is_due), _LONGEST_AIM)

    async def _kill(self, kind, _round):
        bridge = self._rig.bridge
        await self._aim()
        await bridge.is_ready()  # It raises if the bridge has died by itself.
        self._note(kind)
        await bridge.kill()
        await bridge.spawn()
        await until(bridge.is_ready)

    async def _restart_synapse(self, kind, _round):
        await self._aim()
        async with self._rig.people_waiting():
            self._note(kind)
            await asyncio.to_thread(self._rig.homeserver.stop)
            await asyncio.to_thread(self._rig.homeserver.start)

    async def _restart_postgres(self, kind, round):
        await self._aim()
        self._note(kind)
        await asyncio.to_thread(self._rig.postgres.stop)
        await asyncio.sleep(_pick(_POSTGRES_PAUSES, round))
        await asyncio.to_thread(self._rig.postgres.start)

    async def _spoil_streams(self, spoil, kind, _round):
        self._for_streams.put_nowait((kind, spoil))

    async def lurk(self):
        """Strike at the streams whenever some are open. It runs beside the whole storm."""
        while True:
            kind, spoil = await self._for_streams.get()
            while not self._pouchy.streams:  # noqa: ASYNC110 (nothing announces one)
                await asyncio.sleep(_GLANCE)
            self._note(kind)
            spoil()

    async def _lose_pouchy(self, kind, round):
        route = _pick(("input", "input", "input", "input", "session"), round)
        if round % 2:
            self._pouchy.fail(route, 504, after_effect=True, html=True)
        else:
            self._pouchy.disconnect(route, after_effect=True)
        self._watch_pouchy(kind)

    async def _lose_and_expire(self, kind, _round):
        self._pouchy.disconnect("input", after_effect=True)
        self._watch_pouchy(kind, then=self._pouchy.expire_sessions)

    async def _limit_pouchy(self, kind, round):
        self._pouchy.fail(_pick(_POUCHY_ROUTES, round), 429, retry_after=1, times=1 + round % 3)
        self._watch_pouchy(kind)

    async def _fail_pouchy(self, kind, round):
        route, status = _pick(_POUCHY_ROUTES, round), _pick((503, 500, 502), round)
        self._pouchy.fail(
            route, status, times=1 + round % 5, html=status == 502, in_done_frame=round % 8 == 2
        )
        self._watch_pouchy(kind)

    def _watch_pouchy(self, kind, then=lambda: None):
        fault = self._pouchy.faults[-1]
        fault.respond = self._noting(kind, fault.respond, then)

    async def _lose_synapse(self, kind, round):
        respond = _hang_up if round % 2 else error(504, "M_UNKNOWN")
        self._cue_synapse(kind, round, respond, after_effect=True)

    async def _limit_synapse(self, kind, round):
        self._cue_synapse(kind, round, error(429, "M_LIMIT_EXCEEDED", retry_after_ms=800))

    async def _fail_synapse(self, kind, round):
        self._cue_synapse(kind, round, error(_pick((500, 502, 503), round), "M_UNKNOWN"))

    def _cue_synapse(self, kind, round, respond, *, after_effect=False):
        path, respond = _pick(_SYNAPSE_PATHS, round), self._noting(kind, respond)
        self._rig.gateway.on(path, respond, times=1 + round % 3, after_effect=after_effect)
        self._cues.append(self._rig.gateway.cues[-1])

    def _noting(self, kind, respond, then=lambda: None):
        """One fault may spoil several requests, and is noted at the first."""
        unnoted = [kind]

        async def noted(*request):
            if unnoted:
                self._note(unnoted.pop())
                then()
            return await respond(*request)

        return noted


def _pick(choices, round):
    return choices[round % len(choices)]
