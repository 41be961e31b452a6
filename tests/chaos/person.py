"""A person in a run, at matrix-nio as it comes, which shares no code with the bridge's encryption.

The demo's client syncs all the time. Fifty of those would leave Synapse no time for the bridge,
so this one syncs only when told to.
"""

import asyncio
from contextlib import suppress

import nio
from nio.store import SqliteMemoryStore

from tests.chaos.evidence import Post, Timeline

_NOTHING = {"not_types": ["*"]}
_PAGE = 1000
# Clients encrypt neither a redaction, as of each `!login`, nor a reaction. They carry no text.
_NO_PLAINTEXT = ("m.room.encrypted", "m.room.redaction", "m.reaction")


def _checked(response):
    assert not isinstance(response, nio.ErrorResponse), response
    return response


class Person:
    def __init__(self, homeserver, user, password):
        self.id = user
        self.is_busy = asyncio.Lock()
        self.watched = None
        """The room of which `news` tells."""
        self._unseen = []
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
            timeline = {"limit": 100 if self.watched else 1}
            wanted = {
                "presence": _NOTHING,
                "room": {"timeline": timeline, "ephemeral": _NOTHING},
                "account_data": {"not_types": [str(self._sync_count)]},
            }
            answer = _checked(await self._nio.sync(0, wanted, set_presence="offline"))
            if watched := answer.rooms.join.get(self.watched):
                self._unseen += watched.timeline.events
            if any(isinstance(event, nio.DummyEvent) for event in answer.to_device_events):
                for room in self.rooms:  # Element too shares a key anew, once a session is mended.
                    self.discard_room_key(room)
            for room in answer.rooms.invite:
                _checked(await self._nio.join(room))
            if not (answer.to_device_events or answer.rooms.invite):
                break
        if self._nio.should_upload_keys:
            _checked(await self._nio.keys_upload())

    async def news(self):
        """What has come in the watched room, up to the first post whose key has not."""
        await self.sync()
        events = []
        with suppress(nio.EncryptionError):
            while self._unseen:
                if isinstance(event := self._unseen[0], nio.MegolmEvent):
                    event = self._nio.decrypt_event(event)
                events.append(event)
                del self._unseen[0]
        return list(_posts(events))

    def discard_room_key(self, room):
        self._nio.invalidate_outbound_session(room)

    async def open_room(self, *invited, is_encrypted):
        created = await self._nio.room_create(
            is_direct=True,
            preset=nio.RoomPreset.trusted_private_chat,
            invite=invited,
            initial_state=[nio.EnableEncryptionBuilder().as_dict()] if is_encrypted else [],
        )
        return _checked(created).room_id

    async def sees_joined(self, room, *users):
        await self.sync()
        known = self._nio.rooms.get(room)
        return known and set(users) <= known.users.keys() - known.invited_users.keys()

    async def devices_of(self, user):
        self._nio.users_for_key_query.add(user)
        return set(_checked(await self._nio.keys_query()).device_keys[user])

    async def say(self, room, text):
        await self._send(room, "m.room.message", {"msgtype": "m.text", "body": text})

    async def react(self, room, event, emoji):
        relation = {"rel_type": "m.annotation", "event_id": event, "key": emoji}
        await self._send(room, "m.reaction", {"m.relates_to": relation})

    async def _send(self, room, kind, content):
        if self._nio.should_query_keys:
            _checked(await self._nio.keys_query())
        _checked(await self._nio.room_send(room, kind, content, ignore_unverified_devices=True))

    async def latest(self, room):
        """The last few texts in the room, as far as they can be read."""
        await self.sync()
        page = _checked(await self._nio.room_messages(room, limit=5))
        return "\n".join(post.text or "" for post in _posts(page.chunk))

    async def read(self, room):
        posts, start = [], None
        while True:
            page = await self._nio.room_messages(
                room, start, direction=nio.MessageDirection.front, limit=_PAGE
            )
            posts += _posts(_checked(page).chunk)
            if not (page.chunk and (start := page.end)):
                return Timeline(self._nio.rooms[room].encrypted, posts)


def _posts(events):
    for event in events:
        source, is_locked = event.source, isinstance(event, nio.MegolmEvent)
        if "state_key" not in source:
            relation, at = source["content"].get("m.relates_to", {}), source["origin_server_ts"]
            yield Post(
                source["sender"],
                None if is_locked else source["content"].get("body", relation.get("key", "")),
                is_plaintext=source["type"] not in _NO_PLAINTEXT and not event.decrypted,
                at=at / 1000,
                arrived=at / 1000,
                id=source["event_id"],
                about=relation.get("event_id"),
                room_key=event.session_id,
            )
