import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import pytest

from bridge.core.media import MAX_FILE_BYTES, Attachment, Medium
from bridge.matrix.errors import Denied, Unreachable
from bridge.relay.turns import downloads
from bridge.relay.turns.downloads import Downloads

LARGE, SMALL, HUNG = (Attachment(Medium.PICTURE, name, "") for name in ("large", "small", "hung"))


@dataclass
class Account:
    user: str
    asked: asyncio.Event = field(default_factory=asyncio.Event)

    async def download(self, attachment, limit):
        self.asked.set()
        if attachment == HUNG:
            await asyncio.Future()
        if attachment == LARGE and limit < MAX_FILE_BYTES:
            raise Denied("the response is too large")
        return attachment.url


@pytest.fixture
async def hold(monkeypatch):
    """Opens a file until the test ends. One that finds no place fails at once."""
    monkeypatch.setattr(downloads, "_PATIENCE_SECONDS", 0)
    files = Downloads(places=2)
    async with AsyncExitStack() as held:

        def hold(account, file, owner=None):
            return held.enter_async_context(files.opened(account, owner or object(), file))

        yield hold


async def test_only_so_many_large_files_are_held_and_small_ones_pass_them(hold):
    for user in ("a", "b"):
        await hold(Account(user), LARGE)

    with pytest.raises(Unreachable):
        await hold(Account("c"), LARGE)
    assert await hold(Account("c"), SMALL) == "small"


async def test_one_account_cannot_take_every_place(hold):
    await hold(Account("a"), LARGE)

    with pytest.raises(Unreachable):
        await hold(Account("a"), LARGE)
    assert await hold(Account("b"), LARGE) == "large"


async def test_a_file_on_a_server_that_hangs_takes_no_place(hold):
    waiting = asyncio.create_task(hold(account := Account("a"), HUNG))
    await account.asked.wait()

    assert await hold(account, LARGE) == "large"
    waiting.cancel()


async def test_one_owners_many_chats_do_not_all_go_before_another_owners():
    files, bot, opened = Downloads(places=2), Account("bot"), []

    async def use(owner, file):
        async with files.opened(bot, owner, file), decoder:
            opened.append(owner)
            await asyncio.sleep(0)

    for file in (SMALL, LARGE):
        decoder, opened[:] = asyncio.Lock(), []
        await asyncio.gather(*(use(owner, file) for owner in "aaaaab"))
        assert opened.index("b") == 1
