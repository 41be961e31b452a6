"""Accounts, owners, rooms and the relay's queues."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
OPEN = sa.text("finished_at IS NULL")
DONE = sa.text("finished_at IS NOT NULL")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("access_token", sa.LargeBinary()),
        sa.Column("sync_cursor", sa.Text()),
        sa.PrimaryKeyConstraint("user_id", name="accounts_key"),
    )
    op.create_table(
        "keys",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("wrapped", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="keys_key"),
    )
    op.create_table(
        "owners",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("backend", sa.Text(), nullable=False),
        sa.Column("token", sa.LargeBinary(), nullable=False),
        sa.Column("can_pair", sa.Boolean(), nullable=False),
        sa.Column("is_on", sa.Boolean(), nullable=False),
        sa.Column("fault", sa.Text()),
        sa.Column("held_until", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name="owners_key"),
    )
    op.create_table(
        "rooms",
        sa.Column("key", SERIAL, nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("presence", sa.Text(), nullable=False),
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("visitor", sa.Text()),
        sa.Column("changed_at", sa.BigInteger(), nullable=False),
        sa.Column("pause", sa.Text()),
        sa.Column("checkpoint", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("key", name="rooms_key"),
        sa.UniqueConstraint("account", "id", name="rooms_account_id_unique"),
        sqlite_autoincrement=True,
    )
    op.create_index("rooms_by_person_role", "rooms", ["person", "role"])
    op.create_table(
        "told",
        sa.Column("person", sa.Text(), nullable=False),
        sa.Column("topic", sa.Text(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("person", "topic", name="told_key"),
    )
    op.create_table(
        "turns",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("room", SERIAL, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("visitor", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("has_reply", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("retry_at", sa.BigInteger()),
        sa.Column("outcome", sa.Text()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name="turns_key"),
    )
    op.create_index("turns_by_owner_started_at", "turns", ["owner", "started_at"])
    op.create_index(
        "turns_finished", "turns", ["finished_at"], sqlite_where=DONE, postgresql_where=DONE
    )
    op.create_index("turns_open", "turns", ["room"], sqlite_where=OPEN, postgresql_where=OPEN)
    op.create_table(
        "commands",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("room", SERIAL, nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("text", sa.LargeBinary()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["room"], ["rooms.key"], name="commands_room_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="commands_key"),
        sa.UniqueConstraint("room", "event", name="commands_room_event_unique"),
    )
    op.create_index(
        "commands_finished", "commands", ["finished_at"], sqlite_where=DONE, postgresql_where=DONE
    )
    op.create_index(
        "commands_open", "commands", ["sender", "number"], sqlite_where=OPEN, postgresql_where=OPEN
    )
    op.create_table(
        "inbox",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("room", SERIAL, nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("text", sa.LargeBinary()),
        sa.Column("sent_at", sa.BigInteger(), nullable=False),
        sa.Column("turn", sa.Text()),
        sa.Column("outcome", sa.Text()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["room"], ["rooms.key"], name="inbox_room_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="inbox_key"),
        sa.UniqueConstraint("room", "event", name="inbox_room_event_unique"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "inbox_finished", "inbox", ["finished_at"], sqlite_where=DONE, postgresql_where=DONE
    )
    op.create_index(
        "inbox_open", "inbox", ["room", "number"], sqlite_where=OPEN, postgresql_where=OPEN
    )
    op.create_table(
        "outbox",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("part", sa.Text(), nullable=False),
        sa.Column("room", SERIAL),
        sa.Column("turn", sa.Text()),
        sa.Column("recipient", sa.Text()),
        sa.Column("content", sa.LargeBinary()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("event", sa.Text()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["room"], ["rooms.key"], name="outbox_room_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("number", name="outbox_key"),
        sa.UniqueConstraint("part", name="outbox_part_unique"),
    )
    op.create_index(
        "outbox_finished", "outbox", ["finished_at"], sqlite_where=DONE, postgresql_where=DONE
    )
    op.create_index(
        "outbox_open_notices",
        "outbox",
        ["recipient", "number"],
        sqlite_where=OPEN,
        postgresql_where=OPEN,
    )
    op.create_index(
        "outbox_open_replies",
        "outbox",
        ["turn", "number"],
        sqlite_where=OPEN,
        postgresql_where=OPEN,
    )
    op.create_table(
        "pairings",
        sa.Column("visitor", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("room", SERIAL, nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["room"], ["rooms.key"], name="pairings_room_reference", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("visitor", "owner", name="pairings_key"),
    )
