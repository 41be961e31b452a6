"""A room's timeline since the last cursor, with what `/sync` left out filled in."""

from collections.abc import AsyncIterator

from nio import Api, MessageDirection

from bridge.core.ids import RoomId, UserId
from bridge.core.wire import Json, object_at, objects_at, text_at
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied
from bridge.matrix.gaps import Gap

_PAGE = 100


async def whole_timeline(client: Client, room: RoomId, synced: Json, since: str) -> list[Json]:
    """`synced` is the room's entry in the answer to a `/sync` from `since`."""
    timeline = objects_at(synced, "timeline", "events")
    edge = text_at(synced, "timeline", "prev_batch")
    if is_arrival(synced, client.user_id):
        return await _since_invitation(client, room, timeline, edge)
    if object_at(synced, "timeline").get("limited"):
        return await across_gap(client, room, Gap(since, is_arrival=False), edge) + timeline
    return timeline


async def across_gap(client: Client, room: RoomId, gap: Gap, cursor: str) -> list[Json]:
    """All that a room had up to `cursor`, from where its reading broke off."""
    if gap.is_arrival:
        return await _since_invitation(client, room, [], cursor)
    pages = _pages(client, room, gap.since, cursor, MessageDirection.front)
    return [event async for event in pages]


async def _since_invitation(
    client: Client, room: RoomId, timeline: list[Json], edge: str
) -> list[Json]:
    """In a room just joined, work begins at the invitation; what came before is history."""

    async def newest_first() -> AsyncIterator[Json]:
        for event in reversed(timeline):
            yield event
        async for event in _pages(client, room, edge, None, MessageDirection.back):
            yield event

    found: list[Json] = []
    async for event in newest_first():
        if is_own_membership(event, client.user_id) and (
            text_at(event, "content", "membership") != "join"
            or text_at(event, "unsigned", "prev_content", "membership") not in ("invite", "join")
        ):
            break
        found.append(event)
    return found[::-1]


async def _pages(
    client: Client, room: RoomId, start: str, end: str | None, direction: MessageDirection
) -> AsyncIterator[Json]:
    while start:
        try:
            page = await client.call(Api.room_messages, room, start, end, direction, limit=_PAGE)
        except Denied:  # We have been removed since; a later sync says so.
            return
        for event in objects_at(page, "chunk"):
            yield event
        following = text_at(page, "end")
        start = "" if following == start else following


def is_own_membership(event: Json, account: UserId) -> bool:
    return event.get("type") == "m.room.member" and event.get("state_key") == account


def is_arrival(synced: Json, account: UserId) -> bool:
    """Whether the account has joined the room since the last cursor."""
    return any(
        is_own_membership(event, account)
        and text_at(event, "content", "membership") == "join"
        and text_at(event, "unsigned", "prev_content", "membership") != "join"
        for section in ("state", "timeline")
        for event in objects_at(synced, section, "events")
    )
