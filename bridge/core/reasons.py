"""Why a message met its fate. The same word goes into the store, the log and the owner's notice."""

from enum import StrEnum


class Reason(StrEnum):
    ANSWERED = "answered"

    # There is nothing left to answer.
    OWNER_WROTE = "owner_wrote"
    REDACTED = "redacted"
    AUTOMATED = "automated"
    CALL = "call"
    CALL_TAKEN = "call_taken"
    CALL_OVER = "call_over"
    NOT_TALK = "not_talk"
    WITHHELD = "withheld"
    HISTORY = "history"
    SILENT = "silent"

    # The room is no conversation.
    CROWDED = "crowded"
    OWNER_LEFT = "owner_left"
    VISITOR_LEFT = "visitor_left"
    REMOVED = "removed"
    UNLINKED = "unlinked"
    BRIDGED = "bridged"

    # Left to the owner, and never answered later.
    NOT_ENROLLED = "not_enrolled"
    NO_CONTROL_ROOM = "no_control_room"
    OFF = "off"
    TAKEOVER = "takeover"
    PAUSED = "paused"
    BLOCKED = "blocked"
    NOT_ALLOWED = "not_allowed"
    WATCHED = "watched"
    OUTSIDE_HOURS = "outside_hours"
    NO_ZONE = "no_zone"
    DRAFT_DROPPED = "draft_dropped"
    DRAFT_EXPIRED = "draft_expired"
    OVERTAKEN = "overtaken"
    LOOP = "loop"
    VISITOR_DAILY_LIMIT = "visitor_daily_limit"
    OWNER_DAILY_LIMIT = "owner_daily_limit"
    OWNER_MONTHLY_LIMIT = "owner_monthly_limit"
    BUDGET_SPENT = "budget_spent"
    DELAYED = "delayed"
    TOO_OLD = "too_old"
    TOO_LONG = "too_long"
    UNREADABLE = "unreadable"
    GAP = "gap"
    OPTED_OUT = "opted_out"

    # Held, and answered when that clears.
    COMMAND_PENDING = "command_pending"
    GRACE = "grace"
    TYPING = "typing"
    DRAFT_PENDING = "draft_pending"
    AWAITING_KEY = "awaiting_key"
    UNSIGNED = "unsigned"
    MINUTE_LIMIT = "minute_limit"
    RATE_LIMITED = "rate_limited"
    RETRYING = "retrying"
    BAD_TOKEN = "bad_token"
    BACKEND_MOVED = "backend_moved"
    MISSING_SCOPE = "missing_scope"
    NOT_REPRESENTATIVE = "not_representative"
    QUOTA_SPENT = "quota_spent"

    # The turn failed for good.
    REJECTED = "rejected"
    MODERATED = "moderated"
    AGENT_FAILED = "agent_failed"
    EMPTY_REPLY = "empty_reply"
    REPLY_TOO_LONG = "reply_too_long"
    UNDELIVERABLE = "undeliverable"
    INTERRUPTED = "interrupted"
