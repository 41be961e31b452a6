"""What differs between Pouchy's servers, or is not known about them."""

import math
from dataclasses import dataclass
from typing import Literal

ALL_SCOPES = (
    "chat",
    "chat.instructions",
    "events.subscribe",
    "represent",
    "represent:pair",
    "represent:remember",
    "expose:knowledge",
    "expose:facts",
    "social.message",
    "files",
    "voice",
)
"""All but `call`, with which the bridge would turn to a voice provider."""


@dataclass(slots=True)
class Settings:
    """Each may be changed while the simulator runs. Times are in seconds."""

    old_format: bool = False
    """No version header, frame ids, `replyTo`, streamed turns or `pendingToolCalls`."""

    window: float = 45.0
    """How long a stream lasts before its `reconnect`."""

    ping_interval: float = 1.5

    poll_latency: float = 0.0
    """How long a stream takes to notice a new event."""

    dedupe_size: int = 32
    """How many completed turn ids a session remembers; 0 for none."""

    dedupe_age: float = 3600.0

    replays_text: bool = True
    """Whether a duplicate turn still comes with its reply."""

    session_lifetime: float = math.inf
    """How long a session lasts without a request."""

    burst_limit: int | None = None
    """How many turns one token may start within `burst_period`."""

    burst_period: float = 60.0

    end_gives_new_id: bool = False

    knows_visitors: bool = True
    """False for a server that ignores `visitor`, and so would take them for the owner."""

    instructions: Literal["granted", "refused", "ignored"] = "granted"
    """What a representative session does with an input's `instructions`, given their scope."""
