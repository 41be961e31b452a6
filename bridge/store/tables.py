"""The schema. A queue's row is open while its `finished_at` is null."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
    true,
)

from bridge.core.calls import Ending
from bridge.core.cards import Approval, CardKind
from bridge.core.devices import Trust, Verifying
from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role
from bridge.core.spending import Payer
from bridge.core.tickets import Outcome
from bridge.core.turns import Cause
from bridge.store.columns import Moment, Numbers, Sealed, Serial, Word

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "fk": "%(table_name)s_%(column_0_name)s_reference",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
    }
)


def _room(*, nullable: bool = False) -> Column[Any]:
    return Column("room", Serial, ForeignKey("rooms.key", ondelete="CASCADE"), nullable=nullable)


def _where(name: str, condition: str, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


def _open(name: str, *columns: str) -> Index:
    """An index of open rows alone, so that finished ones cost the workers nothing."""
    return _where(name, "finished_at IS NULL", *columns)


def _finished(name: str) -> Index:
    return _where(name, "finished_at IS NOT NULL", "finished_at")


keys = Table(
    "keys",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("wrapped", LargeBinary, nullable=False),
)

accounts = Table(
    "accounts",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("device_id", Text, nullable=False),
    Column("access_token", Sealed("access token")),
    Column("sync_cursor", Text),
    Column("refresh_token", Sealed("refresh token")),
    Column("linked_at", Moment),
    Column("trust", Word(Trust)),
    Column("verification", Word(Verifying)),
    Column("is_leaving", Boolean, nullable=False, server_default=false()),
    Column("homeserver", Text),  # Its address, unless it is the bot's own.
    Column("oauth_client", Text),
    Column("is_impersonated", Boolean, nullable=False, server_default=false()),
    Column("device_grant", Sealed("device grant")),  # As JSON, until the device is linked.
)

replicas = Table(
    "replicas",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires", BigInteger, nullable=False),  # In milliseconds, by the database's clock.
    Column("bot_state", Text, nullable=False),
    # All that the bot was sent before then is stored.
    Column("bot_heard", BigInteger, nullable=False),
)

# One row at most. Its number is also kept on the homeserver, so a store behind that was restored.
generation = Table(
    "generation",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("number", BigInteger, nullable=False, server_default=text("0")),
    Column("restored_at", Moment),
)

BOT = "bot"
"""The bot's name among the leases; a linked account goes by its owner's id."""

leases = Table(
    "leases",
    metadata,
    Column("account", Text, primary_key=True),
    Column("replica", Text, ForeignKey("replicas.id", ondelete="CASCADE"), nullable=False),
)

vaults = Table(
    "vaults",
    metadata,
    Column("account", Text, ForeignKey("accounts.user_id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("record", Sealed("encryption record"), nullable=False),
)

tickets = Table(
    "tickets",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("expires_at", Moment, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("submission", Text),
    Column("outcome", Word(Outcome)),
    Column("detail", Text),
    Column("waits_until", Moment),
)

owners = Table(
    "owners",
    metadata,
    Column("id", Text, primary_key=True),
    Column("backend", Text, nullable=False),
    Column("token", Sealed("backend token", if_damaged="damaged"), nullable=False),
    Column("can_pair", Boolean, nullable=False),
    Column("is_on", Boolean, nullable=False),
    Column("fault", Word(Reason)),
    Column("held_until", Moment),
    Column("answers_strangers", Boolean, nullable=False, server_default=false()),
    Column("answers_bridged", Boolean, nullable=False, server_default=false()),
    Column("rules", Sealed("rules", if_damaged='{"mode": "watch"}')),
    Column("digested_at", Moment),
    Column("companion_name", Sealed("companion's name", if_damaged="")),
    Column("portrait_url", Text),
    Column("away_since", Moment),
    Column("origin", Text),
    Column("changed_at", Moment),
    Column("barred_at", Moment),
    Column("is_restored", Boolean, nullable=False, server_default=false()),
    Column("notes_made", Integer, nullable=False, server_default=text("0")),
    Column("calendar", Sealed("calendar's address", if_damaged="")),
    Column("first_run", Text),
)

# It names no owner's row, so that it outlives that, and can come before it.
bans = Table(
    "bans",
    metadata,
    Column("person", Text, primary_key=True),
    Column("since", Moment, nullable=False),
)

notes = Table(
    "notes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, ForeignKey("owners.id", ondelete="CASCADE"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("audience", Sealed("note's audience", if_damaged="{}"), nullable=False),
    Column("title", Sealed("note's title", if_damaged=""), nullable=False),
    Column("is_document", Boolean, nullable=False),
    Column("length", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    UniqueConstraint("owner", "number"),
)

# A note's text. A long one is stored piece by piece before its note is, so as to hold up nobody.
note_pieces = Table(
    "note_pieces",
    metadata,
    Column("note", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("owner", Text, ForeignKey("owners.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("text", Sealed("note"), nullable=False),
    Column("embeddings", Sealed("note's embeddings", if_damaged="")),
    Column("created_at", Moment, nullable=False),
)

# Meetings that an owner has confirmed. They count as busy, whatever the calendar says.
meetings = Table(
    "meetings",
    metadata,
    Column("card", Text, primary_key=True),
    Column("owner", Text, ForeignKey("owners.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("number", Integer, nullable=False),  # The card's.
    Column("visitor", Text),  # Null once they are forgotten.
    Column("starts_at", Moment, nullable=False),
    Column("ends_at", Moment, nullable=False),
)

# From a visitor's `!stop` to their `!start`. It names no owner's row, so that it outlives that.
opt_outs = Table(
    "opt_outs",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("visitor", Text, primary_key=True),
    Column("since", Moment, primary_key=True),
    Column("until", Moment),
)

# What an owner had chosen until they changed it. A message is judged by the rules of its time too.
past_rules = Table(
    "past_rules",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("owner", Text, ForeignKey("owners.id", ondelete="CASCADE"), nullable=False),
    Column("until", Moment, nullable=False),
    Column("is_on", Boolean, nullable=False),
    Column("rules", Sealed("past rules")),
    Index(None, "owner", "until"),
)

languages = Table(
    "languages",
    metadata,
    Column("person", Text, primary_key=True),
    Column("language", Text, nullable=False),
    Column("is_chosen", Boolean, nullable=False, server_default=true()),
)

rooms = Table(
    "rooms",
    metadata,
    Column("key", Serial, primary_key=True),
    Column("account", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("role", Word(Role), nullable=False),
    Column("presence", Word(Presence), nullable=False),
    Column("person", Text, nullable=False),
    Column("visitor", Text),
    Column("changed_at", Moment, nullable=False),
    Column("pause", Word(Reason)),
    Column("checkpoint", Sealed("checkpoint")),
    Column("successor", Text),
    Column("visitor_name", Sealed("name", if_damaged="")),
    Column("owner_wrote_at", Moment),
    Column("hold", Word(Reason)),
    Column("profile", Sealed("profile", if_damaged="")),
    Column("unread_since", Moment),
    Column("resumed_at", Moment),
    Column("awaits_person", Boolean, nullable=False, server_default=false()),
    Column("failing_since", Moment),
    Column("retry_at", Moment),
    Column("erased_until", Moment),
    Column("knows_of_stop", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("account", "id"),
    Index(None, "person", "role"),
    sqlite_autoincrement=True,
)

UNSEEN = "(NOT was_shown OR finished_at IS NULL OR outcome = 'unreadable')"
"""The rows that an owner's next message changes. A query finds their index by these very words."""

