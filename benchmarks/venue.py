"""What a measure needs of a homeserver and its people, be it Synapse or the stand-in."""

from typing import Protocol

from tests.support.replies import without_hint

PASSWORD = "a password for the benchmarks"
PATIENCE_SECONDS = 180


class BenchmarkError(Exception):
    """A run went wrong, so its figures would mean nothing."""


class Venue(Protocol):
    url: str
    pid: int

    def register(self, name: str) -> str:
        """A new user's id."""

    async def command(self, owner: str, bot: str, text: str, expected: str) -> None:
        """Write in the owner's control room, and wait for an answer with these words."""

    async def open_chat(self, owner: str, bot: str) -> str:
        """A room with the owner, a visitor and the bot."""

    async def ask(self, room: str) -> float:
        """The seconds from the visitor's message to the companion's reply to it."""


def check_reply(question: str, body: str) -> None:
    if not without_hint(body).endswith(f"You said: {question}"):
        raise BenchmarkError(f"{question!r} was answered with {body!r}")
