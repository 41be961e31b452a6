"""An OpenAI-compatible server on loopback, with the quirks of the real ones.

A script is given each `Request` and returns what the model does:

    "text"                       says it, a word to a chunk
    Answer(...)                  streams the given pieces and calls, and ends as told
    Failure(status, message)     an error answer
    an aiohttp response          anything else
"""

import base64
import inspect
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from aiohttp import web

from bridge.companions.openai.probes import GREETING
from bridge.demo.ports import ReservedPort
from bridge.operating.check.models import CALL_FOR, LOOK
from tests.support.speech import ogg_opus, tone

MODEL = "simulated"
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


@dataclass
class Request:
    body: dict
    key: str | None
    headers: dict = field(default_factory=dict)
    length: int = 0
    """Of its JSON as it was sent, in characters."""

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """Of the last user message."""
        return _text(self._question)

    @property
    def images(self):
        """The bytes of each picture in the last user message."""
        urls = [part["image_url"]["url"] for part in _parts(self._question, "image_url")]
        return [base64.b64decode(url.partition(";base64,")[2]) for url in urls]

    @property
    def prompt(self):
        return "\n".join(_text(message) for message in self.messages)

    @property
    def instructions(self):
        """The system message, which holds the briefing."""
        return "".join(_text(each) for each in self.messages if each["role"] == "system")

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def tool_results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def _question(self):
        return next(message for message in reversed(self.messages) if message["role"] == "user")


@dataclass
class Sound:
    name: str
    mime: str
    data: bytes
    model: str
    key: str | None


@dataclass
class Answer:
    pieces: Sequence = ()
    """Each is text, a whole delta, raw bytes, or an async function at which the stream waits."""
    calls: Sequence[tuple[str, dict]] = ()
    finish: str | None = "stop"
    """None ends the stream with neither a reason nor `[DONE]`."""
    drops_connection: bool = False
    usage: dict | None = field(default_factory=lambda: USAGE)
    """A stream has it only if the request asks for it."""


@dataclass
class Failure:
    status: int
    message: str = "It went wrong."
    code: str | None = None
    headers: dict = field(default_factory=dict)

    def response(self):
        error = {"message": self.message, "code": self.code}
        return web.json_response({"error": error}, status=self.status, headers=self.headers)


async def echo(request):
    return f"You said: {request.text}"


async def speak(body):
    return (ogg_opus if body["response_format"] == "opus" else tone)(body["input"])


