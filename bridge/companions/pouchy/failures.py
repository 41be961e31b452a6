"""Pouchy's error answers, turned into the errors that the relay acts on."""

import re
from datetime import UTC, datetime

import httpx

from bridge import http
from bridge.companions import errors
from bridge.core.backoff import backoff, requested_wait
from bridge.core.limits import clip
from bridge.core.tokens import scrub
from bridge.core.wire import Json, count_at, text_at

REQUIRED_SCOPES = ("chat", "events.subscribe", "represent")
PAIR_SCOPE = "represent:pair"

_LONGEST_REASON = 300
_SCOPE_LIKE = re.compile(r"\w+(?:[.:]\w+)*")

_STATUS_OF_CODE = {
    "invalid_request": 400,
    "invalid_token": 401,
    "missing_token": 401,
    "quota_exhausted": 402,
    "forbidden": 403,
    "missing_scope": 403,
    "session_not_found": 404,
    "unknown_call": 404,
    "no_pending_tools": 409,
    "turn_pending": 409,
    "payload_too_large": 413,
    "rate_limited": 429,
    "agent_error": 502,
    "unavailable": 503,
}
"""Only these codes are repeated in a message: anything else is the server's free text."""


class NotFound(errors.Unavailable):
    """The session has expired, or the tool call was already answered."""


class Conflict(errors.Unavailable):
    """Another turn is pending, or no tool call is."""


def failure(response: httpx.Response, body: Json, scope: str) -> errors.CompanionError:
    """The error that `body` reports. `scope` is the one that the request needed."""
    code, prose = text_at(body, "code"), text_at(body, "error")
    status = response.status_code
    if response.is_success:
        status = count_at(body, "status") or _STATUS_OF_CODE.get(code, 502)
    cause = f"{status} {code}" if code in _STATUS_OF_CODE else str(status)
    match status:
        case _ if 300 <= status < 400:
            return errors.Redirected(http.redirect_target(str(response.url), response.headers))
        case _ if code == "agent_error":
            return errors.AgentFailed(cause)
        case _ if status == 402 or code == "quota_exhausted":
            return errors.QuotaSpent(cause)
        case 401:
            return errors.BadToken(cause)
        # An old server gives no code, and a proxy's 403 has neither code nor prose.
        case 403 if code == "missing_scope" or (not code and "scope" in prose.lower()):
            return errors.MissingScopes(_scopes_named(prose) or [scope])
        case 403:
            forbidden = errors.Forbidden(cause)
            forbidden.reason = clip(" ".join(scrub(prose).split()), _LONGEST_REASON)
            return forbidden
        case 404:
            return NotFound(cause)
        case 409:
            return Conflict(cause)
        case 429:
            header = response.headers.get("Retry-After")
            wait = requested_wait(body.get("retryAfterSec"), header, datetime.now(UTC))
            return errors.RateLimited(wait)
        case _ if 400 <= status < 500 and status != 408:
            return errors.Rejected(cause)
    return errors.Unavailable(cause)


def may_have_taken_effect(error: errors.CompanionError) -> bool:
    """True of a network fault or a 5xx. Every other error is the server's definite "no"."""
    return type(error) is errors.Unavailable


def describe(error: Exception) -> str:
    """A cause for the log. Only our own errors are sure to quote no token and no message."""
    return str(error) if isinstance(error, errors.CompanionError) else type(error).__name__


def retry_pause(error: Exception, failures: int, first: float) -> float:
    asked_for = error.wait if isinstance(error, errors.RateLimited) else None
    return (asked_for or 0.0) + backoff(failures, first=first)


def _scopes_named(prose: str) -> list[str]:
    words = _SCOPE_LIKE.findall(prose)
    return [scope for scope in (*REQUIRED_SCOPES, PAIR_SCOPE) if scope in words]
