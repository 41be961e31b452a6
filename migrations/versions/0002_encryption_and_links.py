"""Encryption state, linked devices and the link page's tickets."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "tickets",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("owner", name="tickets_key"),
        sa.UniqueConstraint("digest", name="tickets_digest_unique"),
    )
    op.create_table(
        "vaults",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["account"], ["accounts.user_id"], name="vaults_account_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("account", "name", name="vaults_key"),
    )
    op.add_column("accounts", sa.Column("refresh_token", sa.LargeBinary()))
    op.add_column("accounts", sa.Column("linked_at", sa.BigInteger()))
    op.add_column("accounts", sa.Column("trust", sa.Text()))
    op.add_column(
        "owners",
        sa.Column("answers_strangers", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column(
        "owners",
        sa.Column("answers_bridged", sa.Boolean(), server_default=sa.false(), nullable=False),
    )
    op.add_column("rooms", sa.Column("successor", sa.Text()))
