"""Where the demo's replies come from: the simulator, the owner's own Pouchy, or a model."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from pydantic import ValidationError

from bridge.config import OpenAiBackend, PouchyBackend
from bridge.config.models import Speech
from bridge.core.wire import Json
from bridge.demo.ports import bypass_proxy
from bridge.demo.pouchy import Simulator
from bridge.demo.scene import DemoError
from bridge.demo.smalltalk import smalltalk

_PERSONA = "Alice is out hiking until Sunday evening. She has a cat called Miso."


@dataclass(frozen=True, slots=True)
class Source:
    backend: PouchyBackend | OpenAiBackend
    options: str
    """What to look at if the login fails."""
    description: str
    token: str = field(default="", repr=False)
    persona: str = ""
    extras: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Shown beside the passwords."""


@asynccontextmanager
async def open_source(
    pouchy_token: str | None, pouchy_url: str | None, openai_url: str | None, model: str | None
) -> AsyncIterator[Source]:
    if openai_url is not None or model is not None:
        if pouchy_token is not None or pouchy_url is not None:
            raise DemoError("Give the --pouchy options, or --openai-url and --model, but not both.")
        yield _model(openai_url, model)
    elif pouchy_token is not None:
        backend = _pouchy(pouchy_url)
        told = f"The replies come from {backend.base_url}, and count against your token."
        yield Source(backend, "--pouchy-token", told, pouchy_token)
    elif pouchy_url is not None:
        raise DemoError("--pouchy-url needs --pouchy-token. Leave both out for the simulator.")
    else:
        async with Simulator() as simulator:
            simulator.script, token = smalltalk, simulator.issue_token()
            bypass_proxy(simulator.url)
            told = "The replies are scripted: Pouchy is simulated. All else is real."
            extras = {"Alice's token": token}
            yield Source(_pouchy(simulator.url), "the simulator", told, token, extras=extras)


def sections_for_calls(speech_url: str | None, *, has_own_voice: bool, is_linked: bool) -> Json:
    if not is_linked:
        raise DemoError("Calls are taken only in linked chats. Leave out --invited.")
    if speech_url is None:
        if has_own_voice:
            return {"calls": {}}
        raise DemoError("--call needs --speech-url. `make demo ARGS=--call` starts such a server.")
    try:
        speech = Speech(base_url=speech_url.strip())
    except ValidationError:
        raise DemoError("--speech-url must be an address like http://127.0.0.1:8000/v1.") from None
    return {"speech": speech, "transcription": {"base_url": speech.base_url}}


def _pouchy(url: str | None) -> PouchyBackend:
    if url is None:
        return PouchyBackend(type="pouchy")
    try:
        return PouchyBackend(type="pouchy", base_url=url.strip())
    except ValidationError:
        raise DemoError("--pouchy-url must be an address like https://www.pouchy.ai.") from None


def _model(url: str | None, model: str | None) -> Source:
    if url is None or not (model := (model or "").strip()):
        raise DemoError("--openai-url and --model go together. Give both.")
    try:
        backend = OpenAiBackend(type="openai", base_url=url.strip(), model=model)
    except ValidationError:
        raise DemoError("--openai-url must be an address like http://127.0.0.1:11434/v1.") from None
    told = (
        f"The replies come from {model} at {backend.base_url}.\n"
        f"All it knows (/bot !persona <text> changes it): {_PERSONA}"
    )
    return Source(backend, "--openai-url and --model", told, persona=_PERSONA)
