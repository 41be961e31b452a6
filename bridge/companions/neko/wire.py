"""The frames of the WebSocket: ours as JSON, the server's as values. Its free text stops here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from bridge.companions.pictures import data_url
from bridge.core.media import File
from bridge.core.wire import Json, parse_object, text_at

START_TEXT: Json = {"action": "start_session", "input_type": "text", "new_session": False}
START_AUDIO: Json = {**START_TEXT, "input_type": "audio"}
SESSION_FAILED = "session_failed"
PING: Json = {"action": "ping"}

OGG = b"OggS"
SPEECH_RATE = 48_000
"""The server's speech is either Ogg, or mono PCM16 at this rate."""


class Code(StrEnum):
    """Why a reply failed or was withdrawn. Only these are repeated in an error."""

    KEY_REJECTED = "API_KEY_REJECTED"
    NO_RESPONSE = "LLM_NO_RESPONSE"
    UPSTREAM_ERROR = "LLM_UPSTREAM_ERROR"
    UNREACHABLE = "LLM_CONNECTION_EXHAUSTED"
    ARREARS = "API_ARREARS"
    REQUEST_FAILED = "TEXT_GEN_ERROR"
    TRUNCATED = "RESPONSE_LENGTH_TRUNCATED"
    TOO_LONG = "RESPONSE_TOO_LONG"
    INVALID = "RESPONSE_INVALID"
    BROKE_OFF = "TEXT_GEN_ERROR_AFTER_PARTIAL"


PROVIDER_ERRORS = (Code.UPSTREAM_ERROR, Code.UNREACHABLE, Code.ARREARS, Code.REQUEST_FAILED)


class Ending(StrEnum):
    NORMAL = "turn end"
    CALLBACK = "turn end agent_callback"
    ABANDONED = "turn abandoned"


@dataclass(frozen=True, slots=True)
class Started:
    pass


@dataclass(frozen=True, slots=True)
class Stopped:
    """The session is of no more use, though its socket may stay open and answer pings."""

    cause: str


@dataclass(frozen=True, slots=True)
class Pong:
    pass


@dataclass(frozen=True, slots=True)
class Text:
    request: str
    speech: str
    starts_message: bool
    text: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Discarded:
    request: str
    will_retry: bool
    code: Code | None


@dataclass(frozen=True, slots=True)
class Status:
    code: Code


@dataclass(frozen=True, slots=True)
class End:
    request: str
    ending: Ending


@dataclass(frozen=True, slots=True)
class SoundFollows:
    speech: str


@dataclass(frozen=True, slots=True)
class Sound:
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class SoundDone:
    speech: str


@dataclass(frozen=True, slots=True)
class Activity:
    """The caller has finished saying something."""

    interrupted_speech: str


@dataclass(frozen=True, slots=True)
class Heard:
    text: str = field(repr=False)


TurnFrame = Text | Discarded | Status | End | SoundFollows | Sound | SoundDone | Activity | Heard
Frame = Started | Stopped | Pong | TurnFrame


def text_input(request: str, text: str, remembered: str) -> Json:
    """Only this turn's prompt has the text. The server keeps 500 characters of `remembered`."""
    frame = {"action": "stream_data", "input_type": "text", "data": text, "request_id": request}
    return {**frame, **({"memory_text": remembered} if remembered != text else {})}


def picture_input(request: str, picture: File) -> Json:
    url = data_url(picture)
    return {"action": "stream_data", "input_type": "user_image", "data": url, "request_id": request}


def audio_input(samples: Sequence[int]) -> Json:
    return {"action": "stream_data", "input_type": "audio", "data": samples}


def parse_frame(data: str | bytes) -> Frame | None:
    """None for all that is not acted on. A null id is read as an empty one.

    `catgirl_switched` is left out on purpose: the character it points to may be anyone's.
    """
    if isinstance(data, bytes):
        return Sound(data)
    body = parse_object(data)
    request = text_at(body, "request_id")
    match kind := text_at(body, "type"):
        case "session_started":
            return Started()
        case "session_failed" | "session_ended_by_server" | "reload_page" | "auto_close_mic":
            return Stopped(kind)
        case "pong":
            return Pong()
        case "gemini_response":
            is_new = body.get("isNewMessage") is True
            return Text(request, text_at(body, "turn_id"), is_new, text_at(body, "text"))
        case "response_discarded":
            return Discarded(request, body.get("will_retry") is True, _nested_code(body))
        case "status" if code := _nested_code(body):
            return Status(code)
        case "system" if (ending := text_at(body, "data")) in list(Ending):
            return End(request, Ending(ending))
        case "audio_chunk":
            return SoundFollows(text_at(body, "speech_id"))
        case "audio_done":
            return SoundDone(text_at(body, "speech_id"))
        case "user_activity":
            return Activity(text_at(body, "interrupted_speech_id"))
        case "user_transcript":
            return Heard(text_at(body, "text"))
    return None


def _nested_code(body: Json) -> Code | None:
    code = text_at(parse_object(text_at(body, "message")), "code")
    return Code(code) if code in list(Code) else None
