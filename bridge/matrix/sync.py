"""One `/sync`, read into a `Batch`."""

import asyncio
from uuid import uuid4

from bridge.core.clock import Clock
from bridge.core.events import Activity, Batch, Invitation
from bridge.core.ids import RoomId, UserId
from bridge.matrix.client import Client
from bridge.matrix.errors import Unreachable
from bridge.matrix.events import parse_event
from bridge.matrix.rosters import Rosters
from bridge.matrix.timelines import whole_timeline
from bridge.matrix.wire import Json, object_at, objects_at, text_at

LONG_POLL_SECONDS = 20
_ROOMS_AT_ONCE = 8
_NOTHING = {"not_types": ["*"]}


class Sync:
    def __init__(self, client: Client, rosters: Rosters, clock: Clock) -> None:
        self._client = client
        self._rosters = rosters
        self._clock = clock

    async def next(self, since: str | None, *, wait: bool) -> Batch:
        """What happened after `since`. Without a cursor, only invitations are news."""
        answer = await self._client.sync(
            timeout=LONG_POLL_SECONDS * 1000 if wait else 0,
            sync_filter=_filter(is_first=since is None, is_fresh=not wait),
            since=since,
            set_presence="offline",
        )
        if not (cursor := text_at(answer, "next_batch")):
            raise Unreachable("a sync without a cursor")
        invited, joined, left = (
            {RoomId(room): entry for room, entry in object_at(answer, "rooms", section).items()}
            for section in ("invite", "join", "leave")
        )
        for room in [*invited, *left, *(room for room in joined if _changes_state(joined[room]))]:
            self._rosters.forget(room)
        return Batch(
            cursor,
            invitations=[
                Invitation(room, inviter)
                for room, entry in invited.items()
                if (inviter := self._inviter(entry))
            ],
            activities=await self._activities(joined, since) if since else (),
            left=list(left),
        )

    async def _activities(self, joined: dict[RoomId, Json], since: str) -> list[Activity]:
        turnstile = asyncio.Semaphore(_ROOMS_AT_ONCE)

        async def read(room: RoomId) -> Activity:
            async with turnstile:
                return await self._activity(room, joined[room], since)

        try:
            async with asyncio.TaskGroup() as tasks:
                reads = [tasks.create_task(read(room)) for room in joined]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [each.result() for each in reads]

    async def _activity(self, room: RoomId, entry: Json, since: str) -> Activity:
        timeline = await whole_timeline(self._client, room, entry, since)
        now = self._clock()
        events = (parse_event(source, self._client.user_id, now) for source in timeline)
        return Activity(
            room,
            await self._rosters.get(room),
            [event for event in events if event],
            _changes_state(entry),
        )

    def _inviter(self, entry: Json) -> UserId:
        # The last one: the homeserver appends the real event to what the inviter's server wrote.
        for event in reversed(objects_at(entry, "invite_state", "events")):
            if (event.get("type"), event.get("state_key")) == (
                "m.room.member",
                self._client.user_id,
            ):
                return UserId(text_at(event, "sender"))
        return UserId("")


def _changes_state(entry: Json) -> bool:
    return bool(objects_at(entry, "state", "events")) or any(
        "state_key" in event for event in objects_at(entry, "timeline", "events")
    )


def _filter(*, is_first: bool, is_fresh: bool) -> Json:
    # Synapse answers a repeated request from a cache for two minutes, which would make an account
    # that has just restarted look caught up. A filter that was never seen before misses the cache.
    presence = {"not_types": ["*", uuid4().hex]} if is_fresh else _NOTHING
    return {
        "presence": presence,
        "account_data": _NOTHING,
        "room": {
            "ephemeral": _NOTHING,
            "account_data": _NOTHING,
            "state": _NOTHING if is_first else {},
            "timeline": {"limit": 1 if is_first else 50},
        },
    }
