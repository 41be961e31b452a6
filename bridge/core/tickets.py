"""An address of the link page, and what came of the last form that was sent to it."""

from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from bridge.core.ids import UserId

LIFETIME = timedelta(minutes=15)
ATTEMPTS = 5


class Outcome(StrEnum):
    CHECKING = "checking"
    SIGNED_IN = "signed_in"
    DEVICE_SIGNED = "device_signed"
    WRONG_PASSWORD = "wrong_password"
    REFUSED = "refused"
    SOMEONE_ELSE = "someone_else"
    WRONG_KEY = "wrong_key"
    UNUSABLE_KEY = "unusable_key"
    TOO_LONG = "too_long"
    RATE_LIMITED = "rate_limited"
    UNREACHABLE = "unreachable"

    @property
    def costs_an_attempt(self) -> bool:
        """Only a secret that was judged does. An outage or a slip of the hand is no guess."""
        return self in _JUDGED


_JUDGED = (Outcome.WRONG_PASSWORD, Outcome.REFUSED, Outcome.SOMEONE_ELSE, Outcome.WRONG_KEY)


@dataclass(frozen=True, slots=True)
class Result:
    outcome: Outcome
    detail: str = ""
    """Who signed in instead, the homeserver's error code, or what is wrong with a key."""
    wait: timedelta = timedelta()
    """How long to wait before sending the next form."""


@dataclass(frozen=True, slots=True)
class Ticket:
    owner: UserId
    attempts_left: int
    has_expired: bool
    submission: str | None
    """A fingerprint of the last form, by which a second tap is known."""
    result: Result | None

    @property
    def is_valid(self) -> bool:
        return self.attempts_left > 0 and not self.has_expired

    @property
    def is_busy(self) -> bool:
        """A replica that dies while it checks a form holds the ticket only for that wait."""
        result = self.result
        return result is not None and result.outcome is Outcome.CHECKING and bool(result.wait)
