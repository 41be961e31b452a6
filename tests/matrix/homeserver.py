"""Rooms whose history is paged as by Synapse's `handlers/pagination.py`, behind a fake `Client`.

Events are ordered by depth. One that our server has missed is fetched only while someone reads
backwards, and then counts as older than every cursor.
"""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import parse_qsl, unquote, urlsplit

from bridge.matrix.errors import Denied, TooLarge

BOT, ALICE, BOB = "@bot:near", "@alice:near", "@bob:far"


@dataclass
class Stored:
    depth: int
    stream: int
    event: dict
    is_missed: bool

    @property
    def place(self):
        return self.depth, self.stream


class Homeserver:
    user_id = BOT

    def __init__(self):
        self.rooms = defaultdict(list)
        self.stream = 0
        self.requests = []
        self.faults = {}
        """An exception, or an event to wait for, by a fragment of the path."""
        self.largest_page = 1000
        self.reaches_others = True

    @property
    def cursor(self):
        return f"s{self.stream}"

    def post(self, room, sender, kind, content, *, is_missed=False, depth=None, **fields):
        self.stream += 1
        depth = depth or max((each.depth for each in self.rooms[room]), default=0) + 1
        event = {"event_id": f"${self.stream}", "sender": sender, "type": kind, "content": content}
        stream = -self.stream if is_missed else self.stream
        self.rooms[room].append(Stored(depth, stream, event | fields, is_missed))

    def say(self, room, *texts, sender=BOB, **options):
        for text in texts:
            self.post(room, sender, "m.room.message", {"body": str(text)}, **options)

    def member(self, room, user, membership, before=None, **options):
        fields = {"state_key": user, "unsigned": {"prev_content": {"membership": before}}}
        self.post(room, user, "m.room.member", {"membership": membership}, **fields, **options)

    def entry(self, room, since, length=20):
        """The room's part of a sync. It is cut where events were missed."""
        after = int(since[1:])
        missed = [-each.stream for each in self.rooms[room] if -each.stream > after]
        news = [each for each in self.rooms[room] if each.stream > after]
        shown = [each for each in news if each.stream > max(missed, default=0)][-length:]
        if not shown:
            return None
        left_out = [each.event for each in news if each not in shown and "state_key" in each.event]
        timeline = {
            "events": [each.event for each in shown],
            "limited": bool(missed) or len(shown) < len(news),
            "prev_batch": f"s{shown[0].stream - 1}",
        }
        return {"timeline": timeline, "state": {"events": left_out}}

    async def call(self, build, *args, max_bytes=None):
        url = urlsplit(build("", *args)[1])
        path, query = (
            unquote(url.path).removeprefix("/_matrix/client/v3"),
            dict(parse_qsl(url.query)),
        )
        self.requests.append(path)
        await asyncio.sleep(0)
        for fault in [each for fragment, each in self.faults.items() if fragment in path]:
            if isinstance(fault, Exception):
                raise fault
            await fault.wait()
        answer = self._answer(path.strip("/").split("/"), query)
        if max_bytes and len(json.dumps(answer)) > max_bytes:
            raise TooLarge("the response is too large")
        return answer

    def _answer(self, path, query):
        match path:
            case ["joined_rooms"]:
                return {"joined_rooms": list(self.rooms)}
            case ["rooms", room, _] if room not in self.rooms:
                raise Denied("403", 403, {"errcode": "M_FORBIDDEN"})
            case ["rooms", room, "messages"]:
                return self._messages(self.rooms[room], query)
            case ["rooms", room, "state"]:
                return {"chunk": list(self._state(room).values())}
            case ["rooms", room, "members"]:
                state = self._state(room).values()
                return {"chunk": [each for each in state if each["type"] == "m.room.member"]}
            case ["rooms", room, "state", kind] if (kind, "") in self._state(room):
                return self._state(room)[kind, ""]["content"]
        raise Denied("404", 404, {"errcode": "M_NOT_FOUND"})

    def _state(self, room):
        events = (each.event for each in self.rooms[room] if "state_key" in each.event)
        return {(each["type"], each["state_key"]): each for each in events}

    def _messages(self, room, query):
        assert query["dir"] == "b"
        size, start = min(int(query["limit"]), self.largest_page), query.get("from", self.cursor)
        kinds = json.loads(query.get("filter", "{}")).get("types")

        def is_before(each, token):
            if token[0] == "s":
                return each.stream <= int(token[1:])
            return each.place < tuple(json.loads(token[1:]))

        def page():
            found = [
                each
                for each in room
                if not each.is_missed
                and is_before(each, start)
                and not ("to" in query and is_before(each, query["to"]))
                and (kinds is None or each.event["type"] in kinds)
            ]
            return sorted(found, key=lambda each: each.place, reverse=True)[:size]

        found = page()
        if len(found) < size or any(a.depth - b.depth > 2 for a, b in pairwise(found)):
            here = [each.depth for each in room if not each.is_missed and is_before(each, start)]
            near = [e for e in room if e.is_missed and e.depth > max(here, default=0) - 2 * size]
            for each in near[-100:] if self.reaches_others else ():
                each.is_missed = False
            found = page()
        end = {"end": f"t{list(found[-1].place)}"} if found else {}
        return {"chunk": [each.event for each in found], **end}
