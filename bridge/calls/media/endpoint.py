"""What a media process and its endpoint offer each other.

An endpoint speaks one protocol with the far side. Its module has `create(host: Host) -> Endpoint`,
which is called in the running event loop. All sound is mono PCM16 at `RATE`.
"""

from collections.abc import Coroutine
from typing import Protocol

from bridge.core.wire import Json

RATE = 48_000
FRAME_SAMPLES = 960
FRAME_BYTES = 2 * FRAME_SAMPLES


class MediaFailed(Exception):
    """It ends the process. The owner reads the message, so that holds no address or key.

    So does any other exception of a request or a task, of which only the type is told.
    """


class Host(Protocol):
    def hear(self, pcm: bytes) -> None:
        """From the far side, of any length. Gaps are filled with silence."""

    async def next_frame(self) -> bytes:
        """The next 20 ms for the far side, when they are due. Silence if nothing plays."""

    def emit(self, name: str, data: Json | None = None) -> None:
        """For `Media.events`. If 200 wait unread, the media fails."""

    def start(self, work: Coroutine[object, None, object]) -> None:
        """Run a task for as long as the process lives."""

    def fail(self, cause: str) -> None:
        """For a callback, which cannot raise `MediaFailed`."""


class Endpoint(Protocol):
    async def request(self, name: str, data: Json) -> Json:
        """Answer a `Media.request`."""

    async def close(self) -> None:
        """Take leave of the far side. The process is killed after a second."""
