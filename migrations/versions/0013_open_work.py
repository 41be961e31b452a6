"""Tells SQLite's planner that the indexes of open work are small.

Without statistics it takes any partial index for half of its table, and may read all finished
messages to find the open ones. The figures are fixed, so that plans are the same in every store:
see "Fixed Results Of ANALYZE" in SQLite's manual. PostgreSQL gathers its own.
"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

# The rows in the index, and then those with one value of its first column, and of both.
_SIZES = (
    ("inbox", "inbox_open", "100 5 1"),
    ("turns", "turns_open", "100 1"),
    ("outbox", "outbox_open_replies", "100 5 1"),
    ("outbox", "outbox_open_notices", "100 5 1"),
    ("outbox", "outbox_retracted", "100 1"),
)


def upgrade() -> None:
    if op.get_bind().dialect.name != "sqlite":
        return
    statistics = sa.table("sqlite_stat1", sa.column("tbl"), sa.column("idx"), sa.column("stat"))
    op.execute("ANALYZE sqlite_master")  # This creates the table, and reads none of ours.
    op.execute(statistics.delete().where(statistics.c.idx.in_([size[1] for size in _SIZES])))
    op.execute(statistics.insert().values(_SIZES))
    op.execute("ANALYZE sqlite_master")  # This loads it.
