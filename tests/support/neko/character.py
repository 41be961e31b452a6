"""A character: one profile, one history and one socket, whoever is speaking."""

import contextlib
from dataclasses import dataclass, field

from aiohttp import web

MAX_REMEMBERED_NAME = 50
"""A longer name can be created, but the memory server then neither serves nor releases it."""
DEFAULT_VOICE = "plain"
STOCK_PROMPT = "{name} is a real person, not an assistant. The speaker, {master}, is close family."


@dataclass(eq=False)
class Character:
    name: str
    fields: dict
    voice: str = DEFAULT_VOICE
    history: list[str] = field(default_factory=list)
    """It begins with whatever is on disk under the name."""
    socket: web.WebSocketResponse | None = None
    """The newest. All that the character says goes there, even in mid-reply."""
    has_session: bool = False
    mode: str = "text"
    session_voice: str = ""
    """The voice that it had when its session started."""
    request_id: str | None = None
    """The latest, which labels the text of any reply that is still running."""
    waiting_images: list[bytes] = field(default_factory=list)

    @property
    def can_remember(self):
        return len(self.name) <= MAX_REMEMBERED_NAME

    def profile(self):
        voice = {"voice_id": self.voice} if self.voice else {}
        return self.fields | voice | {"_reserved": {"voice_id": self.voice}}

    def prompt(self, master):
        stock = STOCK_PROMPT.format(name=self.name, master=master["档案名"])
        profiles = [f"{key}: {value}" for key, value in [*master.items(), *self.fields.items()]]
        return "\n".join([stock, *profiles, *self.history])

    async def send(self, frame):
        """Bytes and strings go as they are, and all else as JSON."""
        if self.socket is None:
            return
        with contextlib.suppress(ConnectionError):
            if isinstance(frame, bytes):
                await self.socket.send_bytes(frame)
            elif isinstance(frame, str):
                await self.socket.send_str(frame)
            else:
                await self.socket.send_json(frame)
