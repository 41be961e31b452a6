"""All that the simulated server knows: tokens, sessions, and the record of what it did."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from bridge.demo.pouchy.faults import Fault
from bridge.demo.pouchy.script import Script, Turn, echo
from bridge.demo.pouchy.session import Session
from bridge.demo.pouchy.settings import Settings
from bridge.demo.pouchy.stream import Stream
from bridge.demo.pouchy.wire import ApiError, Json
from bridge.tasks import stop


@dataclass(frozen=True, slots=True)
class Pair:
    owner_token: str = field(repr=False)
    visitor_token: str = field(repr=False)
    visitor_id: str


class Service:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.script: Script = echo
        self.scopes: dict[str, tuple[str, ...]] = {}
        """By token."""
        self.sessions: dict[str, Session] = {}
        """By id."""
        self.streams: set[Stream] = set()
        self.faults: list[Fault] = []
        self.files: dict[str, tuple[bytes, str]] = {}
        """Each one's content and type, by id."""
        self.companion_name: str | None = "Momo"
        self.portrait_url: str | None = None
        self.call_provider: Callable[[str], Json] | None = None
        """Given a call's instructions, it gives the access that `/call` answers with."""

        self.ledger: list[Turn] = []
        self.requests: list[str] = []
        """The name of each route that was called."""
        self.handshakes: list[Json] = []
        self.pairs: list[Pair] = []
        self.ended: list[str] = []
        """The id of each session that `/end` was called on."""
        self.transcripts: list[list[Json]] = []
        """Each that `/end` was given."""

        self._by_surface: dict[tuple[str, str, str | None], str] = {}
        self._turn_times: defaultdict[str, deque[float]] = defaultdict(deque)
        self._running: set[asyncio.Task[Json]] = set()

    def authorise(self, token: str, scope: str | None = None) -> None:
        if not token:
            raise ApiError(401, "missing_token")
        if token not in self.scopes:
            raise ApiError(401, "invalid_token")
        if scope and scope not in self.scopes[token]:
            raise ApiError(403, "missing_scope", f'token lacks the "{scope}" scope')

    def find(self, token: str, session_id: str) -> Session | None:
        session = self.sessions.get(session_id)
        if session is None or session.token != token:
            return None
        if session.has_expired:
            del self.sessions[session_id]
            return None
        session.last_used = time.monotonic()
        return session

    def resume(self, token: str, surface: str, visitor_id: str | None) -> Session:
        key = (token, surface, visitor_id)
        session = self.find(token, self._by_surface.get(key, ""))
        if session is None:
            session = Session(self.settings, *key)
            self.sessions[session.id] = session
            self._by_surface[key] = session.id
        return session

    def bill(self, turn: Turn) -> None:
        if self.settings.burst_limit is not None:
            self._count_against_burst(turn.token, self.settings.burst_limit)
        self.ledger.append(turn)

    def advance(self, session: Session, turn: Turn) -> asyncio.Future[Json]:
        """Run the turn in a task of its own, which outlives a client that hangs up."""
        session.turn = turn
        task = asyncio.create_task(session.advance(turn, self.script))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return asyncio.shield(task)

    async def abort_turns(self) -> None:
        await stop(*self._running)

    def take_fault(self, route: str, token: str) -> Fault | None:
        fault = next((fault for fault in self.faults if fault.applies_to(route, token)), None)
        if fault:
            fault.times -= 1
        return fault

    def _count_against_burst(self, token: str, limit: int) -> None:
        now, period, times = time.monotonic(), self.settings.burst_period, self._turn_times[token]
        while times and times[0] + period <= now:
            times.popleft()
        if len(times) >= limit:
            wait = times[0] + period - now if times else period
            raise ApiError(429, "rate_limited", retryAfterSec=math.ceil(wait))
        times.append(now)
