"""A person in a run, at matrix-nio as it comes, which shares no code with the bridge's encryption.

The demo's client syncs all the time. Fifty of those would leave Synapse no time for the bridge,
so this one syncs only when told to.
"""

import asyncio

import nio
from nio.store import SqliteMemoryStore

from tests.chaos.evidence import Post, Timeline

_STATE_ONLY = {
    "presence": {"not_types": ["*"]},
    "room": {"timeline": {"limit": 1}, "ephemeral": {"not_types": ["*"]}},
}
_PAGE = 1000
# The bot redacts each `!login`. Matrix has no encrypted form of that, and it carries no text.
_NO_PLAINTEXT = ("m.room.encrypted", "m.room.redaction")


def _checked(response):
    assert not isinstance(response, nio.ErrorResponse), response
    return response


class Person:
    def __init__(self, homeserver, user, password):
        self.id = user
        self.is_busy = asyncio.Lock()
        self._password = password
        self._sync_count = 0
        config = nio.AsyncClientConfig(store=SqliteMemoryStore, max_timeout_retry_wait_time=1)
        self._nio = nio.AsyncClient(homeserver, user, config=config)

    async def __aenter__(self):
        _checked(await self._nio.login(self._password))
        _checked(await self._nio.keys_upload())
        return self

    async def __aexit__(self, *_):
        await self._nio.close()
        self._nio.store.database.close()

    @property
    def rooms(self):
        return list(self._nio.rooms)

    async def sync(self):
        """Take in all keys and state that are waiting, and accept each invitation."""
        while True:
            # Where Synapse's sync cache is on, a request that it has seen gets a stale answer.
            self._sync_count += 1
            unseen = {"account_data": {"not_types": [str(self._sync_count)]}}
            answer = _checked(await self._nio.sync(0, _STATE_ONLY | unseen, set_presence="offline"))
            for room in answer.rooms.invite:
                _checked(await self._nio.join(room))
            if not (answer.to_device_events or answer.rooms.invite):
                break
        if self._nio.should_upload_keys:
            _checked(await self._nio.keys_upload())

    async def open_room(self, *invited, is_encrypted):
        created = await self._nio.room_create(
            is_direct=True,
            preset=nio.RoomPreset.trusted_private_chat,
            invite=invited,
            initial_state=[nio.EnableEncryptionBuilder().as_dict()] if is_encrypted else [],
        )
        return _checked(created).room_id

    async def sees_all_joined(self, room):
        await self.sync()
        return room in self._nio.rooms and not self._nio.rooms[room].invited_users

    async def count_devices(self, user):
        self._nio.users_for_key_query.add(user)
        return len(_checked(await self._nio.keys_query()).device_keys[user])

    async def say(self, room, text):
        if self._nio.should_query_keys:
            _checked(await self._nio.keys_query())
        content = {"msgtype": "m.text", "body": text}
        _checked(
            await self._nio.room_send(
                room, "m.room.message", content, ignore_unverified_devices=True
            )
        )

    async def latest(self, room):
        """The last few texts in the room, as far as they can be read."""
        await self.sync()
        page = _checked(await self._nio.room_messages(room, limit=5))
        return "\n".join(post.text or "" for post in _posts(page))

    async def read(self, room):
        posts, start = [], None
        while True:
            page = await self._nio.room_messages(
                room, start, direction=nio.MessageDirection.front, limit=_PAGE
            )
            posts += _posts(_checked(page))
            if not (page.chunk and (start := page.end)):
                return Timeline(self._nio.rooms[room].encrypted, posts)


def _posts(page):
    for event in page.chunk:
        source, is_locked = event.source, isinstance(event, nio.MegolmEvent)
        if "state_key" not in source:
            yield Post(
                source["sender"],
                None if is_locked else source["content"].get("body", ""),
                is_plaintext=source["type"] not in _NO_PLAINTEXT and not event.decrypted,
                at=source["origin_server_ts"] / 1000,
            )
