"""Rooms in memory, and for each user a feed of what their sync has yet to tell."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(slots=True)
class Room:
    id: str
    state: dict[tuple[str, str], Json] = field(default_factory=dict)
    joined: set[str] = field(default_factory=set)
    early: list[Json] = field(default_factory=list)
    """What happened while an invitation was open."""
    invited: set[str] = field(default_factory=set)
    synced_at: float = 0.0
    """When a sync last left with somebody else's message from this room."""
    listener: Callable[[Json], None] | None = None


@dataclass(slots=True)
class Feed:
    """A sync token is a count of entries, each a section, a room and an event."""

    entries: list[tuple[str, Room, Json]] = field(default_factory=list)
    grown: asyncio.Event = field(default_factory=asyncio.Event)
    is_followed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once its reader is past the first sync, which is only history to a bridge."""


class State:
    def __init__(self) -> None:
        self.rooms: dict[str, Room] = {}
        self.feeds: dict[str, Feed] = {}
        """Only for users who have signed in."""
        self.keys: defaultdict[str, Json] = defaultdict(dict)
        self.sent: dict[tuple[str, str], str] = {}
        """Event ids, by user and transaction id."""
        self.files: dict[str, bytes] = {}
        self.attachments: dict[str, Json] = {}
        """By event id. No other event can be looked up."""

    def create_room(self, creator: str) -> Room:
        room = Room(f"!{secrets.token_urlsafe(32)}")
        self.rooms[room.id] = room
        self.post(room, creator, "m.room.create", {"room_version": "12"}, "")
        self.post(room, creator, "m.room.join_rules", {"join_rule": "invite"}, "")
        self.join(room, creator)
        return room

    def invite(self, room: Room, inviter: str, user: str) -> None:
        room.invited.add(user)
        content = {"membership": "invite", "is_direct": True}
        self._tell(user, "invite", room, self.post(room, inviter, "m.room.member", content, user))

    def join(self, room: Room, user: str) -> None:
        if user in room.joined:
            return
        for event in room.early:
            self._tell(user, "timeline", room, event)
        room.joined.add(user)
        room.invited.discard(user)
        content = {"membership": "join", "displayname": user[1:].partition(":")[0]}
        self.post(room, user, "m.room.member", content, user)

    def post(
        self, room: Room, sender: str, kind: str, content: Json, state_key: str | None = None
    ) -> Json:
        event: Json = {
            "event_id": f"${secrets.token_urlsafe(32)}",
            "type": kind,
            "sender": sender,
            "content": content,
            "origin_server_ts": int(time.time() * 1000),
        }
        if state_key is not None:
            event["state_key"] = state_key
            if before := room.state.get((kind, state_key)):
                event["unsigned"] = {"prev_content": before["content"]}
            room.state[kind, state_key] = event
        if room.invited:
            room.early.append(event)
        for user in room.joined:
            self._tell(user, "timeline", room, event)
        if room.listener and kind == "m.room.message":
            room.listener(event)
        return event

    def show_typing(self, room: Room, typists: list[str]) -> None:
        event = {"type": "m.typing", "content": {"user_ids": typists}}
        for user in room.joined:
            self._tell(user, "ephemeral", room, event)

    def news(self, user: str, since: int) -> Json:
        """The `rooms` of a sync. No timeline is ever limited."""
        rooms: Json = {"invite": {}, "join": {}, "leave": {}}
        for section, room, event in self.feeds[user].entries[since:]:
            if section == "invite":
                if user in room.invited:
                    rooms["invite"][room.id] = {"invite_state": {"events": [event]}}
                continue
            entry = rooms["join"].setdefault(
                room.id, {"timeline": {"events": []}, "ephemeral": {"events": []}}
            )
            entry[section]["events"].append(event)
            if event["type"] == "m.room.message" and event["sender"] != user:
                room.synced_at = time.perf_counter()
        return rooms

    def _tell(self, user: str, section: str, room: Room, event: Json) -> None:
        if feed := self.feeds.get(user):
            feed.entries.append((section, room, event))
            feed.grown.set()
