import base64
import random
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import func, select

from bridge.companions.protocol import Reply
from bridge.core.limits import MINUTE
from bridge.core.media import File
from bridge.matrix.media import PAYLOAD
from bridge.relay.large_files import erase_spent
from bridge.store.tables import file_pieces, outbox

DATA = random.Random(0).randbytes(1_000_001)


@pytest.fixture(autouse=True)
def large_file(rig):
    rig.companion.ask = AsyncMock(return_value=Reply("Here", files=[File("a.bin", "", DATA)]))


def files_in(room):
    sent = (event.content for event in room.from_the_bridge())
    return [base64.b64decode(content[PAYLOAD]) for content in sent if "filename" in content]


async def longest(rig, column):
    async with rig.database.transaction() as tx:
        return await tx.upkeep._value(select(func.max(func.length(column))))


async def test_a_large_file_outlives_a_restart_in_small_rows_and_is_then_erased(rig, chat):
    chat.room.sends_left = 1
    await chat.write("the file?")
    assert await longest(rig, outbox.c.content) < 1000
    assert await longest(rig, file_pieces.c.data) < 600_000

    await erase_spent(rig.database)
    chat.room.sends_left = 1
    await rig.restart(after=2 * MINUTE)
    await erase_spent(rig.database)

    assert files_in(chat.room) == [DATA]
    assert await longest(rig, file_pieces.c.data) is None


async def test_a_drafts_large_file_is_shown_and_is_erased_with_its_chat(rig, chat):
    await rig.command("!mode draft")
    await chat.write("the file?")
    await rig.command("!forget bob")
    await erase_spent(rig.database)

    assert files_in(rig.control) == [DATA]
    assert await longest(rig, file_pieces.c.data) is None


async def test_a_file_whose_draft_has_ended_holds_up_no_other_notice(rig, chat):
    await rig.command("!mode draft")
    rig.accounts.bot.can_be_read_by = AsyncMock(return_value=False)
    await chat.write("the file?")
    await chat.owner_writes("I will send it myself")
    await erase_spent(rig.database)
    rig.accounts.bot.can_be_read_by.return_value = True

    assert "Commands" in await rig.command("!help")
    assert files_in(rig.control) == []
