"""An account may be on another homeserver."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("accounts", sa.Column("homeserver", sa.Text()))
    op.add_column("accounts", sa.Column("oauth_client", sa.Text()))
    op.add_column(
        "accounts",
        sa.Column("is_impersonated", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.add_column("accounts", sa.Column("device_grant", sa.LargeBinary()))
    op.add_column("rooms", sa.Column("failing_since", sa.BigInteger()))
    op.add_column("rooms", sa.Column("retry_at", sa.BigInteger()))
    op.add_column("rooms", sa.Column("erased_until", sa.BigInteger()))
    op.create_table(
        "file_pieces",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("turn", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.add_column(
        "languages", sa.Column("is_chosen", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.create_index("outbox_by_room", "outbox", ["room"])
    op.add_column(
        "turns", sa.Column("restarts", sa.Integer(), server_default=sa.text("0"), nullable=False)
    )
    op.add_column(
        "outbox", sa.Column("failures", sa.Integer(), server_default=sa.text("0"), nullable=False)
    )
    op.add_column("outbox", sa.Column("due_at", sa.BigInteger()))
    op.add_column("outbox", sa.Column("held_kind", sa.Text()))
    for name in ("submission", "outcome", "detail"):
        op.add_column("tickets", sa.Column(name, sa.Text()))
    op.add_column("tickets", sa.Column("waits_until", sa.BigInteger()))
