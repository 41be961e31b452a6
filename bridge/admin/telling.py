"""Telling the admin room of each trouble, once in a while.

What has been told is kept on the homeserver, where all replicas see it and no full disk matters.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta

import structlog

from bridge import troubles
from bridge.config import Config
from bridge.core.backoff import backoff
from bridge.core.clock import system_clock
from bridge.core.failures import innermost
from bridge.core.limits import DAY, HOUR
from bridge.matrix.admin_room import AdminRoom
from bridge.matrix.errors import Denied, MatrixError
from bridge.matrix.login import Login
from bridge.matrix.render import render_notice
from bridge.tasks import stop
from bridge.texts import Phrase
from bridge.troubles import Trouble

log = structlog.get_logger()

_ROUND_SECONDS = 1
_AFTER_REFUSAL_SECONDS = 300
_LAST_WORD_SECONDS = 5
_NEVER = 3650 * DAY


@dataclass(slots=True)
class Teller:
    room: AdminRoom
    language: str
    _quiet_until: dict[str, int] = field(default_factory=dict)
    """By topic, in seconds since 1970."""

    async def run(self) -> None:
        troubles.note("welcome", Phrase("admin.welcome"), _NEVER)
        failures = 0
        while True:
            try:
                await self.tell_all()
                failures = 0
            except MatrixError as error:
                failures += 1
                log.warning("the admin room cannot be told", cause=str(error))
                if isinstance(error, Denied):  # A wrong password must not lock its account.
                    await asyncio.sleep(_AFTER_REFUSAL_SECONDS)
            except Exception:  # Nothing here may stop the replies, or the next trouble.
                failures += 1
                log.exception("the admin room cannot be told")
            await asyncio.sleep(backoff(failures) if failures else _ROUND_SECONDS)

    async def tell_all(self) -> None:
        for topic, trouble in list(troubles.UNTOLD.items()):
            now = int(system_clock().timestamp())
            if self._quiet_until.get(topic, 0) <= now:
                await self._tell(topic, trouble, now)
            troubles.UNTOLD.pop(topic, None)

    async def _tell(self, topic: str, trouble: Trouble, now: int) -> None:
        room, told = await self.room.open()
        told = {each: until for each, until in told.items() if now < until}
        if topic not in told:
            # Replicas that tell at once, and a repeat after a lost answer, make one message.
            occasion = f"{room} {topic} {now // _seconds(HOUR)}"
            phrase, language = trouble.phrase, self.language
            content, *_ = render_notice(phrase.plain(language), phrase.html(language), "m.text")
            await self.room.send(room, content, hashlib.sha256(occasion.encode()).hexdigest())
            told[topic] = now + _seconds(trouble.remind_after)
            await self.room.remember(room, told)
        self._quiet_until = told


@asynccontextmanager
async def telling(config: Config, login: Login) -> AsyncIterator[None]:
    """Tells of troubles meanwhile, and last of whatever ends the process, unless a signal does."""
    if not config.admin.user_id:
        yield
        return
    teller = Teller(AdminRoom(config.admin, login), config.language)
    task = asyncio.create_task(teller.run())
    try:
        yield
    except Exception as error:
        await stop(task)
        troubles.note("exit", Phrase("admin.exit", cause=type(innermost(error)).__name__))
        with suppress(MatrixError, TimeoutError):
            async with asyncio.timeout(_LAST_WORD_SECONDS):
                await teller.tell_all()
        raise
    finally:
        await stop(task)


def _seconds(duration: timedelta) -> int:
    return int(duration.total_seconds())
