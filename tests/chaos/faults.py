"""The faults. One counts only once it has struck: a spoiled request must really have been made."""

import asyncio
import time
from collections import Counter
from functools import partial

from tests.chaos.outages import Outages
from tests.support.openai import Answer, Failure
from tests.support.proxy import error

KILL = "kill -9 of the bridge"
BRIDGE_FREEZE = "freeze of the bridge"
RESTORE = "restore from an older backup"
SYNAPSE_RESTART = "restart of Synapse"
SYNAPSE_FREEZE = "freeze of Synapse"
FAR_RESTART = "restart of the far Synapse"
FAR_FREEZE = "freeze of the far Synapse"
TOKENS_EXPIRED = "linked devices' tokens expired"
POSTGRES_FREEZE = "freeze of PostgreSQL"
POSTGRES_RESTART = "crash and restart of PostgreSQL"
STREAMS_CUT = "streams cut"
STREAMS_STALLED = "streams stalled"
STREAMS_REPLAYED = "streams replayed"
SESSIONS_EXPIRED = "sessions expired"
POUCHY_LOST = "Pouchy's response lost"
POUCHY_LOST_AND_EXPIRED = "Pouchy's response lost, then sessions expired"
POUCHY_429 = "429 from Pouchy"
POUCHY_5XX = "5xx from Pouchy"
MODEL_CUT = "the model's response cut"
MODEL_REFUSAL = "429 or 5xx from the model"
SYNAPSE_LOST = "Synapse's response lost"
SYNAPSE_429 = "429 from Synapse"
SYNAPSE_5XX = "5xx from Synapse"

SHARES = {
    KILL: 10,
    BRIDGE_FREEZE: 8,
    RESTORE: 1,
    SYNAPSE_RESTART: 3,
    SYNAPSE_FREEZE: 3,
    FAR_RESTART: 2,
    FAR_FREEZE: 3,
    POSTGRES_RESTART: 5,
    POSTGRES_FREEZE: 3,
    TOKENS_EXPIRED: 4,
    STREAMS_CUT: 5,
    STREAMS_STALLED: 5,
    STREAMS_REPLAYED: 5,
    SESSIONS_EXPIRED: 5,
    POUCHY_LOST: 11,
    POUCHY_LOST_AND_EXPIRED: 2,
    POUCHY_429: 5,
    POUCHY_5XX: 7,
    MODEL_CUT: 5,
    MODEL_REFUSAL: 5,
    SYNAPSE_LOST: 12,
    SYNAPSE_429: 6,
    SYNAPSE_5XX: 10,
}
"""In 125 faults."""
OF_POSTGRES = (POSTGRES_RESTART, POSTGRES_FREEZE)

# Each kind goes round its list, which begins with a request that every turn makes.
_POUCHY_ROUTES = ("input", "stream", "input", "session")
_SYNAPSE_PATHS = ("/send/", "/sync", "/send/", "/sendToDevice/", "/keys/", "/messages", "/state")
_GLANCE = 0.05


async def _hang_up():
    raise asyncio.CancelledError  # aiohttp then closes the connection without a word.


class Faults:
    def __init__(self, rig, pauses):
        self._rig, self._pauses = rig, pauses
        self._pouchy = pouchy = rig.pouchy
        self._rounds = Counter()
        self._for_streams = asyncio.Queue()
        self._cues, self._model_faults = [], []
        self._script, rig.model.script = rig.model.script, self._as_model
        self._unstruck = set()
        self.struck = []
        """Each fault's kind and time."""
        outages = Outages(rig)
        by_kind = {
            KILL: outages.kill_bridge,
            BRIDGE_FREEZE: outages.freeze_bridge,
            RESTORE: outages.restore,
            SYNAPSE_RESTART: partial(outages.restart_synapse, rig.servers.near),
            SYNAPSE_FREEZE: partial(outages.freeze_synapse, rig.servers.near),
            FAR_RESTART: partial(outages.restart_synapse, rig.servers.far),
            FAR_FREEZE: partial(outages.freeze_synapse, rig.servers.far),
            POSTGRES_RESTART: outages.restart_postgres,
            POSTGRES_FREEZE: outages.freeze_postgres,
        }
        self._strikes = {
            **{kind: partial(self._interrupt, outage) for kind, outage in by_kind.items()},
            TOKENS_EXPIRED: self._expire_tokens,
            MODEL_CUT: self._cut_model,
            MODEL_REFUSAL: self._refuse_at_model,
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
        """Move the marks to requests that each turn makes. The others may never be made again.

        A mark is renewed if its request was given up before the spoiled answer came.
        """
        for fault in self._pouchy.faults:
            fault.route = _POUCHY_ROUTES[0]
        for cue in self._cues:
            cue.fragment = _SYNAPSE_PATHS[0]
        for mark in (*self._pouchy.faults, *self._cues):
            mark.times = max(mark.times, mark.respond in self._unstruck)

    def _note(self, kind):
        self.struck.append((kind, time.time()))

    async def _interrupt(self, outage, kind, round):
        await outage(partial(self._note, kind), _pick(self._pauses, round))

    async def _expire_tokens(self, kind, _round):
        self._note(kind)
        for owner in self._rig.owners:
            self._rig.servers.mas.expire_access_tokens(owner)

    async def _cut_model(self, kind, _round):
        async def cut(request):
            answer = await self._rig.script.as_model(request)
            return Answer(answer.pieces, answer.calls, drops_connection=True)

        self._model_faults.append(self._noting(kind, cut))

    async def _refuse_at_model(self, kind, round):
        async def refuse(_request):
            return Failure(_pick((429, 503, 502), round), headers={"Retry-After": "1"})

        self._model_faults += [self._noting(kind, refuse)] * (1 + round % 2)

    async def _as_model(self, request):
        return await (self._model_faults.pop(0) if self._model_faults else self._script)(request)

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

        async def noted(*request):
            if noted in self._unstruck:
                self._unstruck.remove(noted)
                self._note(kind)
                then()
            return await respond(*request)

        self._unstruck.add(noted)
        return noted


def _pick(choices, round):
    return choices[round % len(choices)]
