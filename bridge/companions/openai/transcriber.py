"""Voice notes into text, through an OpenAI-compatible `/audio/transcriptions`."""

from bridge.companions.errors import Misconfigured, Rejected, Unavailable
from bridge.companions.openai.transport import Key, Timing, Transport, deadline
from bridge.config.models import Transcription
from bridge.core.media import MAX_FILE_BYTES, File
from bridge.core.wire import well_formed

_VOICE_NOTE = "audio/ogg"
_EXTENSIONS = {
    _VOICE_NOTE: "ogg",
    "audio/flac": "flac",
    "audio/m4a": "m4a",
    "audio/mp3": "mp3",
    "audio/mp4": "m4a",
    "audio/mpeg": "mp3",
    "audio/wav": "wav",
    "audio/webm": "webm",
    "audio/x-m4a": "m4a",
    "audio/x-wav": "wav",
}


class Transcriber:
    def __init__(self, config: Transcription, *, timing: Timing | None = None) -> None:
        self._config = config
        self._timing = timing or Timing()

    async def transcribe(self, sound: File) -> str:
        """What was said, which may be nothing."""
        if self._config.base_url is None:
            raise Misconfigured("there is no server to transcribe; set transcription.base_url")
        if len(sound.data) > MAX_FILE_BYTES:
            raise Rejected("the sound is too large")
        transport = Transport(self._config.base_url, "transcription.base_url")
        key, form = Key.choose(self._config.api_key), {"model": self._config.model}
        async with (
            deadline(self._timing.transcription),
            transport.upload(key, "/audio/transcriptions", form, _as_upload(sound)) as response,
        ):
            text = (await response.read()).get("text")
        if not isinstance(text, str):
            raise Unavailable("a malformed response")
        return well_formed(text).strip()


def _as_upload(sound: File) -> tuple[str, bytes, str]:
    """Servers tell the format by the extension. The sender's own words stay out of the headers."""
    mime = sound.mime.partition(";")[0].strip().lower()
    mime = mime if mime in _EXTENSIONS else _VOICE_NOTE
    return f"sound.{_EXTENSIONS[mime]}", sound.data, mime
