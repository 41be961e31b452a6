"""Who is in each room: fetched when first needed, and forgotten when the sync shows a change."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, urlencode
from weakref import WeakValueDictionary

from nio import Api

from bridge.core.ids import RoomId, UserId
from bridge.core.names import tidy_name
from bridge.core.rooms import Roster
from bridge.core.wire import Json, count_at, object_at, objects_at, text_at, texts_at
from bridge.matrix.client import Client
from bridge.matrix.errors import Denied, TooLarge, Unreachable
from bridge.matrix.invitations import inviter_before

_BRIDGE_EVENTS = ("m.bridge", "uk.half-shot.bridge")
_SETTINGS = (
    "m.room.create",
    "m.room.encryption",
    "m.room.history_visibility",
    "m.room.join_rules",
    "m.room.name",
    "m.room.tombstone",
    "io.element.functional_members",
)
ROSTER_EVENTS = ("m.room.member", *_SETTINGS)
"""The types of state that a roster is made of, besides a bridge's."""
_STATE_BYTES = 256 * 1024
"""A chat's whole state is a few kB. Past this, only the parts that a roster needs are read."""
_MEMBERS_BYTES = 2 * 1024 * 1024
"""Some thousands of members. A room with more cannot be read."""


class _Version:
    """Shared by the open requests that began since a room last changed."""


class Rosters:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[RoomId, Roster] = {}
        self._fetching: WeakValueDictionary[RoomId, _Version] = WeakValueDictionary()
        self._large: set[RoomId] = set()

    def known(self, room: RoomId) -> Roster | None:
        return self._known.get(room)

    async def get(self, room: RoomId) -> Roster:
        return self.known(room) or await self.fetch(room)

    async def fetch(self, room: RoomId) -> Roster:
        """Ask the homeserver now. A room that we are not in has an empty roster."""
        version = self._fetching.setdefault(room, _Version())
        try:
            roster = parse_roster(await self._state(room))
        except Denied as refusal:
            # An empty roster ends a chat, and most refusals pass.
            if room in texts_at(await self._client.call(Api.joined_rooms), "joined_rooms"):
                raise Unreachable(str(refusal)) from None
            roster = Roster()
        if version is self._fetching.get(room):  # Otherwise the roster may be stale.
            self._known[room] = roster
        return roster

    def is_outdated(self, room: RoomId, synced: Json) -> bool:
        """Of two joins that fork a room, a sync may show one. The other shows when they write."""
        senders = {text_at(event, "sender") for event in objects_at(synced, "timeline", "events")}
        roster = self.known(room)
        return may_change_roster(synced) or bool(roster and senders & roster.invited)

    def forget(self, room: RoomId) -> None:
        self._known.pop(room, None)
        self._fetching.pop(room, None)

    async def _state(self, room: RoomId) -> list[Json]:
        if room not in self._large:
            try:
                state = await self._client.call(Api.room_get_state, room, max_bytes=_STATE_BYTES)
                return objects_at(state, "chunk")
            except TooLarge:
                self._large.add(room)
        # Any member may add state without end. A bridge's has a key that only the bridge knows.
        bridges = {"dir": "b", "limit": 1, "filter": json.dumps({"types": _BRIDGE_EVENTS})}
        return [
            *await self._events(room, "members", _MEMBERS_BYTES),
            *await self._events(room, f"messages?{urlencode(bridges)}", _STATE_BYTES),
            *[event for kind in _SETTINGS for event in await self._setting(room, kind)],
        ]

    async def _events(self, room: RoomId, endpoint: str, limit: int) -> list[Json]:
        path = f"/_matrix/client/v3/rooms/{quote(room, safe='')}/{endpoint}"
        answer = await self._client.call(lambda _: ("GET", path), max_bytes=limit)
        return [event for event in objects_at(answer, "chunk") if "state_key" in event]

    async def _setting(self, room: RoomId, kind: str) -> list[Json]:
        try:
            content = await self._client.call(
                Api.room_get_state_event, room, kind, max_bytes=_STATE_BYTES
            )
        except Denied as refusal:
            if refusal.code != "M_NOT_FOUND":
                raise
            return []
        return [{"type": kind, "content": content}]


def may_change_roster(synced: Json) -> bool:
    """`synced` is a room's entry in a sync. What a limited one leaves out may be anything."""
    return bool(object_at(synced, "timeline").get("limited")) or any(
        "state_key" in event and text_at(event, "type") in (*ROSTER_EVENTS, *_BRIDGE_EVENTS)
        for section in ("state", "timeline")
        for event in objects_at(synced, section, "events")
    )


def parse_roster(state: Iterable[Json]) -> Roster:
    members: dict[UserId, Json] = {}
    settings: dict[str, Json] = {}
    inviters: dict[UserId, UserId] = {}
    bots: set[str] = set()
    is_direct = is_bridged = False
    for event in state:
        content = object_at(event, "content")
        if event.get("type") == "m.room.member":
            members[UserId(text_at(event, "state_key"))] = content
            if inviter := inviter_before(event):
                inviters[UserId(text_at(event, "state_key"))] = inviter
            before = object_at(event, "unsigned", "prev_content")
            is_direct |= True in (content.get("is_direct"), before.get("is_direct"))
        elif event.get("type") in _BRIDGE_EVENTS:
            is_bridged |= bool(content)
            bots.add(text_at(content, "bridgebot"))
        elif not event.get("state_key"):
            settings[text_at(event, "type")] = content
    joined, invited = (
        frozenset(user for user, member in members.items() if member.get("membership") == wanted)
        for wanted in ("join", "invite")
    )
    declared = texts_at(settings, "io.element.functional_members", "service_members")
    services = (joined | invited).intersection(declared)
    join_rule = text_at(settings, "m.room.join_rules", "join_rule")
    visibility = text_at(settings, "m.room.history_visibility", "history_visibility")
    return Roster(
        joined=joined,
        invited=invited,
        former=frozenset(members) - joined - invited,
        names={user: tidy_name(text_at(members[user], "displayname")) for user in joined | invited},
        is_closed=join_rule in ("invite", "") and visibility != "world_readable",
        is_encrypted="m.room.encryption" in settings,
        is_direct=is_direct,
        services=services,
        is_bridged=is_bridged or bool(services),
        bridge_bots=joined & bots,
        rotation_millis=count_at(settings, "m.room.encryption", "rotation_period_ms") or 0,
        rotation_messages=count_at(settings, "m.room.encryption", "rotation_period_msgs") or 0,
        predecessor=_room(text_at(settings, "m.room.create", "predecessor", "room_id")),
        successor=_room(text_at(settings, "m.room.tombstone", "replacement_room")),
        name=tidy_name(text_at(settings, "m.room.name", "name")),
        inviters=inviters,
    )


def _room(text: str) -> RoomId | None:
    return RoomId(text) if re.fullmatch(r"![!-~]{1,254}", text) else None
