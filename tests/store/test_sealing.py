from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bridge.core.conversations import Owner
from bridge.core.devices import Device
from bridge.core.events import Message
from bridge.core.rooms import Presence, Role
from bridge.core.rules import Rules
from bridge.core.turns import Cause, ToolCall, ToolResult, ToolUse
from bridge.store.columns import Sealed
from bridge.store.sealing import BrokenSeal, Sealer, new_data_key
from bridge.store.tables import metadata

KEY = new_data_key()
SEALER = Sealer({1: KEY})
SEALED = SEALER.seal(b"secret", "message")


def test_the_same_value_seals_differently_each_time():
    other = SEALER.seal(b"secret", "message")
    assert other != SEALED
    assert SEALER.open(other, "message") == SEALER.open(SEALED, "message") == b"secret"


def test_any_changed_or_missing_byte_breaks_the_seal():
    for at, byte in enumerate(SEALED):
        for damaged in (SEALED[:at] + bytes([byte ^ 1]) + SEALED[at + 1 :], SEALED[:at]):
            with pytest.raises(BrokenSeal):
                SEALER.open(damaged, "message")


def test_a_value_does_not_open_for_another_purpose():
    with pytest.raises(BrokenSeal, match="backend token"):
        SEALER.open(SEALED, "backend token")


def test_a_value_does_not_open_under_another_key():
    with pytest.raises(BrokenSeal):
        Sealer({1: new_data_key()}).open(SEALED, "message")


def test_the_newest_key_seals_and_older_ones_still_open():
    newest = new_data_key()
    both = Sealer({2: newest, 1: KEY})
    assert both.open(SEALED, "message") == b"secret"
    assert Sealer({2: newest}).open(both.seal(b"new", "message"), "message") == b"new"


def test_no_two_columns_share_a_purpose():
    columns = [column for table in metadata.tables.values() for column in table.columns]
    purposes = [column.type.purpose for column in columns if isinstance(column.type, Sealed)]
    assert len(purposes) == len(set(purposes)) > 0


@pytest.mark.parametrize("url", [None])
async def test_no_file_holds_a_secret_or_a_message_in_the_clear(database, tmp_path):
    now = datetime.now(UTC)
    message = Message("$plain-id", "@b:hs", "canary", now)
    async with database.transaction() as tx:
        room = await tx.rooms.add("@bot:hs", "!r", "@a:hs", Role.CONTROL, Presence.PRESENT, now)
        await tx.accounts.save_device(Device("@bot:hs", "DEVICE", "canary"))
        await tx.owners.enrol(Owner("@a:hs", "pouchy", "canary"))
        await tx.rooms.save_checkpoint(room.key, "canary")
        await tx.rooms.change(room, visitor_name="canary")
        await tx.owners.save_rules("@a:hs", Rules(label="canary"))
        turn = await tx.turns.start(
            replace(room, visitor="@b:hs"), Cause.MESSAGES, "server", now, is_billed=False
        )
        use = ToolUse(ToolCall("id", "tool", {"note": "canary"}), ToolResult(True, "canary"))
        await tx.tool_calls.add(room.key, turn.id, None, use, now)
        await tx.turns.record_reply(turn, "canary")
        await tx.turns.record_own_text(turn.id, "canary")
        await tx.inbox.add((room.key, message))
        await tx.commands.add(room.key, message)
        await tx.outbox.add_notice("@a:hs", [{"body": "canary"}], now)
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b"$plain-id" in stored
    assert b"canary" not in stored
