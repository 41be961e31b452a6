"""The zone in which an owner's clock times are read. It is never guessed."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from bridge.commands.request import Request
from bridge.core.zones import zones_meant
from bridge.matrix.errors import MatrixError

_PROFILE_SECONDS = 5
"""The profile may be on another server, and the owner's later commands wait behind this one."""


async def learn_zone(request: Request) -> bool:
    """Whether the zone is known. Call it before the transaction, since it may read the profile.

    A zone from there goes into `request.owner.rules`, and is stored when those are saved.
    """
    owner = request.owner
    if owner.rules.timezone:
        return True
    with suppress(MatrixError, TimeoutError):
        async with asyncio.timeout(_PROFILE_SECONDS):
            zones = zones_meant(await request.services.bot.time_zone_of(owner.id))
        if len(zones) == 1:
            request.enrolment = replace(owner, rules=replace(owner.rules, timezone=zones[0]))
            return True
    return False
