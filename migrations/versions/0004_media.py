"""Attachments, threads, previews, and the companion's name and portrait."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("inbox", sa.Column("setting", sa.LargeBinary()))
    op.add_column("owners", sa.Column("companion_name", sa.LargeBinary()))
    op.add_column("owners", sa.Column("portrait_url", sa.Text()))
    op.add_column("rooms", sa.Column("profile", sa.LargeBinary()))
    op.add_column("rooms", sa.Column("retraction", sa.Text()))
