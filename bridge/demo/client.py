"""A person's encrypting Matrix client.

It is matrix-nio as it comes, with nio's own store, and shares no code with the bridge's
encryption. So what it can read is evidence that other clients can.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import aiohttp
import nio
from nio.store import SqliteMemoryStore

from bridge.core.events import ANSWERS, ON_BEHALF_OF
from bridge.core.ids import EventId, RoomId, UserId
from bridge.core.wire import Json, text_at, texts_at
from bridge.demo.scene import DemoError, NotSent

Found = TypeVar("Found")

_PATIENCE_SECONDS = 40.0
_RETRY_SECONDS = 1.0
_POLL_MILLISECONDS = 30_000
_WITHOUT_GAPS = {"room": {"timeline": {"limit": 1000}}}
_UNREACHABLE = (aiohttp.ClientError, TimeoutError)


@dataclass(frozen=True, slots=True)
class Post:
    """A message, or a reaction, as it reached one client."""

    id: EventId
    room: RoomId
    sender: UserId
    sent_at: int
    text: str = field(repr=False)
    is_companions: bool
    is_encrypted: bool
    answers: tuple[EventId, ...]


class Client:
    """It joins whatever it is invited to, and trusts every device."""

    def __init__(self, homeserver: str, user: UserId) -> None:
        self.id = user
        self.posts: dict[EventId, Post] = {}
        self.signals: dict[tuple[str, str, str], Json] = {}
        """The content of each event of a call, by that call's id, the sender and the type."""
        config = nio.AsyncClientConfig(store=SqliteMemoryStore, max_timeouts=1)
        self._nio = nio.AsyncClient(homeserver, user, config=config)
        self._changed = asyncio.Condition()
        self._sync_count = 0

    @asynccontextmanager
    async def signed_in(self, password: str) -> AsyncIterator[None]:
        try:
            _checked(await self._nio.login(password, device_name="dailiao demo terminal"))
            _checked(await self._nio.keys_upload())
            async with asyncio.TaskGroup() as tasks:
                syncing = tasks.create_task(self._keep_syncing())
                yield
                syncing.cancel()
        finally:
            await self._nio.close()
            if self._nio.store:
                self._nio.store.database.close()

    async def open_room(self, *invited: UserId) -> RoomId:
        """An encrypted direct chat, once all have joined it."""
        created = await self._nio.room_create(
            is_direct=True,
            preset=nio.RoomPreset.trusted_private_chat,
            invite=invited,
            initial_state=[nio.EnableEncryptionBuilder().as_dict()],
        )
        room = RoomId(_checked(created).room_id)
        await self.until(lambda: self.members(room) >= set(invited))
        return room

    async def say(self, room: RoomId, text: str) -> EventId:
        return await self.send(room, "m.room.message", {"msgtype": "m.text", "body": text})

    async def reply(self, post: Post, text: str) -> EventId:
        relation = {"m.in_reply_to": {"event_id": post.id}}
        content = {"msgtype": "m.text", "body": text, "m.relates_to": relation}
        return await self.send(post.room, "m.room.message", content)

    async def react(self, post: Post, key: str) -> EventId:
        relation = {"rel_type": "m.annotation", "event_id": post.id, "key": key}
        return await self.send(post.room, "m.reaction", {"m.relates_to": relation})

    def heard(self, sender: UserId, room: RoomId) -> list[Post]:
        return [post for post in self.posts.values() if (post.sender, post.room) == (sender, room)]

    def members(self, room: RoomId) -> set[UserId]:
        known = self._nio.rooms.get(room)
        return set(known.users) - set(known.invited_users) if known else set()

    def sees_typing(self, user: UserId, room: RoomId) -> bool:
        return room in self._nio.rooms and user in self._nio.rooms[room].typing_users

    async def until(
        self, condition: Callable[[], Found], patience: float | None = _PATIENCE_SECONDS
    ) -> Found:
        """Wait until what this client has seen makes the condition true."""
        async with asyncio.timeout(patience), self._changed:
            return await self._changed.wait_for(condition)

    async def syncs(self) -> AsyncIterator[None]:
        """Yield now, and whenever this client has synced since."""
        while True:
            seen = self._sync_count
            yield
            async with self._changed:
                while self._sync_count == seen:
                    await self._changed.wait()

    async def send(self, room: RoomId, kind: str, content: Json) -> EventId:
        try:
            # A device that was linked a moment ago may not have come down the sync yet.
            self._nio.users_for_key_query.update(self.members(room) | {self.id})
            await self._nio.keys_query()
            sent = await self._nio.room_send(room, kind, content, ignore_unverified_devices=True)
        except _UNREACHABLE:
            raise NotSent("the homeserver does not answer") from None
        if isinstance(sent, nio.ErrorResponse):
            raise NotSent(sent.message)
        return EventId(sent.event_id)

    async def _keep_syncing(self) -> None:
        while True:
            with suppress(*_UNREACHABLE):
                if await self._sync():
                    continue
            await asyncio.sleep(_RETRY_SECONDS)

    async def _sync(self) -> bool:
        answer = await self._nio.sync(_POLL_MILLISECONDS, _WITHOUT_GAPS)
        if isinstance(answer, nio.ErrorResponse):
            return False
        for room, entry in answer.rooms.join.items():
            for event in entry.timeline.events:
                if post := _post(room, event):
                    self.posts.setdefault(post.id, post)
                elif call := text_at(source := event.source, "content", "call_id"):
                    self.signals[call, source["sender"], source["type"]] = source["content"]
        async with self._changed:
            self._sync_count += 1
            self._changed.notify_all()
        for room in answer.rooms.invite:
            await self._nio.join(room)
        if self._nio.should_upload_keys:
            await self._nio.keys_upload()
        return True


def _post(room: RoomId, event: Any) -> Post | None:
    source = event.source
    if isinstance(event, nio.MegolmEvent):
        text = "(encrypted, and its key has not come)"
    elif isinstance(event, nio.ReactionEvent):
        text = event.key
    elif not (text := text_at(source, "content", "body")):
        return None
    return Post(
        EventId(source["event_id"]),
        room,
        UserId(source["sender"]),
        source["origin_server_ts"],
        text,
        is_companions=bool(text_at(source, "content", ON_BEHALF_OF)),
        is_encrypted=event.decrypted or isinstance(event, nio.MegolmEvent),
        answers=tuple(map(EventId, texts_at(source, "content", ANSWERS))),
    )


def _checked(response: Any) -> Any:
    if isinstance(response, nio.ErrorResponse):
        raise DemoError(f"The homeserver refused one of the demo's people: {response.message}")
    return response
