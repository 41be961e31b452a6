"""Cards and tool calls get tables, and a model's stored history joins the transcript."""

import json
import re
import time
from collections.abc import Iterator
from itertools import count, zip_longest
from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from alembic import context, op

from bridge.store.sealing import BrokenSeal

revision = "0007"
down_revision = "0006"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_ADDED_TO_A_QUESTION = re.compile(
    r"\A\[recap: .*?^\[end of recap\]\n|^\[In reply to [^\n]*\]\n", re.DOTALL | re.MULTILINE
)


def upgrade() -> None:
    _add_cards()
    _add_tool_calls()
    op.add_column(
        "turns", sa.Column("cause", sa.Text(), server_default=sa.text("'messages'"), nullable=False)
    )
    op.add_column("turns", sa.Column("server", sa.Text()))
    op.add_column("turns", _flag("is_redacted"))
    op.drop_column("turns", "recap")
    op.create_index("turns_by_room_started_at", "turns", ["room", "started_at"])
    op.add_column("inbox", sa.Column("edit", sa.Text()))
    op.drop_column("inbox", "was_asked")
    op.execute("ALTER TABLE inbox RENAME COLUMN setting TO extras")
    op.execute("ALTER TABLE accounts RENAME COLUMN errand TO verification")
    _index("inbox_edited", "inbox", "edit")
    op.execute(
        "UPDATE turns SET is_redacted = true"
        " WHERE id IN (SELECT turn FROM inbox WHERE text IS NULL)"
    )
    numbers = count(-1, -1)  # They come before every message that the inbox holds.
    for (room,) in _run("SELECT key FROM rooms WHERE checkpoint IS NOT NULL").all():
        _move_history(room, numbers)


def _add_cards() -> None:
    op.create_table(
        "cards",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("room", _SERIAL, nullable=False),
        sa.Column("turn", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("approval", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name="cards_key"),
        sa.UniqueConstraint("owner", "number", name="cards_owner_number_unique"),
    )
    op.create_index("cards_by_turn", "cards", ["turn"])
    _index("cards_finished", "cards", "finished_at")
    op.execute(
        "INSERT INTO cards SELECT id, 'draft', owner, draft_number, room, id, drafted_at, approval,"
        " outcome, finished_at FROM turns WHERE approval IS NOT NULL"
    )
    for column in ("approval", "draft_number", "drafted_at"):
        op.drop_column("turns", column)
    op.drop_index("outbox_drafts", "outbox")
    for table in ("outbox", "commands"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN draft TO card")
    _index("outbox_sent", "outbox", "event")
    _index("outbox_cards", "outbox", "card")


def _add_tool_calls() -> None:
    op.create_table(
        "tool_calls",
        sa.Column("number", _SERIAL, nullable=False),
        sa.Column("room", _SERIAL, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("turn", sa.Text()),
        sa.Column("message", sa.BigInteger()),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("arguments", sa.LargeBinary(), nullable=False),
        sa.Column("is_ok", sa.Boolean(), nullable=False),
        sa.Column("result", sa.LargeBinary(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["room"], ["rooms.key"], name="tool_calls_room_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="tool_calls_key"),
        sa.UniqueConstraint("room", "id", name="tool_calls_room_id_unique"),
    )
    op.create_index("tool_calls_by_finished_at", "tool_calls", ["finished_at"])
    op.add_column("inbox", _flag("called_for_owner"))
    op.create_index("inbox_by_room_number", "inbox", ["room", "number"])
    for call in _run("SELECT * FROM inbox WHERE outcome = 'called_for_owner'").all():
        cause = _run(
            "SELECT number, turn FROM inbox WHERE room = :room AND number < :number"
            " AND turn IS NOT NULL ORDER BY number DESC LIMIT 1",
            room=call.room,
            number=call.number,
        ).first()
        message, turn = (cause.number, cause.turn) if cause else (None, None)
        _run("UPDATE inbox SET called_for_owner = true WHERE number = :number", number=message)
        _insert(
            "tool_calls",
            room=call.room,
            id=call.event,
            turn=turn,
            message=message,
            name="notify_owner",
            arguments=_seal(json.dumps({"note": _open(call.text, "message")}), "tool's arguments"),
            is_ok=True,
            result=_seal("The owner has been notified.", "tool's result"),
            finished_at=call.finished_at,
        )
    op.execute("DELETE FROM inbox WHERE outcome = 'called_for_owner'")


def _move_history(key: int, numbers: Iterator[int]) -> None:
    """The history's exchanges are the room's last turns. The store knows better what became of
    those that it still holds. The older ones are added, and last for one more `retention`."""
    room = _run("SELECT * FROM rooms WHERE key = :key", key=key).one()
    stored = _open(room.checkpoint, "checkpoint")
    if not stored.startswith('{"openai"'):
        return
    history, now = json.loads(stored)["openai"], time.time_ns() // 1000
    turns = _run(
        "SELECT id FROM turns WHERE room = :key AND reply IS NOT NULL"
        " ORDER BY started_at DESC LIMIT :count",
        key=key,
        count=len(history["exchanges"]),
    ).all()
    for exchange, turn in zip_longest(reversed(history["exchanges"]), turns):
        if turn:
            _run("UPDATE turns SET server = :url WHERE id = :id", url=history["server"], id=turn.id)
            continue
        id, number = uuid4().hex, next(numbers)
        shared = {"room": key, "finished_at": now}
        _insert(
            "turns",
            **shared,
            id=id,
            owner=room.person,
            visitor=room.visitor,
            started_at=number,  # Long ago, so that it counts against no limit.
            has_reply=True,
            failures=0,
            outcome="answered",
            reply=_seal(exchange["reply"], "reply"),
            server=history["server"],
        )
        _insert(
            "inbox",
            **shared,
            number=number,
            event=id,
            sender=room.visitor,
            text=_seal(_ADDED_TO_A_QUESTION.sub("", exchange["question"]), "message"),
            sent_at=now,
            turn=id,
            outcome="history",
            was_shown=True,
        )
    _run("UPDATE rooms SET checkpoint = NULL WHERE key = :key", key=key)


def _run(statement: str, **values: object) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), values)


def _insert(table: str, **row: object) -> None:
    _run(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", **row)


def _seal(text: str, purpose: str) -> bytes:
    sealed: bytes = context.config.attributes["sealer"].seal(text.encode(errors="replace"), purpose)
    return sealed


def _open(sealed: bytes | None, purpose: str) -> str:
    """A damaged value must not keep the whole store from opening."""
    try:
        return (
            str(context.config.attributes["sealer"].open(sealed, purpose), "utf-8")
            if sealed
            else ""
        )
    except BrokenSeal:
        return ""


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)


def _index(name: str, table: str, column: str) -> None:
    """Of the rows that have a value in the column."""
    where = sa.text(f"{column} IS NOT NULL")
    op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)
