"""What the safe defaults need to remember."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "generation",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("restored_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name="generation_key"),
    )
    op.create_table(
        "past_rules",
        sa.Column("number", _SERIAL, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.Column("is_on", sa.Boolean(), nullable=False),
        sa.Column("rules", sa.LargeBinary()),
        sa.ForeignKeyConstraint(
            ["owner"], ["owners.id"], name="past_rules_owner_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="past_rules_key"),
    )
    op.create_index("past_rules_by_owner_until", "past_rules", ["owner", "until"])
    op.add_column("owners", sa.Column("origin", sa.Text()))
    op.add_column("owners", sa.Column("changed_at", sa.BigInteger()))
    op.add_column("owners", sa.Column("barred_at", sa.BigInteger()))
    op.add_column("owners", _flag("is_restored"))
    # This column has no default, so that a replica of version 0.1 cannot join again.
    op.execute("DELETE FROM replicas")
    op.add_column("replicas", sa.Column("bot_heard", sa.BigInteger(), nullable=False))
    op.add_column("rooms", sa.Column("resumed_at", sa.BigInteger()))
    op.add_column("rooms", _flag("awaits_person"))
    op.add_column(
        "turns", sa.Column("bills", sa.Integer(), server_default=sa.text("1"), nullable=False)
    )
    op.add_column("turns", _flag("is_billed"))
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
    op.add_column("inbox", _flag("was_shown"))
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
    unseen = "(NOT was_shown OR finished_at IS NULL OR outcome = 'unreadable')"
    _index("inbox_unseen", "inbox", "room", unseen)

    # A person who walked out of one control room may never have joined the next. If they did, the
    # first notice finds them there.
    op.execute(
        "UPDATE rooms SET awaits_person = TRUE WHERE role = 'control'"
        " AND person IN (SELECT person FROM rooms WHERE role = 'abandoned')"
        " AND key NOT IN (SELECT room FROM commands)"
    )
    # The bot stayed in the chats of those who had logged out, and kept what was said there.
    ownerless = "role = 'conversation' AND person NOT IN (SELECT id FROM owners)"
    op.execute(f"DELETE FROM inbox WHERE room IN (SELECT key FROM rooms WHERE {ownerless})")
    op.execute(
        "UPDATE rooms SET presence = 'leaving', visitor_name = NULL"
        f" WHERE presence = 'present' AND account <> person AND {ownerless}"
    )


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)


def _index(name: str, table: str, column: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)
