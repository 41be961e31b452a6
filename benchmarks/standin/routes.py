"""The few endpoints that the contestants call. An access token is its user's id."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

from benchmarks.standin.state import Feed, Json, Room, State

_ONE_TIME_KEYS = {"signed_curve25519": 50}


class Routes:
    def __init__(self, state: State) -> None:
        self._state = state

    def application(self) -> web.Application:
        app = web.Application()
        for method, path, route in [
            ("GET", "/sync", self._sync),
            ("PUT", "/rooms/{room}/send/{kind}/{transaction}", self._send),
            ("PUT", "/rooms/{room}/redact/{event}/{transaction}", self._nothing),
            ("PUT", "/rooms/{room}/typing/{user}", self._typing),
            ("GET", "/rooms/{room}/state", self._room_state),
            ("GET", "/rooms/{room}/state/{kind}{slash:/?}", self._state_event),
            ("PUT", "/rooms/{room}/state/{kind}/{key}", self._put_state),
            ("GET", "/rooms/{room}/event/{event}", self._attachment),
            ("POST", "/join/{room}", self._join),
            ("GET", "/profile/{user}", self._nothing),
            ("GET", "/login", self._nothing),
            ("POST", "/login", self._login),
            ("GET", "/account/whoami", self._whoami),
            ("POST", "/user/{user}/filter", self._filter),
            ("GET", "/user/{user}/account_data/{kind}", self._nothing),
            ("PUT", "/user/{user}/account_data/{kind}", self._nothing),
            ("PUT", "/user/{user}/rooms/{room}/account_data/{kind}", self._nothing),
            ("POST", "/keys/query", self._query_keys),
            ("POST", "/keys/upload", self._upload_keys),
            ("POST", "/keys/device_signing/upload", self._upload_keys),
            ("POST", "/keys/signatures/upload", self._nothing),
        ]:
            app.router.add_route(method, f"/_matrix/client/v3{path}", _in_json(route))
        app.router.add_get("/_matrix/client/v1/media/download/localhost/{file}", self._download)
        app.router.add_route("*", "/{path:.*}", _unknown)
        return app

    async def _login(self, request: web.Request) -> Json:
        body = await request.json()
        user = body["identifier"]["user"]
        self._state.feeds.setdefault(user, Feed())
        return {"user_id": user, "access_token": user, "device_id": body.get("device_id", "A")}

    async def _whoami(self, request: web.Request) -> Json:
        return {"user_id": _user(request)}

    async def _filter(self, _: web.Request) -> Json:
        return {"filter_id": "0"}

    async def _sync(self, request: web.Request) -> Json:
        user, since = _user(request), int(request.query.get("since", 0))
        feed = self._state.feeds[user]
        if "since" in request.query and since == len(feed.entries):
            feed.is_followed.set()
            feed.grown.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(int(request.query.get("timeout", 0)) / 1000):
                    await feed.grown.wait()
        return {
            "next_batch": str(len(feed.entries)),
            "rooms": self._state.news(user, since),
            "device_one_time_keys_count": _ONE_TIME_KEYS,
        }

    async def _send(self, request: web.Request) -> Json:
        user, path, content = _user(request), request.match_info, await request.json()
        key = user, path["transaction"]
        if key not in self._state.sent:
            event = self._state.post(self._room(request), user, path["kind"], content)
            self._state.sent[key] = event["event_id"]
        return {"event_id": self._state.sent[key]}

    async def _typing(self, request: web.Request) -> Json:
        is_typing = (await request.json())["typing"]
        self._state.show_typing(self._room(request), [_user(request)] if is_typing else [])
        return {}

    async def _room_state(self, request: web.Request) -> list[Json]:
        return list(self._room(request).state.values())

    async def _state_event(self, request: web.Request) -> object:
        return self._room(request).state[request.match_info["kind"], ""]["content"]

    async def _put_state(self, request: web.Request) -> Json:
        path, content = request.match_info, await request.json()
        room = self._room(request)
        event = self._state.post(room, _user(request), path["kind"], content, path["key"])
        return {"event_id": event["event_id"]}

    async def _attachment(self, request: web.Request) -> Json:
        return self._state.attachments[request.match_info["event"]]

    async def _download(self, request: web.Request) -> web.Response:
        return web.Response(body=self._state.files[request.match_info["file"]])

    async def _join(self, request: web.Request) -> Json:
        self._state.join(self._room(request), _user(request))
        return {"room_id": request.match_info["room"]}

    async def _upload_keys(self, request: web.Request) -> Json:
        self._state.keys[_user(request)] |= await request.json()
        return {"one_time_key_counts": _ONE_TIME_KEYS}

    async def _query_keys(self, request: web.Request) -> Json:
        answer: Json = {"device_keys": {}, "master_keys": {}, "self_signing_keys": {}}
        for user in (await request.json())["device_keys"]:
            keys = self._state.keys[user]
            if device := keys.get("device_keys"):
                answer["device_keys"][user] = {device["device_id"]: device}
            if "master_key" in keys:
                answer["master_keys"][user] = keys["master_key"]
                answer["self_signing_keys"][user] = keys["self_signing_key"]
        return answer

    async def _nothing(self, _: web.Request) -> Json:
        return {}

    def _room(self, request: web.Request) -> Room:
        return self._state.rooms[request.match_info["room"]]


async def _unknown(request: web.Request) -> web.Response:
    print(f"  the stand-in lacks {request.method} {request.path}", file=sys.stderr)
    return web.json_response({"errcode": "M_UNRECOGNIZED"}, status=404)


def _user(request: web.Request) -> str:
    header = request.headers.get("Authorization", "").removeprefix("Bearer ")
    return header or request.query["access_token"]


def _in_json(
    route: Callable[[web.Request], Awaitable[object]],
) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handle(request: web.Request) -> web.Response:
        return web.json_response(await route(request))

    return handle
