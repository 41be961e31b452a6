import asyncio
from itertools import groupby

import pytest

from bridge.matrix.errors import Unreachable
from bridge.matrix.queue import SendQueue
from bridge.matrix.typing import RENEW_SECONDS, Typing
from tests.support.waiting import eventually

ROOM = "!r:hs"


class Homeserver:
    def __init__(self):
        self.user_id = "@bot:hs"
        self.heard = []
        self.lasts_seconds = None
        self.failure = None
        self.is_answering = asyncio.Event()
        self.is_answering.set()

    async def call(self, _build, _room, _user, is_typing, milliseconds):
        self.heard.append(is_typing)
        self.lasts_seconds = milliseconds / 1000
        await self.is_answering.wait()
        if self.failure:
            raise self.failure


@pytest.fixture
def homeserver():
    return Homeserver()


@pytest.fixture
async def typing(homeserver):
    typing = Typing(homeserver, SendQueue())
    running = asyncio.create_task(typing.run())
    yield typing
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()


@pytest.mark.parametrize("failure", [None, Unreachable("503")])
async def test_typing_is_renewed_and_then_cleared(typing, homeserver, monkeypatch, failure):
    monkeypatch.setattr("bridge.matrix.typing.RENEW_SECONDS", 0.01)
    homeserver.failure = failure
    typing.start(ROOM)
    await eventually(lambda: len(homeserver.heard) >= 3)
    typing.stop(ROOM)
    await eventually(lambda: False in homeserver.heard)
    assert [state for state, _ in groupby(homeserver.heard)] == [True, False]
    assert homeserver.lasts_seconds > RENEW_SECONDS


async def test_a_stop_does_not_overtake_a_slow_start(typing, homeserver):
    homeserver.is_answering.clear()
    typing.start(ROOM)
    typing.start(ROOM)
    typing.stop(ROOM)
    assert await eventually(lambda: homeserver.heard) == [True]
    homeserver.is_answering.set()
    await eventually(lambda: homeserver.heard == [True, False])


async def test_a_start_during_a_slow_stop_shows_typing_again(typing, homeserver):
    typing.start(ROOM)
    await eventually(lambda: homeserver.heard)
    homeserver.is_answering.clear()
    typing.stop(ROOM)
    await eventually(lambda: homeserver.heard == [True, False])
    typing.start(ROOM)
    homeserver.is_answering.set()
    await eventually(lambda: homeserver.heard == [True, False, True])


async def test_nobody_is_shown_typing_while_sends_wait(typing, homeserver, monkeypatch):
    monkeypatch.setattr(SendQueue, "is_holding", True)
    typing.start(ROOM)
    typing.stop(ROOM)
    await eventually(lambda: not typing._stopped)
    assert homeserver.heard == []