class OpenAiSimulator:
    def __init__(self):
        self.script = echo
        self.ledger = []
        """Each chat request that had a good key and model, but for the probes."""
        self.probes = []
        """The requests of `!login` and `check`, which the script does not see."""
        self.quirk = lambda request: None
        """A provider's own rule: what it returns answers the request, probe or not."""
        self.transcript = "Words from a voice note."
        """Or a `Failure`, an aiohttp response, or an async function from a `Sound` to these."""
        self.sounds = []
        self.speech = speak
        """From a request's JSON to a file's bytes, a `Failure` or an aiohttp response."""
        self.spoken = []
        """The JSON of each request for speech that had a good key."""
        self.keys = None
        """Those that are accepted. None accepts any, and none at all."""
        self.models = None
        """Those that exist. None answers to any name, as llama.cpp does."""
        self.streams = True
        self.has_tools = True
        self.has_vision = True

    async def __aenter__(self):
        app = web.Application(client_max_size=64 * 1024 * 1024)
        app.router.add_post("/v1/chat/completions", self._chat)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        app.router.add_post("/v1/audio/speech", self._speak)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await self._runner.setup()
        self._port = ReservedPort()
        await web.TCPSite(self._runner, "127.0.0.1", self._port.number).start()
        self.url = f"http://127.0.0.1:{self._port.number}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def play(self, *outcomes):
        """Answer the next requests with these, and those after them as before."""
        queue, before = list(outcomes), self.script

        async def script(request):
            return queue.pop(0) if queue else await before(request)

        self.script = script

    def _refusal(self, http):
        if self.keys is not None and _key(http) not in self.keys:
            return Failure(401, f"Incorrect API key provided: {_key(http)}", "invalid_api_key")
        return None

    async def _chat(self, http):
        request = Request(await http.json(), _key(http), dict(http.headers), len(await http.text()))
        outcome = self._refusal(http) or await self._outcome(request)
        if isinstance(outcome, str):
            outcome = Answer(re.findall(r"\S+\s*|\s+", outcome))
        if not isinstance(outcome, Answer):
            return outcome.response() if isinstance(outcome, Failure) else outcome
        if self.streams and request.body.get("stream"):
            try:
                return await _stream(http, outcome, request.body.get("stream_options") or {})
            except ConnectionResetError:  # The bridge was killed in mid-answer.
                return web.Response()
        return _whole(outcome)

    async def _outcome(self, request):
        model = request.body["model"]
        if self.models is not None and model not in self.models:
            return Failure(404, f'model "{model}" not found, try pulling it first')
        is_probe = any(text in request.text for text in (GREETING, CALL_FOR, LOOK))
        (self.probes if is_probe else self.ledger).append(request)
        if (outcome := self.quirk(request)) is not None:
            return outcome
        if request.tools and not self.has_tools:
            return Failure(400, f"{model} does not support tools")
        if request.images and not self.has_vision:
            return Failure(500, "image input is not supported - hint: provide the mmproj")
        return _pass_the_probe(request) if is_probe else await self.script(request)

    async def _transcribe(self, http):
        form = await http.post()
        upload = form["file"]
        with upload.file as file:
            data = file.read()
        if refusal := self._refusal(http):
            return refusal.response()
        sound = Sound(upload.filename, upload.content_type, data, form["model"], _key(http))
        self.sounds.append(sound)
        is_scripted = inspect.iscoroutinefunction(self.transcript)
        outcome = await self.transcript(sound) if is_scripted else self.transcript
        if isinstance(outcome, str):
            return web.json_response({"text": outcome})
        return outcome.response() if isinstance(outcome, Failure) else outcome

    async def _speak(self, http):
        if refusal := self._refusal(http):
            return refusal.response()
        self.spoken.append(body := await http.json())
        outcome = await self.speech(body)
        if isinstance(outcome, bytes):
            return web.Response(body=outcome, content_type=f"audio/{body['response_format']}")
        return outcome.response() if isinstance(outcome, Failure) else outcome


def _pass_the_probe(request):
    if CALL_FOR in request.text and request.tools and not request.tool_results:
        return Answer(calls=[("notify_owner", {"note": "The parcel has come."})])
    return "Red." if request.images else "OK."


async def _stream(http, answer, options):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(http)
    opening = (b": keep-alive\n\n", {"role": "assistant", "content": None})
    for piece in (*opening, *answer.pieces, *_fragments(answer.calls)):
        if inspect.iscoroutinefunction(piece):
            await piece()
        else:
            await response.write(piece if isinstance(piece, bytes) else _chunk(piece))
    if answer.drops_connection:
        http.transport.close()
    elif answer.finish:
        ending = _chunk({}, "tool_calls" if answer.calls else answer.finish)
        last = {"choices": [], "usage": answer.usage if options.get("include_usage") else {}}
        await response.write(ending + f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n".encode())
    return response


def _chunk(piece, finish=None):
    delta = {"content": piece} if isinstance(piece, str) else piece
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


def _fragments(calls):
    for index, (name, arguments) in enumerate(calls):
        yield {"tool_calls": [{"index": index, **_call(index, name, "")}]}
        for part in re.findall(".{1,5}", json.dumps(arguments)):
            yield {"tool_calls": [{"index": index, "function": {"arguments": part}}]}


def _whole(answer):
    message = {
        "role": "assistant",
        "content": "".join(piece for piece in answer.pieces if isinstance(piece, str)) or None,
        "tool_calls": [
            _call(index, name, json.dumps(arguments))
            for index, (name, arguments) in enumerate(answer.calls)
        ],
    }
    for piece in answer.pieces:
        message |= piece if isinstance(piece, dict) else {}
    choice = {"message": message, "finish_reason": answer.finish}
    return web.json_response({"choices": [choice], "usage": answer.usage})


def _call(index, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{index}", "type": "function", "function": function}


def _key(http):
    return http.headers.get("Authorization", "").removeprefix("Bearer ") or None


def _parts(message, kind):
    content = message.get("content") or ""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [part for part in parts if part["type"] == kind]


def _text(message):
    return "\n".join(part["text"] for part in _parts(message, "text"))
