"""Owners' rules and languages, drafts, recaps and digests."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "languages",
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("person", name="languages_key"),
    )
    op.add_column(
        "commands",
        sa.Column("sent_at", sa.BigInteger(), server_default=sa.text("1"), nullable=False),
    )
    op.add_column("commands", sa.Column("draft", sa.Text()))
    op.add_column(
        "inbox", sa.Column("was_asked", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
    op.add_column("outbox", sa.Column("draft", sa.Text()))
    op.create_index(
        "outbox_drafts",
        "outbox",
        ["event"],
        sqlite_where=sa.text("draft IS NOT NULL"),
        postgresql_where=sa.text("draft IS NOT NULL"),
    )
    op.add_column("owners", sa.Column("rules", sa.LargeBinary()))
    op.add_column("owners", sa.Column("digested_at", sa.BigInteger()))
    op.add_column("rooms", sa.Column("visitor_name", sa.LargeBinary()))
    op.add_column("rooms", sa.Column("owner_wrote_at", sa.BigInteger()))
    op.add_column("rooms", sa.Column("hold", sa.Text()))
    op.add_column("turns", sa.Column("recap", sa.LargeBinary()))
    op.add_column("turns", sa.Column("reply", sa.LargeBinary()))
    op.add_column("turns", sa.Column("approval", sa.Text()))
    op.add_column("turns", sa.Column("draft_number", sa.Integer()))
    op.add_column("turns", sa.Column("drafted_at", sa.BigInteger()))
    op.add_column("turns", sa.Column("own_text", sa.LargeBinary()))
