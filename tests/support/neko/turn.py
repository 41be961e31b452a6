"""A turn as a script sees it: what the model was given, and each thing that the server can send.

A script returns the text of the reply, which is streamed, ended and spoken; or it returns None,
having sent the frames itself.
"""

import json
import uuid
from dataclasses import dataclass, field

from tests.support.neko.character import Character

CHUNK_LENGTH = 8
SOUND = b"\x01\x00" * 4800
"""A tenth of a second."""

_LATEST = object()


async def echo(turn):
    return f"You said: {turn.text}"


@dataclass(eq=False)
class Turn:
    speaker: Character = field(repr=False)
    text: str
    """The speaker's words: `memory_text` if that was given, and else `data`."""
    data: str
    images: list[bytes]
    prompt: str
    request_id: str | None
    speech_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    said: str = ""
    has_ended: bool = False

    @property
    def character(self):
        return self.speaker.name

    async def send(self, frame):
        await self.speaker.send(frame)

    async def say(self, text):
        for start in range(0, len(text), CHUNK_LENGTH):
            chunk = text[start : start + CHUNK_LENGTH]
            is_first, self.said = not self.said, self.said + chunk
            await self.send(
                {
                    "type": "gemini_response",
                    "text": chunk,
                    "isNewMessage": is_first,
                    "turn_id": self.speech_id,
                    "request_id": self.speaker.request_id,
                }
            )

    async def end(self, ending="turn end", request_id=_LATEST):
        self.has_ended = True
        if request_id is _LATEST:
            request_id = self.speaker.request_id
        await self.send({"type": "system", "data": ending, "request_id": request_id})

    async def speak(self, *chunks, speech_id=None):
        for chunk in chunks or [SOUND]:
            await self.send({"type": "audio_chunk", "speech_id": speech_id or self.speech_id})
            await self.send(chunk)

    async def finish_speaking(self):
        """Only newer servers say so."""
        await self.send({"type": "audio_done", "speech_id": self.speech_id})

    async def status(self, code, details=None):
        message = json.dumps({"code": code, "details": details})
        await self.send({"type": "status", "message": message})

    async def fail(self, code, details=None):
        """A model call that fails is followed by an ending like any other."""
        await self.status(code, details)
        await self.end()

    async def retry(self):
        await self._discard(will_retry=True, message="")

    async def discard(self, code, shortened=None):
        await self._discard(will_retry=False, message=json.dumps({"code": code, "text": shortened}))
        if code in ("RESPONSE_LENGTH_TRUNCATED", "RESPONSE_TOO_LONG"):
            self.speech_id = str(uuid.uuid4())
            await self.say(shortened or "Response too long; your input has been restored.")
            await self.end()
        else:
            await self.end(request_id=None)

    async def _discard(self, **details):
        self.said = ""
        await self.send(
            {"type": "response_discarded", "request_id": self.speaker.request_id, **details}
        )
