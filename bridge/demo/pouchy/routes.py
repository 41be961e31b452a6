"""The HTTP API, one function for each route."""

import asyncio
import contextlib
import functools
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from aiohttp import web

from bridge.demo.pouchy import wire
from bridge.demo.pouchy.faults import Respond
from bridge.demo.pouchy.script import Turn
from bridge.demo.pouchy.service import Pair, Service
from bridge.demo.pouchy.session import Session, new_id
from bridge.demo.pouchy.stream import Stream
from bridge.demo.pouchy.wire import ApiError, Json

_VISITOR_ID = re.compile(r"[A-Za-z0-9_-]{8,64}")
_MAX_TEXT_UNITS = 32_000
_MAX_IMAGES = 4
_MAX_HISTORY = 50
SCREENED_INSTRUCTIONS = "You represent your owner to a visitor, and keep their secrets."


@dataclass(frozen=True, slots=True)
class Call:
    service: Service
    request: web.Request
    token: str
    body: Json
    may_stream: bool

    def session(self, scope: str | None = None) -> Session:
        self.service.authorise(self.token, scope)
        session = self.service.find(self.token, self.request.match_info["id"])
        if session is None:
            raise ApiError(404, "session_not_found")
        return session

    def text(self, key: str) -> str:
        value = self.body.get(key)
        if not isinstance(value, str) or not value.strip():
            raise ApiError(400, "invalid_request", f"{key} is required")
        return value

    def number(self, key: str, default: int) -> int:
        value = self.request.query.get(key, "")
        return int(value) if value.isdecimal() else default


Answer = Json | web.StreamResponse
Route = Callable[[Call], Awaitable[Answer]]


async def _handshake(call: Call) -> Answer:
    service = call.service
    service.handshakes.append(call.body)
    visitor = (call.body.get("visitor") if service.settings.knows_visitors else None) or {}
    if visitor:
        service.authorise(call.token, "represent")
        if not _VISITOR_ID.fullmatch(str(visitor.get("id"))):
            raise ApiError(400, "invalid_request", "visitor.id is malformed")
    session = service.resume(call.token, call.body.get("surface", "default"), visitor.get("id"))
    session.display_name = visitor.get("displayName")
    session.tools = call.body.get("tools") or ()
    session.modalities = [
        modality
        for modality in call.body.get("modalities") or ["text"]
        if modality != "voice" or "voice" in service.scopes[call.token]
    ]
    paired = {pair.visitor_id for pair in service.pairs if pair.owner_token == call.token}
    return {
        "ok": True,
        "session": session.id,
        "resumeCursor": len(session.log),
        "grantedScopes": service.scopes[call.token],
        "modalities": session.modalities,
        "representative": bool(visitor),
        "visitorPaired": session.visitor_id in paired,
        **session.pending_calls(),
    }


async def _input(call: Call) -> Answer:
    session = call.session("chat")
    turn = _parse_turn(call, session)
    result: asyncio.Future[Json]
    if replayed := session.replay(turn.turn_id):
        result = asyncio.Future()
        result.set_result(replayed)
    elif session.turn:
        raise ApiError(409, "turn_pending")
    else:
        call.service.bill(turn)
        result = call.service.advance(session, turn)
    if call.body.get("stream") and call.may_stream and not session.settings.old_format:
        return await _stream_turn(call, result)
    return _buffer_turn(call, await result)


def _parse_turn(call: Call, session: Session) -> Turn:
    text, images = _within_limit(call.text("text")), call.body.get("images", ())
    if images:
        call.service.authorise(call.token, "files")
    if len(images) > _MAX_IMAGES or not all(image.startswith("data:") for image in images):
        raise ApiError(400, "invalid_request", "images must be at most four data: URLs")
    return Turn(
        token=call.token,
        session=session.id,
        surface=session.surface,
        visitor_id=session.visitor_id,
        display_name=session.display_name,
        turn_id=call.body.get("turnId"),
        text=text,
        images=images,
        instructions=_instructions(call),
        tools=[str(tool.get("name")) for tool in session.tools],
    )


def _instructions(call: Call) -> str:
    handling = call.service.settings.instructions
    if "instructions" not in call.body or handling == "ignored":
        return ""
    call.service.authorise(call.token, "chat.instructions")
    if handling == "refused":
        raise ApiError(400, "invalid_request", "a representative session takes no instructions")
    return _within_limit(call.text("instructions"))


def _within_limit(text: str) -> str:
    if len(text.encode("utf-16-le", "surrogatepass")) // 2 > _MAX_TEXT_UNITS:
        raise ApiError(413, "payload_too_large")
    return text


async def _stream_turn(call: Call, result: Awaitable[Json]) -> Answer:
    response = await wire.begin_events(call.request, call.service.settings)
    done = await result
    frames = []
    if text := done.get("text"):
        # A false start, so that a client that forgets `reset` shows it.
        frames += [wire.frame("delta", {"text": "Let me think."}), wire.frame("reset", {})]
        middle = len(text) // 2
        frames += [wire.frame("delta", {"text": part}) for part in (text[:middle], text[middle:])]
    await response.write(b"".join([*frames, wire.frame("done", done)]))
    return response


def _buffer_turn(call: Call, done: Json) -> Answer:
    if not done["ok"]:
        raise ApiError(done["status"], done["code"])
    if call.service.settings.old_format:
        left_out = {"text", "envelope", "usage", "toolCalls"}
    else:
        left_out = set() if done.get("duplicate") else {"text", "envelope"}
    return {key: value for key, value in done.items() if key not in left_out}


