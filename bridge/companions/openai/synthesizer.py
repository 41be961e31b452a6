"""Text into speech, through an OpenAI-compatible `/audio/speech`."""

from typing import Literal

from bridge.companions.errors import Misconfigured
from bridge.companions.openai.transport import Key, Timing, Transport, deadline
from bridge.config.models import Speech
from bridge.core.media import File


class Synthesizer:
    def __init__(self, config: Speech, *, timing: Timing | None = None) -> None:
        self._config = config
        self._timing = timing or Timing()

    async def for_call(self, text: str) -> bytes:
        """A WAV file, which every server can make, and sooner than any other."""
        return await self._speak(text, "wav")

    async def voice_message(self, text: str) -> File:
        """Opus in Ogg, which is what Matrix's clients record and play."""
        data = await self._speak(text, "opus")
        if not data.startswith(b"OggS"):
            raise Misconfigured("the speech server does not make the format `opus`")
        return File("voice.ogg", "audio/ogg", data)

    async def _speak(self, text: str, kind: Literal["wav", "opus"]) -> bytes:
        config = self._config
        if config.base_url is None:
            raise Misconfigured("there is no server to speak; set speech.base_url")
        transport, key = Transport(config.base_url, "speech.base_url"), Key.choose(config.api_key)
        body = {"model": config.model, "voice": config.voice, "response_format": kind}
        async with (
            deadline(self._timing.speech),
            transport.post(key, "/audio/speech", body | {"input": text}, [text]) as response,
        ):
            return await response.sound()