inbox = Table(
    "inbox",
    metadata,
    Column("number", Serial, primary_key=True),
    _room(),
    Column("event", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("text", Sealed("message")),
    Column("sent_at", Moment, nullable=False),
    Column("turn", Text),
    Column("outcome", Word(Reason)),
    Column("finished_at", Moment),
    Column("extras", Sealed("setting")),
    Column("edit", Text),  # The event that its text comes from, if it has been edited.
    Column("called_for_owner", Boolean, nullable=False, server_default=false()),
    # A digest has shown it to the owner, or the owner has written in the chat since.
    Column("was_shown", Boolean, nullable=False, server_default=false()),
    Column("emptied_at", Moment),  # It is past `retention`, and stays until a digest shows it.
    Column("cause", Word(Cause), nullable=False, server_default=text("'messages'")),
    Column("card", Text),
    UniqueConstraint("room", "event"),
    Index(None, "room", "number"),
    _open("inbox_open", "room", "number"),
    _where("inbox_unseen", UNSEEN, "room"),
    _where("inbox_edited", "edit IS NOT NULL", "edit"),
    _where("inbox_finished", "finished_at IS NOT NULL AND emptied_at IS NULL", "finished_at"),
    _where("inbox_emptied", "emptied_at IS NOT NULL", "finished_at"),
    sqlite_autoincrement=True,
)

commands = Table(
    "commands",
    metadata,
    Column("number", Serial, primary_key=True),
    _room(),
    Column("event", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("text", Sealed("command")),
    Column("finished_at", Moment),
    Column("sent_at", Moment, nullable=False, server_default=text("1")),
    Column("card", Text),
    Column("about", Text),
    Column("is_slow", Boolean, nullable=False, server_default=false()),
    UniqueConstraint("room", "event"),
    _open("commands_open", "sender", "number"),
    _finished("commands_finished"),
)

# Turns name no room row, so that the limits outlive an erased conversation.
turns = Table(
    "turns",
    metadata,
    Column("id", Text, primary_key=True),
    Column("room", Serial, nullable=False),
    Column("owner", Text, nullable=False),
    Column("visitor", Text, nullable=False),
    Column("started_at", Moment, nullable=False),
    Column("has_reply", Boolean, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("retry_at", Moment),
    Column("outcome", Word(Reason)),
    Column("finished_at", Moment),
    Column("reply", Sealed("reply")),
    Column("own_text", Sealed("own reply")),
    Column("bills", Integer, nullable=False, server_default=text("1")),
    Column("is_billed", Boolean, nullable=False, server_default=false()),
    Column("cause", Word(Cause), nullable=False, server_default=text("'messages'")),
    Column("server", Text),
    Column("is_redacted", Boolean, nullable=False, server_default=false()),
    Column("restarts", Integer, nullable=False, server_default=text("0")),
    Column("notes", Numbers),
    Index(None, "owner", "started_at"),
    Index(None, "room", "started_at"),
    _open("turns_open", "room"),
    _finished("turns_finished"),
)

# It names no other row and no visitor, so that neither pruning nor an erasure touches it.
ledger = Table(
    "ledger",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("month", Text, nullable=False),  # As 2026-01, in UTC.
    Column("owner", Text, nullable=False),
    Column("backend", Text, nullable=False),
    Column("payer", Word(Payer), nullable=False),
    Column("turns", BigInteger, nullable=False),
    Column("reported_turns", BigInteger, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("call_seconds", BigInteger, nullable=False),
    Index(None, "month", "owner"),
)

# Cards name no room row either, so that an erasure frees no number.
cards = Table(
    "cards",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Word(CardKind), nullable=False),
    Column("owner", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("room", Serial, nullable=False),
    Column("turn", Text, nullable=False, index=True),
    Column("created_at", Moment, nullable=False),
    Column("approval", Word(Approval), nullable=False),
    Column("outcome", Word(Reason)),
    Column("finished_at", Moment),
    Column("text", Sealed("card", if_damaged="")),
    UniqueConstraint("owner", "number"),
    _open("cards_open", "room"),
    _finished("cards_finished"),
)

# A call that has rung. What was said in it is in `inbox` and `turns`.
calls = Table(
    "calls",
    metadata,
    Column("number", Serial, primary_key=True),
    _room(),
    Column("event", Text, nullable=False),
    Column("rang_at", Moment, nullable=False),
    Column("answered_at", Moment),
    Column("ending", Word(Ending)),
    Column("finished_at", Moment),
    UniqueConstraint("room", "event"),
    _open("calls_open", "room"),
    _finished("calls_finished"),
)

tool_calls = Table(
    "tool_calls",
    metadata,
    Column("number", Serial, primary_key=True),
    _room(),
    Column("id", Text, nullable=False),
    Column("turn", Text),
    Column("message", BigInteger),  # The number in `inbox` of the message that led to it.
    Column("name", Text, nullable=False),
    Column("arguments", Sealed("tool's arguments"), nullable=False),
    Column("is_ok", Boolean, nullable=False),
    Column("result", Sealed("tool's result"), nullable=False),
    Column("finished_at", Moment, nullable=False, index=True),
    UniqueConstraint("room", "id"),
)

# A row is a part of a reply (it has a turn) or a notice (it has a recipient, and may show a card).
outbox = Table(
    "outbox",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("part", Text, nullable=False, unique=True),
    _room(nullable=True),
    Column("turn", Text),
    Column("recipient", Text),
    Column("content", Sealed("outgoing message")),
    Column("created_at", Moment, nullable=False),
    Column("event", Text),
    Column("finished_at", Moment),
    Column("card", Text),
    Column("offer", Sealed("offered text")),
    Column("retracted_at", Moment),  # Its event is to be redacted, as soon as that is known.
    Index(None, "room"),
    Column("failures", Integer, nullable=False, server_default=text("0")),
    Column("due_at", Moment),  # A notice is not tried before then.
    Column("held_kind", Text),  # What sort of notice it is, while it waits to be merged.
    _where("outbox_retracted", "retracted_at IS NOT NULL", "room"),
    _where("outbox_sent", "event IS NOT NULL", "event"),
    _where("outbox_cards", "card IS NOT NULL", "card"),
    _open("outbox_open_replies", "turn", "number"),
    _open("outbox_open_notices", "recipient", "number"),
    _finished("outbox_finished"),
)

# The pieces of a large file, which a row of the outbox names.
file_pieces = Table(
    "file_pieces",
    metadata,
    Column("id", Text, primary_key=True),
    Column("turn", Text, nullable=False),  # Or, for an export, its owner.
    Column("data", Sealed("piece of a file"), nullable=False),
)

# What a person has been told, and need not hear again for a while.
told = Table(
    "told",
    metadata,
    Column("person", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("until", Moment, nullable=False),
)

pairings = Table(
    "pairings",
    metadata,
    Column("visitor", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    _room(),
    Column("expires_at", Moment, nullable=False),
    Column("approval", Word(Approval)),
)