async def _stream(call: Call) -> Answer:
    stream = Stream(call.request, call.session("events.subscribe"), call.number("cursor", 0))
    call.service.streams.add(stream)
    try:
        return await stream.serve()
    finally:
        call.service.streams.discard(stream)


async def _tool_result(call: Call) -> Answer:
    session = call.session("chat")
    ok, result = call.body.get("ok") is not False, call.body.get("result")
    turn = session.answer_call(call.text("callId"), ok, result)
    if session.owed:
        return {"ok": True, "allDone": False}
    await call.service.advance(session, turn)
    return {"ok": True, "allDone": True}


async def _call(call: Call) -> Answer:
    session = call.session("call")
    if call.service.call_provider is None:
        raise ApiError(503, "unavailable", "no voice provider")
    session.call = new_id("gen")
    instructions = SCREENED_INSTRUCTIONS if session.visitor_id else "You talk with your owner."
    return {"ok": True, "callGen": session.call, **call.service.call_provider(instructions)}


async def _end(call: Call) -> Answer:
    session = call.service.find(call.token, call.request.match_info["id"])
    if session is None:
        return {"ok": False, "facts": 0, "skipped": "no_session"}
    call.service.ended.append(session.id)
    if call.body.get("callGen", session.call) == session.call:
        session.call = None
    if transcript := call.body.get("transcript"):
        call.service.transcripts.append(transcript)
    session.abandon_paused_turn()
    if session.settings.end_gives_new_id:
        del call.service.sessions[session.id]
    if not (session.history or transcript):
        return {"ok": False, "facts": 0, "skipped": "no_content"}
    return {"ok": True, "facts": 0}


async def _ping(call: Call) -> Answer:
    call.session()
    return {"ok": True}


async def _history(call: Call) -> Answer:
    limit = max(1, min(call.number("limit", 20), _MAX_HISTORY))
    return {"ok": True, "history": call.session("chat").history[-limit:]}


async def _pair(call: Call) -> Answer:
    pair = Pair(call.token, call.text("visitorToken"), call.text("visitorId"))
    call.service.authorise(pair.owner_token, "represent:pair")
    # The hardest reading for a client: the visitor's faults look just like the owner's.
    call.service.authorise(pair.visitor_token, "social.message")
    if pair.visitor_token == pair.owner_token:
        raise ApiError(400, "invalid_request", "cannot pair a user with themselves")
    call.service.pairs.append(pair)
    return {"ok": True, "pairId": new_id("pair")}


async def _avatar(call: Call) -> Answer:
    name, image_url = call.service.companion_name, call.service.portrait_url
    return {"ok": True, "name": name, "archetype": "pet", "vrmUrl": None, "imageUrl": image_url}


ROUTES: dict[str, tuple[str, str, Route]] = {
    "session": ("POST", "/session", _handshake),
    "input": ("POST", "/session/{id}/input", _input),
    "stream": ("GET", "/session/{id}/stream", _stream),
    "tool-result": ("POST", "/session/{id}/tool-result", _tool_result),
    "call": ("POST", "/session/{id}/call", _call),
    "end": ("POST", "/session/{id}/end", _end),
    "ping": ("POST", "/session/{id}/ping", _ping),
    "history": ("GET", "/session/{id}/history", _history),
    "pair": ("POST", "/pair", _pair),
    "avatar": ("GET", "/avatar", _avatar),
}


def build_app(service: Service) -> web.Application:
    app = web.Application(client_max_size=32 * 1024 * 1024)
    for name, (method, path, route) in ROUTES.items():
        app.router.add_route(method, f"/api/companion{path}", _handler(service, name, route))
    app.router.add_get("/files/{id}", functools.partial(_file, service))
    return app


async def _file(service: Service, request: web.Request) -> web.StreamResponse:
    """Takes no token: to know the address is enough."""
    service.requests.append("file")
    if request.match_info["id"] not in service.files:
        raise web.HTTPNotFound
    data, mime = service.files[request.match_info["id"]]
    return web.Response(body=data, content_type=mime)


def _handler(service: Service, name: str, route: Route) -> Respond:
    async def handle(request: web.Request) -> web.StreamResponse:
        service.requests.append(name)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        fault = service.take_fault(name, token)
        if fault is None:
            return await carry_out(request, token, may_stream=True)
        if fault.after_effect:
            await carry_out(request, token, may_stream=False)
        return await fault.respond(request)

    async def carry_out(request: web.Request, token: str, may_stream: bool) -> web.StreamResponse:
        headers = wire.version_header(service.settings)
        try:
            service.authorise(token)
            answer = await route(Call(service, request, token, await _body(request), may_stream))
        except ApiError as error:
            return web.json_response(error.body, status=error.status, headers=headers)
        except ConnectionError:
            # The client hung up, which is its right; aiohttp would log a traceback.
            return web.Response()
        return web.json_response(answer, headers=headers) if isinstance(answer, dict) else answer

    return handle


async def _body(request: web.Request) -> Json:
    if not request.body_exists:
        return {}
    with contextlib.suppress(ValueError):
        if isinstance(body := await request.json(), dict):
            return body
    raise ApiError(400, "invalid_request", "the body must be a JSON object")
