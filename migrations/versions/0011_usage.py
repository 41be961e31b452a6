"""The ledger of usage."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    key = ("month", "owner", "backend", "payer")
    amounts = ("turns", "reported_turns", "input_tokens", "output_tokens", "call_seconds")
    op.create_table(
        "ledger",
        sa.Column("number", serial, primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in key),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in amounts),
    )
    op.create_index("ledger_by_month_owner", "ledger", ["month", "owner"])
