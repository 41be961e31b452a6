"""Sharing one account's rate limit among those for whom it sends.

    no limit ──► 429 ──► wait as asked ──► one at a time, at the pace ──► faster ──► no limit
                  ▲                        that the last two 429s imply     │
                  └─────────────────────────────────────────────────────────┘

Turns come by the clock, and not as the send before ends, so one that hangs holds nobody.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

import structlog

from bridge.core.backoff import backoff
from bridge.matrix.errors import RateLimited

log = structlog.get_logger()

Result = TypeVar("Result")

_MOST_REFUSALS = 3
"""Of one send, before its caller hears of them. The limit may be on its room alone."""
_FIRST_GAP_SECONDS, _LONGEST_GAP_SECONDS, _SHORTEST_GAP_SECONDS = 1.0, 10.0, 0.01
_SENDS_AT_PACE = 10
"""After so many, each send halves the gap, to find out whether the limit is still there."""
_SCARCE_SECONDS = 600


@dataclass(frozen=True, slots=True)
class _Place:
    party: str
    arrival: int
    turn: asyncio.Future[float]


class SendQueue:
    """Whoever was served longest ago goes next. Each lane has at most one send in it."""

    def __init__(self) -> None:
        self._waiting: list[_Place] = []
        self._arrivals = count()
        self._served_at: dict[str, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._last_turn_at = self._next_turn_at = self._refused_at = -math.inf
        self._gap = 0.0
        self._reopened_at: float | None = None
        """When the last 429's wait ended, unless the account has been idle since."""
        self._accepted = self._refusals = self._left_at_pace = 0

    @property
    def is_holding(self) -> bool:
        """Whether a send would have to wait."""
        return bool(self._waiting) or _now() < self._next_turn_at

    @property
    def is_scarce(self) -> bool:
        """Whether the limit has been met lately, so that the allowance is not to be spent idly."""
        return self.is_holding or _now() < self._refused_at + _SCARCE_SECONDS

    async def send(self, party: str, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Make the attempt when it is the party's turn. A refused one keeps its place."""
        arrival, served_at = next(self._arrivals), self._served_at.get(party, -math.inf)
        for _ in range(_MOST_REFUSALS - 1):
            try:
                return await self._make(attempt, await self._turn(party, arrival))
            except RateLimited:
                self._served_at[party] = served_at
        return await self._make(attempt, await self._turn(party, arrival))

    async def send_if_spare(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """For what can be done without: it never waits, and raises `RateLimited` instead."""
        if self.is_scarce:
            raise RateLimited("the allowance is kept for replies")
        return await self._make(attempt, _now())

    async def _turn(self, party: str, arrival: int) -> float:
        """Gives the time at which the turn came."""
        if self.is_holding:
            place = _Place(party, arrival, asyncio.get_running_loop().create_future())
            self._waiting.append(place)
            self._admit()
            return await place.turn
        if _now() > self._next_turn_at + max(self._gap, _FIRST_GAP_SECONDS):
            self._gap, self._reopened_at = 0.0, None
            self._served_at.clear()
        return self._give_turn(party)

    def _give_turn(self, party: str) -> float:
        now = self._served_at[party] = self._last_turn_at = _now()
        self._next_turn_at = now + self._gap
        return now

    def _admit(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiting and _now() >= self._next_turn_at:
            self._waiting.remove(place := min(self._waiting, key=self._rank))
            if not place.turn.cancelled():
                place.turn.set_result(self._give_turn(place.party))
        if self._waiting:
            self._timer = asyncio.get_running_loop().call_at(self._next_turn_at, self._admit)

    def _rank(self, place: _Place) -> tuple[float, int]:
        return self._served_at.get(place.party, -math.inf), place.arrival

    async def _make(self, attempt: Callable[[], Awaitable[Result]], turn_at: float) -> Result:
        """An attempt that began before the last 429 says nothing about the pace since."""
        try:
            result = await attempt()
        except RateLimited as refusal:
            self._slow_down(refusal, is_news=turn_at > self._refused_at)
            raise
        except Exception:
            if turn_at == self._last_turn_at > self._refused_at:  # The next can have this turn.
                self._next_turn_at = _now()
                self._admit()
            raise
        if turn_at > self._refused_at:
            self._speed_up()
        return result

    def _slow_down(self, refusal: RateLimited, *, is_news: bool) -> None:
        self._refusals += is_news
        reopens_at = _now() + (refusal.wait or backoff(self._refusals))
        self._next_turn_at = max(reopens_at, -math.inf if is_news else self._next_turn_at)
        if not is_news:
            return
        log.warning("sending is rate limited", cause=str(refusal), waiting=len(self._waiting))
        if self._reopened_at is None:
            self._gap, self._left_at_pace = _FIRST_GAP_SECONDS, 0
        elif self._accepted:
            pace = (reopens_at - self._reopened_at) / self._accepted
            self._gap, self._left_at_pace = min(pace, _LONGEST_GAP_SECONDS), _SENDS_AT_PACE
        self._refused_at, self._reopened_at, self._accepted = _now(), reopens_at, 0
        self._admit()

    def _speed_up(self) -> None:
        self._accepted, self._refusals = self._accepted + 1, 0
        if self._left_at_pace:
            self._left_at_pace -= 1
        else:
            self._gap = self._gap / 2 if self._gap > _SHORTEST_GAP_SECONDS else 0.0


def _now() -> float:
    return asyncio.get_running_loop().time()
