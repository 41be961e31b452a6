"""Notes, meetings, visitors' opt-outs, and cards other than drafts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def _owner(table: str) -> sa.Column[Any]:
    name = f"{table}_owner_reference"
    reference = sa.ForeignKey("owners.id", name=name, ondelete="CASCADE")
    return sa.Column("owner", sa.Text(), reference, nullable=False)


def _flag(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def upgrade() -> None:
    op.add_column(
        "owners", sa.Column("notes_made", sa.Integer(), nullable=False, server_default=sa.text("0"))
    )
    op.add_column("owners", sa.Column("calendar", sa.LargeBinary()))
    op.add_column("owners", sa.Column("first_run", sa.Text()))
    op.add_column("rooms", _flag("knows_of_stop"))
    op.add_column(
        "inbox", sa.Column("cause", sa.Text(), nullable=False, server_default=sa.text("'messages'"))
    )
    op.add_column("inbox", sa.Column("card", sa.Text()))
    op.add_column("commands", _flag("is_slow"))
    op.add_column("turns", sa.Column("notes", sa.Text()))
    op.add_column("cards", sa.Column("text", sa.LargeBinary()))
    is_open = sa.text("finished_at IS NULL")
    op.create_index("cards_open", "cards", ["room"], sqlite_where=is_open, postgresql_where=is_open)
    op.create_table(
        "notes",
        sa.Column("id", sa.Text(), primary_key=True),
        _owner("notes"),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("audience", sa.LargeBinary(), nullable=False),
        sa.Column("title", sa.LargeBinary(), nullable=False),
        sa.Column("is_document", sa.Boolean(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.UniqueConstraint("owner", "number", name="notes_owner_number_unique"),
    )
    op.create_table(
        "note_pieces",
        sa.Column("note", sa.Text(), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        _owner("note_pieces"),
        sa.Column("text", sa.LargeBinary(), nullable=False),
        sa.Column("embeddings", sa.LargeBinary()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("note_pieces_by_owner", "note_pieces", ["owner"])
    op.create_table(
        "meetings",
        sa.Column("card", sa.Text(), primary_key=True),
        _owner("meetings"),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("visitor", sa.Text()),
        sa.Column("starts_at", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("meetings_by_owner", "meetings", ["owner"])
    op.create_table(
        "opt_outs",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("visitor", sa.Text(), primary_key=True),
        sa.Column("since", sa.BigInteger(), primary_key=True),
        sa.Column("until", sa.BigInteger()),
    )
