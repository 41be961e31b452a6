"""What the safe defaults keep: texts to confirm, approvals, and what an owner has yet to see."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("commands", sa.Column("about", sa.Text()))
    op.add_column("outbox", sa.Column("offer", sa.LargeBinary()))
    op.add_column("outbox", sa.Column("retracted_at", sa.BigInteger()))
    _index("outbox_retracted", "outbox", "room", "retracted_at IS NOT NULL")
    op.execute(
        "UPDATE outbox SET retracted_at = created_at WHERE event IN (SELECT retraction FROM rooms)"
    )
    op.drop_column("rooms", "retraction")
    op.add_column("rooms", sa.Column("unread_since", sa.BigInteger()))
    op.add_column("owners", sa.Column("away_since", sa.BigInteger()))
    op.add_column("pairings", sa.Column("approval", sa.Text()))
    op.add_column(
        "inbox", sa.Column("was_shown", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.execute(
        """
        UPDATE inbox SET was_shown = true
        FROM (
            SELECT room, max(number) AS number FROM inbox JOIN rooms ON rooms.key = inbox.room
            WHERE sender = person GROUP BY room
        ) AS owners_last
        WHERE inbox.room = owners_last.room AND inbox.number <= owners_last.number
        """
    )
    op.add_column("inbox", sa.Column("emptied_at", sa.BigInteger()))
    op.drop_index("inbox_finished", "inbox")
    _index(
        "inbox_finished", "inbox", "finished_at", "finished_at IS NOT NULL AND emptied_at IS NULL"
    )
    _index("inbox_emptied", "inbox", "finished_at", "emptied_at IS NOT NULL")


def _index(name: str, table: str, column: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)
