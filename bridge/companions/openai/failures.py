"""A server's error answers, turned into errors that the relay, or the turn, acts on.

Servers agree on little but the status, so their prose is searched. It is never repeated.
"""

import re
from datetime import UTC, datetime
from enum import StrEnum

import httpx

from bridge import http
from bridge.companions import errors
from bridge.core.backoff import requested_wait
from bridge.core.wire import Json, object_at, text_at

_MODERATION = re.compile(r"content.(filter|policy|management)|moderation")
_CONTEXT = re.compile(r"context.(length|size|window)|maximum model length|prompt is too long")
_PICTURES = re.compile(r"image|\bvision|multi.?modal")
_TOOLS = re.compile(r"\btool|function.call")
_INABILITY = re.compile(r"not support|only support|that support|requires --|not a multi.?modal")
_UNKNOWN_MODEL = re.compile(r"model.{0,200}(not.found|not exist)|(invalid|unknown).model")
_BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api key not valid")
_LONGEST_PROSE = 1000
_GATEWAY_TIMEOUTS = (504, 524)


class Feature(StrEnum):
    TOOLS = "tools"
    PICTURES = "pictures"


class TimedOut(errors.Unavailable):
    """The server has the request, and the model may be at work on it."""

    may_be_billed = True


class Overflow(errors.Rejected):
    """The request does not fit the model's context."""


class OutOfTokens(Overflow):
    """The reply was cut short. The bridge sets no limit, so as a rule the context ran out."""

    may_be_billed = True


class Declined(errors.Rejected):
    """The server objects to one feature of the request."""

    def __init__(self, status: int, feature: Feature, *, is_lasting: bool) -> None:
        super().__init__(f"{status} {feature} declined")
        self.feature = feature
        self.is_lasting = is_lasting
        """The server lacks the feature, as opposed to disliking this one use of it."""


def failure(response: httpx.Response, body: Json, *, is_owners_key: bool) -> errors.CompanionError:
    status, prose = _status(response, body), _prose(body)
    if 300 <= status < 400:
        return errors.Redirected(http.redirect_target(str(response.url), response.headers))
    if status == 429:
        header = response.headers.get("Retry-After")
        return errors.RateLimited(requested_wait(None, header, datetime.now(UTC)))
    if _MODERATION.search(prose) and status < 500:
        return errors.Moderated(f"{status} content_filter")
    if status in (401, 402, 403) or _BAD_KEY.search(prose):
        return refusal(status, is_owners_key)
    if status == 413 or _CONTEXT.search(prose):
        return Overflow(f"{status} too long for the model")
    if declined := _declined(status, prose):
        return declined
    if status in (404, 405) or _UNKNOWN_MODEL.search(prose):
        return errors.Misconfigured(f"{status} no such model or route; check model and base_url")
    if 400 <= status < 500 and status not in (408, 409):
        return errors.Rejected(str(status))
    return TimedOut(str(status)) if status in _GATEWAY_TIMEOUTS else errors.Unavailable(str(status))


def _status(response: httpx.Response, body: Json) -> int:
    """An error in the middle of a stream comes after a 200, and may name its own status."""
    if not response.is_success:
        return response.status_code
    code = object_at(body, "error").get("code")
    if code == "content_filter":
        return 400
    return code if isinstance(code, int) and 400 <= code < 600 else 502


def _prose(body: Json) -> str:
    error = object_at(body, "error") or body
    fields = (text_at(error, key) for key in ("code", "type", "message", "error", "detail"))
    return " ".join(fields)[:_LONGEST_PROSE].lower()


def refusal(status: int, is_owners_key: bool) -> errors.CompanionError:
    if status == 402:
        spent = "402 out of credit"
        return errors.QuotaSpent(spent) if is_owners_key else errors.Misconfigured(spent)
    if is_owners_key:
        return errors.BadToken(str(status))
    return errors.Misconfigured(f"{status} the server wants a valid key; check api_key")


def _declined(status: int, prose: str) -> Declined | None:
    is_lasting = bool(_INABILITY.search(prose))
    # llama.cpp and Ollama decline with a 500, and OpenRouter with a 404.
    if status in (400, 415, 422, 500) or is_lasting:
        for feature, mention in ((Feature.PICTURES, _PICTURES), (Feature.TOOLS, _TOOLS)):
            if mention.search(prose):
                return Declined(status, feature, is_lasting=is_lasting)
    return None
