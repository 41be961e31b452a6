"""A client and the few ways in which the tests address it."""

import asyncio
import itertools

from bridge.companions.protocol import ChatInfo, Question

OWNER = "@olivia:example.org"
VISITOR = "@victor:example.org"


def chat_info(room=1, *, owner=OWNER, visitor=VISITOR, owner_name="Olivia", wants_speech=False):
    return ChatInfo(
        conversation=room,
        room=f"!{room}:example.org",
        owner=owner,
        visitor=visitor,
        visitor_name="Victor",
        token="",
        owner_name=owner_name,
        wants_speech=wants_speech,
    )


class Rig:
    def __init__(self, companion):
        self.companion = companion
        self._turns = itertools.count()
        self._running = asyncio.create_task(companion.run())

    async def ask(self, text, where=None, **details):
        """A whole turn, settled whatever comes of it."""
        where, turn = where or chat_info(), f"turn-{next(self._turns)}"
        try:
            return await self.companion.ask(where, Question(turn, text, **details))
        finally:
            self.companion.settle(where.conversation, turn)

    async def stop(self):
        self._running.cancel()
        await asyncio.wait([self._running])
        assert self._running.cancelled()


async def never(_turn):
    await asyncio.Future()
