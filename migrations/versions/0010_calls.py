"""Voice calls."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    room = sa.ForeignKey("rooms.key", name="calls_room_reference", ondelete="CASCADE")
    op.create_table(
        "calls",
        sa.Column("number", serial, primary_key=True),
        sa.Column("room", serial, room, nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("rang_at", sa.BigInteger(), nullable=False),
        sa.Column("answered_at", sa.BigInteger()),
        sa.Column("ending", sa.Text()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.UniqueConstraint("room", "event", name="calls_room_event_unique"),
    )
    for name, column, condition in (
        ("calls_open", "room", sa.text("finished_at IS NULL")),
        ("calls_finished", "finished_at", sa.text("finished_at IS NOT NULL")),
    ):
        op.create_index(name, "calls", [column], sqlite_where=condition, postgresql_where=condition)
