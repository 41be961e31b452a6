"""A server's error answers, sorted by who can mend them.

    the operator          Misconfigured, Redirected
    the key's holder      BadToken, QuotaSpent, Forbidden; Misconfigured for the operator's key
    time                  RateLimited, Unavailable
    a changed request     Declined, Overflow, Moderated
    not known yet         Doubtful

Servers agree on little, not even on the status, so their prose is searched.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import httpx

from bridge import http
from bridge.companions import errors
from bridge.companions.openai.changes import CAN_AFFORD_A_MODEST_CAP, Remedy, remedies_for
from bridge.companions.openai.complaints import Private, complaint_in
from bridge.core.backoff import requested_wait
from bridge.core.limits import clip
from bridge.core.wire import object_at

_MODERATION = re.compile(
    r"content.(filter|policy|management|exists risk)|moderation|data.?inspection"
    r"|inappropriate content|considered high risk|unsafe or sensitive|敏感内容"
    r"|(in|out)put new_sensitive"
)
_CONTEXT = re.compile(
    r"context.(length|size|window)|maximum model length|prompt is too long|request too large"
    r"|range of input length|model token limit|input token count.{0,20}exceeds"
)
# Gemini's "You exceeded your current quota" is a rate limit, unless that limit is 0.
_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit|funds)|credit balance|arrearage|exceeded_current_quota"
    r"|billing.(hard.limit|not.active)|limit: 0\b|all available credits|specified api usage limit"
    r"|余额不足|欠费|额度不足|额度已用尽"
)
_REGION = re.compile(r"unsupported.country|(location|region|territory)( is)? not supported")
_BAD_KEY = re.compile(
    r"(invalid|incorrect|valid).(x.)?api.key|api.key.{0,20}(not valid|invalid|expired|leaked)"
    r"|authorization header"
)
_UNKNOWN_MODEL = re.compile(
    r"model.{0,200}(not.found|not exist|decommissioned)|(invalid|unknown).model|no models loaded"
)
_NO_MEMORY = re.compile(r"requires more system memory")
_ACCOUNTS_SETTINGS = re.compile(r"no endpoints.{0,80}data policy")
_SPENT_ON_REASONING = re.compile(r"could not finish the message")
_WAIT = re.compile(r"(?:retry|try again) (?:in|after) ([0-9]{1,6}(?:\.[0-9]+)?) ?s")
_MAY_BE_ABOUT_THE_WORDS = (400, 403, 422, 500)
_GATEWAY_TIMEOUTS = (504, 524)
_LONGEST_REASON = 400


class TimedOut(errors.Unavailable):
    """The server has the request, and the model may be at work on it."""

    may_be_billed = True


class KeyWanted(errors.Misconfigured):
    """The operator's key is wrong, or there is none."""


class Overflow(errors.Rejected):
    """The request does not fit the model's context."""


class OutOfTokens(Overflow):
    """The model reached a limit before it had said anything that can be sent."""

    may_be_billed = True


class Declined(errors.Rejected):
    """The server objects to something in the request, and its words may hint at what."""

    def __init__(self, cause: str, remedies: Sequence[Remedy]) -> None:
        super().__init__(cause)
        self.remedies = remedies


class Doubtful(Declined):
    """It reads like a fault of the account or the server, but a firewall, a filter or a parser
    answers someone's words in the same way. Only a request without them can tell."""

    def __init__(self, status: int, *, is_outage: bool) -> None:
        super().__init__(str(status), ())
        self.is_outage = is_outage


def failure(
    response: httpx.Response, body: object, private: Private, *, is_owners_key: bool
) -> errors.CompanionError:
    complaint, status = complaint_in(body, private), _status(response, body)
    error = _sorted(response, status, complaint.lower(), is_owners_key)
    is_in_doubt = private.texts and status in _MAY_BE_ABOUT_THE_WORDS
    if is_in_doubt and not isinstance(error, errors.Rejected):
        error = Doubtful(status, is_outage=type(error) is errors.Unavailable)
    error.reason = clip(complaint, _LONGEST_REASON)
    return error


def _sorted(
    response: httpx.Response, status: int, prose: str, is_owners_key: bool
) -> errors.CompanionError:
    if 300 <= status < 400:
        return errors.Redirected(http.redirect_target(str(response.url), response.headers))
    if re.search(CAN_AFFORD_A_MODEST_CAP, prose):
        return Declined(str(status), remedies_for(prose))
    if status == 402 or _NO_CREDIT.search(prose):
        spent = f"{status} out of credit"
        return errors.QuotaSpent(spent) if is_owners_key else errors.Misconfigured(spent)
    if _REGION.search(prose):
        return errors.Misconfigured(f"{status} the provider does not serve the bridge's region")
    if _NO_MEMORY.search(prose):
        return errors.Misconfigured(f"{status} the model does not fit the server's memory")
    if status == 401 or _BAD_KEY.search(prose):
        return bad_key(status, is_owners_key)
    if status == 413 or _CONTEXT.search(prose):
        return Overflow(f"{status} too long for the model")
    if status == 429:
        named, header = _WAIT.search(prose), response.headers.get("Retry-After")
        seconds = float(named[1]) if named and not header else None
        return errors.RateLimited(requested_wait(seconds, header, datetime.now(UTC)))
    if _MODERATION.search(prose) and (status <= 500 or response.is_success):
        return errors.Moderated(f"{status} content_filter")
    if _SPENT_ON_REASONING.search(prose):
        return OutOfTokens("the reply outgrew the model's limit")
    remedies = remedies_for(prose)
    # llama.cpp and Ollama decline with a 500, and OpenRouter with a 404.
    if any(each.is_lasting or status in (400, 415, 422, 500) for each in remedies):
        return Declined(str(status), remedies)
    if status == 403 or _ACCOUNTS_SETTINGS.search(prose):
        return account_refused(str(status), is_owners_key)
    if status in (404, 405) or _UNKNOWN_MODEL.search(prose):
        return errors.Misconfigured(f"{status} no such model or route; check model and base_url")
    if 400 <= status < 500 and status not in (408, 409):
        return Declined(str(status), ())
    return TimedOut(str(status)) if status in _GATEWAY_TIMEOUTS else errors.Unavailable(str(status))


def _status(response: httpx.Response, body: object) -> int:
    """An error in the middle of a stream comes after a 200, and may name its own status."""
    if not response.is_success:
        return response.status_code
    error = object_at(body, "error") or object_at(body)
    codes = (str(error.get(key)) for key in ("code", "status_code", "http_code"))
    unnamed = 400 if error.get("type") == "invalid_request_error" else 502
    return next((int(code) for code in codes if re.fullmatch("[45][0-9]{2}", code)), unnamed)


def bad_key(status: int, is_owners_key: bool) -> errors.CompanionError:
    if is_owners_key:
        return errors.BadToken(str(status))
    return KeyWanted(f"{status} the server wants a valid key; check api_key")


def account_refused(cause: str, is_owners_key: bool) -> errors.CompanionError:
    """No message is to blame, and it is not known what is."""
    if is_owners_key:
        return errors.Forbidden(cause)
    return errors.Misconfigured(f"{cause} the server refuses every request")
