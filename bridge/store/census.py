"""Who is enrolled, and how much each uses the bridge."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.ext.asyncio import AsyncEngine

from bridge.core.clock import system_clock
from bridge.core.conversations import Owner
from bridge.core.devices import Trust
from bridge.core.rooms import Presence, Role
from bridge.store.database import Transaction
from bridge.store.executor import PlainExecutor
from bridge.store.tables import owners, rooms, turns


@dataclass(frozen=True, slots=True)
class Entry:
    owner: Owner
    is_linked: bool
    trust: Trust | None
    chats: int
    turns: int
    has_control_room: bool


async def census(engine: AsyncEngine, turns_since: datetime) -> list[Entry]:
    is_chat = (rooms.c.role == Role.CONVERSATION) & (rooms.c.presence == Presence.PRESENT)
    chats = select(func.count()).where(rooms.c.person == owners.c.id, is_chat)
    recent = select(func.coalesce(func.sum(turns.c.bills), 0)).where(
        turns.c.owner == owners.c.id, turns.c.started_at >= turns_since
    )
    query = select(owners.c.id, chats.scalar_subquery(), recent.scalar_subquery())
    entries = []
    async with engine.begin() as connection:
        tx = Transaction(PlainExecutor(connection), lambda _lane: None, system_clock())
        for user, chat_count, turn_count in sorted((await connection.execute(query)).all()):
            if owner := await tx.owners.get(user):
                is_linked = await tx.accounts.is_linked(user)
                trust = await tx.accounts.trust(user) if is_linked else None
                is_there = any(
                    not room.awaits_person for room in await tx.rooms.of(user, Role.CONTROL)
                )
                entries.append(Entry(owner, is_linked, trust, chat_count, turn_count, is_there))
    return entries
