"""Replicas, their leases, and errands for a linked device."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "replicas",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("expires", sa.BigInteger(), nullable=False),
        sa.Column("bot_state", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="replicas_key"),
    )
    op.create_table(
        "leases",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("replica", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["replica"], ["replicas.id"], name="leases_replica_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("account", name="leases_key"),
    )
    op.add_column("accounts", sa.Column("errand", sa.Text()))
    op.add_column(
        "accounts", sa.Column("is_leaving", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
