"""What a ban, or a change of the operator's config, means for those who have enrolled."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog

from bridge.config import Config
from bridge.config.requests import parse_headers
from bridge.core.conversations import Owner
from bridge.core.ids import UserId
from bridge.core.limits import DAY
from bridge.core.reasons import Reason
from bridge.core.tokens import Keys, origin_of
from bridge.matrix.errors import MatrixError
from bridge.relay import notices
from bridge.relay.accounts.unlinking import Unlinking
from bridge.relay.turns.failures import fault_phrase
from bridge.store import Database, StoreUnavailable, Transaction
from bridge.texts import Phrase

log = structlog.get_logger()

SIGN_OUT_AFTER = DAY
"""Long enough to mend a slip in `access.owners` without everyone having to link again."""
_ROUND_SECONDS = 600
_HOLDS_A_KEY = re.compile("auth|key|secret|token")
"""Of a header's name. Others hold a title or an address, which people may well mention."""


def as_admitted(owner: Owner | None, config: Config) -> Owner | None:
    """None if the operator has withdrawn them, or their backend."""
    if owner is None or owner.barred_at or owner.backend not in config.backends_for(owner.id):
        return None
    if owner.token and owner.origin not in (None, origin_for(owner.backend, config)):
        return replace(owner, fault=Reason.BACKEND_MOVED)
    return owner


async def may_enrol(tx: Transaction, config: Config, person: UserId) -> bool:
    return config.may_enrol(person) and not await tx.bans.has(person)


async def _is_admitted(tx: Transaction, config: Config, person: UserId) -> bool:
    return bool(config.backends_for(person)) and not await tx.bans.has(person)


async def review_access(tx: Transaction, config: Config, owner: Owner) -> None:
    """Stop their companion or let it go on, as they now stand, and tell them. Hold their lock."""
    is_admitted = await _is_admitted(tx, config, owner.id)
    if not is_admitted and not owner.barred_at:
        await tx.owners.change(owner.id, barred_at=tx.now)
        await notices.tell(tx, owner.id, Phrase("access.barred"))
    elif is_admitted and owner.barred_at:
        # Their linked device is about to read all that it has missed.
        await tx.owners.keep_past(replace(owner, is_on=False), until=tx.now)
        await tx.owners.change(owner.id, barred_at=None)
        await notices.tell(tx, owner.id, Phrase("access.admitted"))


def origin_for(backend: str, config: Config) -> str:
    return origin_of(config.backends[backend].base_url)


def keys_of(config: Config) -> Keys:
    """The operator's own keys for backends."""
    sections = [*config.backends.values(), config.transcription, config.speech, config.embeddings]
    secrets = [getattr(each, name, None) for each in sections for name in ("api_key", "access_key")]
    known = [each.get_secret_value() for each in secrets if each]
    for backend in config.backends.values():
        headers = parse_headers(getattr(backend, "headers", None))
        known += [headers[name].split()[-1] for name in headers if _HOLDS_A_KEY.search(name)]
    return Keys([name.lower() for name in config.backends], known)


@dataclass(frozen=True, slots=True)
class Admission:
    config: Config
    database: Database
    unlinking: Unlinking

    async def review(self) -> None:
        """At each start, before any account runs."""
        async with self.database.transaction() as tx:
            await tx.locks.count("admission")  # Of replicas that start together, one tells.
            changed = []
            for each in await tx.owners.all():
                await self._review_origin(tx, each)
                if await _is_admitted(tx, self.config, each.id) == bool(each.barred_at):
                    changed.append(each.id)
        for person in changed:
            async with self.database.transaction() as tx:
                await tx.locks.owner(person)  # The operator may be banning them just now.
                if owner := await tx.owners.get(person):
                    await review_access(tx, self.config, owner)

    async def run(self) -> None:
        while True:
            with suppress(StoreUnavailable):
                await self.sign_out_the_barred()
            await asyncio.sleep(_ROUND_SECONDS)

    async def sign_out_the_barred(self) -> None:
        async with self.database.transaction() as tx:
            overdue = await tx.accounts.barred_before(tx.now - SIGN_OUT_AFTER)
        for owner in overdue:
            try:
                await self.unlinking.sign_out(owner)
            except MatrixError as error:
                log.warning("a device could not be signed out", account=owner, cause=str(error))
                continue
            async with self.database.transaction() as tx:
                await self.unlinking.erase(tx, owner)

    async def _review_origin(self, tx: Transaction, owner: Owner) -> None:
        if owner.backend not in self.config.backends:
            return
        origin = origin_for(owner.backend, self.config)
        if owner.origin is None:  # It was stored before keys were bound.
            await tx.owners.change(owner.id, origin=origin)
        elif (admitted := as_admitted(owner, self.config)) and admitted != owner:
            moved = fault_phrase(Reason.BACKEND_MOVED)
            await notices.tell_once(tx, owner.id, f"moved:{origin}", moved, per=7 * DAY)
