"""The HTTP side: the characters, their memories, the agent's switches and the access key."""

import asyncio
import itertools

from aiohttp import web

from tests.support.neko.character import DEFAULT_VOICE

MAX_NAME_UNITS = 60
THREADS = 16
"""Each open session holds one, and a request that finds none is never answered."""
RESERVED_FIELDS = {"档案名", "_reserved", "system_prompt", "voice_id", "live2d"}


class Routes:
    def __init__(self, neko):
        self._neko = neko

    def table(self):
        return [
            web.get("/api/agent/flags", self._flags),
            web.get("/api/characters", self._list),
            web.post("/api/characters/catgirl", self._create),
            web.put("/api/characters/catgirl/{name}", self._rewrite),
            web.put("/api/characters/catgirl/voice_id/{name}", self._give_voice),
            web.delete("/api/characters/catgirl/{name}", self._delete),
            web.get("/api/memory/recent_files", self._histories),
        ]

    @web.middleware
    async def door(self, request, handler):
        if answer := self._neko.intercept(request):
            return answer
        if self._neko.open_sockets >= THREADS:
            await asyncio.Future()
        if not self._neko.is_set_up:
            return _refusal(409)
        key = self._neko.access_key
        if key and request.headers.get("Authorization") != f"Bearer {key}":
            return _refusal(401)
        return await handler(request)

    async def _flags(self, _request):
        """The real server passes on the text of httpx's error, and a timeout has none."""
        if self._neko.slow_flags:
            self._neko.slow_flags -= 1
            return _refusal(502, "")
        if self._neko.agent_is_on is None:
            return _refusal(502, "All connection attempts failed")
        return _success(analyzer_enabled=self._neko.agent_is_on, agent_flags=self._neko.agent_flags)

    async def _list(self, _request):
        profiles = {name: each.profile() for name, each in self._neko.characters.items()}
        return web.json_response(
            {"主人": self._neko.master, "猫娘": profiles, "当前猫娘": self._neko.current}
        )

    async def _create(self, request):
        body = await request.json()
        wanted = body.get("档案名", "")
        units = sum(1 if letter.isascii() else 2 for letter in wanted)
        if not 0 < units <= MAX_NAME_UNITS or set(wanted) & set("./@:"):
            return _refusal(400)
        names = itertools.chain([wanted], (f"{wanted}({n})" for n in itertools.count(1)))
        name = next(name for name in names if name not in self._neko.characters)
        self._neko.add_character(name, _writable(body))
        return _success(character_name=name)

    async def _rewrite(self, request):
        if not (character := self._neko.characters.get(request.match_info["name"])):
            return _refusal(404)
        body = await request.json()
        if body.get("voice_id", DEFAULT_VOICE) not in self._neko.voices:
            return _refusal(400)
        character.fields, character.voice = _writable(body), body.get("voice_id", character.voice)
        character.history.clear()
        return _success()

    async def _give_voice(self, request):
        if not (character := self._neko.characters.get(request.match_info["name"])):
            return _refusal(404)
        if (voice := (await request.json())["voice_id"]) and voice not in self._neko.voices:
            return _refusal(400)
        character.voice = voice
        return _success()

    async def _delete(self, request):
        name = request.match_info["name"]
        if name == self._neko.current:
            return _refusal(400)
        if name not in self._neko.characters:
            return _refusal(404)
        if not self._neko.characters[name].can_remember:
            return _refusal(503)
        if self._neko.failing_deletions:
            self._neko.failing_deletions -= 1
            return _refusal(500)
        del self._neko.characters[name]
        self._neko.disk.pop(name, None)
        return _success()

    async def _histories(self, _request):
        return web.json_response({"files": sorted(f"recent_{n}.json" for n in self._neko.disk)})


def _writable(body):
    return {key: value for key, value in body.items() if value and key not in RESERVED_FIELDS}


def _success(**body):
    return web.json_response({"success": True, **body})


def _refusal(status, error="the server's own words"):
    return web.json_response({"success": False, "error": error}, status=status)
